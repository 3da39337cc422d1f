"""Products' real sizes: CSV rows of a product's name and its longest side in millimetres."""

import re
from dataclasses import replace

from .errors import InputError
from .exemplars import Catalogue
from .files import PathLike
from .tables import cell_key, read_table

# No product is measured to a thousandth of a millimetre, so 1,200 would be a guess.
_LENGTH = re.compile(r"(\d+(?:[.,]\d{1,2})?) ?(?:mm)?")


def with_sizes(catalogue: Catalogue, path: PathLike) -> Catalogue:
    """The catalogue with the file's sizes. Rows above the first product are a title or a header."""
    names, sizes = {cell_key(name): name for name in catalogue.names}, dict[str, float]()
    for line, cells in read_table(path):
        keys = list(map(cell_key, cells))
        name = names[keys.pop(found[0])] if (found := [i for i, key in enumerate(keys) if key in names]) else None
        lengths = [float(number[1].replace(",", ".")) for key in keys if (number := _LENGTH.fullmatch(key))]
        if name is None:
            if sizes or lengths:
                raise InputError(f"{path}, line {line}: {', '.join(cells)!r} names no product of the catalogue")
        elif len(lengths) != 1 or not lengths[0]:
            raise InputError(f"{path}, line {line}: expected a name and one length in millimetres, such as 120.5")
        elif sizes.setdefault(name, lengths[0]) != lengths[0]:
            raise InputError(f"{path}, line {line}: gives {name} a second size")
    if not sizes:
        raise InputError(f"{path}: names no product of the catalogue")
    products = [replace(product, size_mm=sizes.get(product.name, product.size_mm)) for product in catalogue.products]
    return replace(catalogue, products=products)
