"""Products' real sizes: rows of a product's name and its longest side, in millimetres unless a unit is given."""

import logging
import re
from dataclasses import replace

from .errors import InputError
from .exemplars import Catalogue
from .files import PathLike
from .numbers import decimal_marks, is_ambiguous, is_number, parse_number, split_number
from .product_rows import is_product_heading
from .tables import Row, Table, cell_key, heading_words, read_table

log = logging.getLogger(__name__)

_MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
_METRE = "m[eèé]t(er|re|ro|ri)s?"
_SPELLINGS = {
    "mm": f"mm|мм|毫米|mill?i{_METRE}|milímetros",
    "cm": f"cms?|см|厘米|[cz]enti{_METRE}|centímetros",
    "m": f"m|м|米|{_METRE}",
    "in": "in|ins|inch|inches|zoll|pouces|pulgadas|英寸",
}
_SIZE_WORDS = {"size", "sizes", "length", "longest", "side", "height", "width", "depth"}
_PLAIN_WORDS = _SIZE_WORDS | {"long", "max", "real", "product", "item", "pack", "of", "the"}
_OTHER_MEASURES = {"g", "kg", "oz", "ml", "l", "px", "pixels", "ft", "feet", "dm", "weight", "volume", "price", "cost"}


def _unit(text: str) -> str | None:
    """The unit of length that a heading, a title or the end of a cell names."""
    words = ["in"] if text.endswith(('"', "\u2033", "\u201d")) else heading_words(text)
    # "in" is inches only at the end: "size in cm".
    words = [word for word in words[:-1] if word != "in"] + words[-1:]
    units = {unit for unit, spelt in _SPELLINGS.items() if any(re.fullmatch(spelt, word) for word in words)}
    return units.pop() if len(units) == 1 else None


def is_size_heading(heading: str) -> bool:
    return not split_number(heading) and bool(_unit(heading) or _SIZE_WORDS & set(heading_words(heading)))


def _column_unit(table: Table, column: int) -> str:
    heading = table.heading(column)
    if unit := _unit(heading):
        return unit
    # What stands in brackets or after "in" is a unit, and none that is known.
    noted = re.search(r"(?:[(\[]|\bin\b)(.*)", heading, re.IGNORECASE)
    if _OTHER_MEASURES & set(heading_words(heading)) or (noted and set(heading_words(noted[1])) - _PLAIN_WORDS):
        raise InputError(f"{table.path}: {table.label(column)} is not a length in mm, cm, m or inches")
    # In a title, a lone "m" is more likely an initial than a unit.
    titled = [_unit(cell) for title in table.titles for cell in title.cells]
    return next((unit for unit in titled if unit and unit != "m"), "mm")


def _length(table: Table, row: Row, name_column: int, size_columns: list[int]) -> tuple[int, str, str]:
    """The column, the number and the unit of a row's one length."""
    lengths = []
    for column, cell in enumerate(row.cells):
        if column == name_column or not (parts := split_number(cell)):
            continue
        before, number, after = parts
        unit = _unit(after) if len(heading_words(after)) < 2 else None
        if not before and is_number(number) and (unit or not after):
            lengths.append((column, number, unit))
    if size_columns and name_column not in size_columns:
        lengths = [length for length in lengths if length[0] in size_columns]
    if len(lengths) != 1:
        given = ", ".join(row.cells)
        raise InputError(f"{table.path}, line {row.line}: {given!r} is not a name and one length, such as 120 or 12 cm")
    column, number, unit = lengths[0]
    return column, number, unit or _column_unit(table, column)


def read_sizes(path: PathLike, names: list[str]) -> dict[str, float]:
    """Millimetres by name. A cell's own unit comes before its heading's. Every row must name one of the products."""
    by_key = {cell_key(name): name for name in names}
    rows = read_table(path, keys=by_key)
    first = next((index for index, row in enumerate(rows) if by_key.keys() & map(cell_key, row.cells)), None)
    if first is None:
        raise InputError(f"{path}: names no product of the catalogue")
    table = Table.of(path, rows, first, lambda cell: is_product_heading(cell) or is_size_heading(cell))
    return sizes_in(table, by_key)


def sizes_in(table: Table, by_key: dict[str, str]) -> dict[str, float]:
    """Millimetres by name, given the names by their ``cell_key``."""
    path = table.path
    size_columns = [column for column in table.columns if is_size_heading(table.heading(column))]

    entries = []
    for row in table.rows:
        name_column = next((column for column, cell in enumerate(row.cells) if cell_key(cell) in by_key), None)
        if name_column is None:
            raise InputError(f"{path}, line {row.line}: {', '.join(row.cells)!r} names no product of the catalogue")
        name = by_key[cell_key(row.cells[name_column])]
        entries.append((row.line, name, *_length(table, row, name_column, size_columns)))
    marks = decimal_marks(number for *_, number, _ in entries)

    sizes: dict[str, float] = {}
    for line, name, _, number, unit in entries:
        if is_ambiguous(number) and len(marks) != 1:
            raise InputError(f"{path}, line {line}: {number} may hold thousands or decimals; write it as 1200 or 1.2")
        length = parse_number(number, (marks or decimal_marks([number]))[0])
        if not length:
            raise InputError(f"{path}, line {line}: gives {name} a size of zero")
        size = round(float(length) * _MILLIMETRES[unit], 6)
        if sizes.setdefault(name, size) != size:
            raise InputError(f"{path}, line {line}: gives {name} a second size")
    used = dict.fromkeys(f"{table.label(column)} in {unit}" for _, _, column, _, unit in entries)
    log.info("%s: sizes of %d products, from %s", path, len(sizes), " and ".join(used))
    return sizes


def with_sizes(catalogue: Catalogue, path: PathLike) -> Catalogue:
    """The catalogue with the file's sizes."""
    sizes = read_sizes(path, catalogue.names)
    products = [replace(product, size_mm=sizes.get(product.name, product.size_mm)) for product in catalogue.products]
    return replace(catalogue, products=products)
