"""A planogram: a table of what belongs where on the shelves of one bay."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..structures import Product
from .errors import InputError, listing
from .files import PathLike
from .spreadsheet import write_rows
from .tables import Row, Table, cell_key, heading_words, read_table

ANY_UNKNOWN = "?"
MAX_FACINGS = 5000
_HEADINGS = {
    "row": ("row", "shelf"),
    "position": ("position", "pos"),
    "product": ("product", "name", "sku", "barcode"),
    "facings": ("facings", "facing"),
}


@dataclass(frozen=True)
class Slot:
    """Rows count from the top, and positions from the left. ``product`` is None for one that is not catalogued."""

    row: int
    position: int
    product: str | None
    facings: int


def _heading(cell: str) -> str:
    return " ".join(heading_words(cell))


def _columns(table: Table) -> dict[str, int]:
    columns = {}
    for field, words in _HEADINGS.items():
        headed = ([column for column in table.columns if _heading(table.heading(column)) == word] for word in words)
        if not (found := next(filter(None, headed), None)):
            raise InputError(f"{table.path}: has no column headed {field}, only {table.labels()}")
        if len(found) > 1:
            raise InputError(f"{table.path}: {' and '.join(map(table.label, found))} could both be the {field}")
        columns[field] = found[0]
    return columns


def _table(path: PathLike) -> Table:
    rows = read_table(path, keys=_HEADINGS["facings"])
    known = {word for words in _HEADINGS.values() for word in words}
    for index, row in enumerate(rows):
        if len(known.intersection(map(_heading, row.cells))) >= 2:
            return Table(path, rows[:index], row, rows[index + 1 :])
    raise InputError(f"{path}: a planogram needs the headings {','.join(_HEADINGS)}")


def _whole_number(path: PathLike, row: Row, field: str, column: int) -> int:
    if not (number := re.fullmatch(r"(\d{1,6})([.,]0{1,2})?", row.cell(column))):
        raise InputError(f"{path}, line {row.line}: the {field} must be a whole number, not {row.cell(column)!r}")
    return int(number[1])


def read_planogram(path: PathLike, products: Sequence[Product]) -> list[Slot]:
    """The slots in order. A product is given by its name, SKU or barcode. Slots of no facings are left out."""
    table = _table(path)
    columns = _columns(table)
    names: dict[str, str | None] = {ANY_UNKNOWN: None}
    names |= {cell_key(code): one.name for one in products for code in (one.sku, one.barcode) if code}
    names |= {cell_key(one.name): one.name for one in products} | {one.name: one.name for one in products}
    slots, unknown = dict[tuple[int, int], Slot](), []
    for line in table.rows:
        row, position, facings = (
            _whole_number(path, line, field, columns[field]) for field in ("row", "position", "facings")
        )
        if not facings:
            continue
        # A name that starts like a formula is written after an apostrophe.
        given = line.cell(columns["product"])
        key = next((key for key in (given, cell_key(given), cell_key(given.removeprefix("'"))) if key in names), None)
        if key is None:
            unknown.append(f"{given!r} (line {line.line})")
        elif (row, position) in slots:
            raise InputError(f"{path}, line {line.line}: row {row} has position {position} twice")
        else:
            slots[row, position] = Slot(row, position, names[key], facings)
    if unknown:
        raise InputError(f"{path}: names products that are not in the catalogue: {listing(unknown)}")
    if not 0 < (total := sum(slot.facings for slot in slots.values())) <= MAX_FACINGS:
        raise InputError(f"{path}: plans {total} facings, and must plan from 1 to {MAX_FACINGS}")
    return [slots[place] for place in sorted(slots)]


def write_planogram(path: PathLike, slots: Iterable[Slot]) -> None:
    write_rows(
        path, list(_HEADINGS), ([one.row, one.position, one.product or ANY_UNKNOWN, one.facings] for one in slots)
    )
