"""Products' real sizes: CSV rows of a product's name and its longest side in millimetres."""

import re
from dataclasses import replace

from .coco import clean_name
from .errors import InputError
from .exemplars import Catalogue
from .files import PathLike
from .tables import read_table


def with_sizes(catalogue: Catalogue, path: PathLike) -> Catalogue:
    """The catalogue with the file's sizes. Rows above the first product are a title or a header."""
    names, sizes = {name.casefold(): name for name in catalogue.names}, dict[str, float]()
    for line, cells in read_table(path):
        name, *rest = filter(None, cells)
        # No product is measured to a thousandth of a millimetre, so 1,200 would be a guess.
        number = re.fullmatch(r"(\d+(?:[.,]\d{1,2})?) ?(?:mm)?", rest[0]) if len(rest) == 1 else None
        if clean_name(name).casefold() not in names:
            if sizes or number:
                raise InputError(f"{path}, line {line}: {name!r} is not in the catalogue")
        elif not number or not (size := float(number[1].replace(",", "."))):
            raise InputError(f"{path}, line {line}: expected a name and one length in millimetres")
        elif sizes.setdefault(names[clean_name(name).casefold()], size) != size:
            raise InputError(f"{path}, line {line}: gives {name} a second size")
    if not sizes:
        raise InputError(f"{path}: names no product of the catalogue")
    products = [replace(product, size_mm=sizes.get(product.name, product.size_mm)) for product in catalogue.products]
    return replace(catalogue, products=products)
