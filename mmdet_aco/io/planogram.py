"""A planogram: a table of what belongs where on the shelves of one bay."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..structures import Product
from .errors import InputError, listing
from .files import PathLike, refuse_overwrite
from .spreadsheet import write_rows
from .tables import Row, Table, cell_key, heading_words, read_table

ANY_UNKNOWN = "?"
MAX_FACINGS = 5000
_HEADINGS = {
    "row": ("row", "shelf"),
    "position": ("position", "pos"),
    "product": ("product", "name", "item", "product name", "item name", "sku", "barcode", "ean", "upc", "gtin"),
    "facings": ("facings", "facing"),
}
# As in "Shelf no." and "Number of facings".
_FILLERS = {"no", "nr", "number", "of"}


@dataclass(frozen=True)
class Slot:
    """Rows count from the top, and positions from the left. ``product`` is None for one that is not catalogued."""

    row: int
    position: int
    product: str | None
    facings: int


def _heading(cell: str) -> str:
    return " ".join(word for word in heading_words(cell) if word not in _FILLERS)


def _columns(table: Table, field: str) -> list[int]:
    """Those that have one of the field's headings, the plainest heading first."""
    headings = {column: _heading(table.heading(column)) for column in table.columns}
    if not (found := [column for word in _HEADINGS[field] for column in headings if headings[column] == word]):
        raise InputError(f"{table.path}: has no column headed {field}, only {table.labels()}")
    return found


def _column(table: Table, field: str) -> int:
    first, *others = _columns(table, field)
    if others and _heading(table.heading(others[0])) == _heading(table.heading(first)):
        raise InputError(f"{table.path}: {table.label(first)} and {table.label(others[0])} could both be the {field}")
    return first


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


class _Names:
    """The catalogue's names, by whatever a plan may call a product."""

    def __init__(self, products: Sequence[Product]) -> None:
        self.exact = {one.name for one in products}
        self.by_key = defaultdict[str, set[str | None]](set, {ANY_UNKNOWN: {None}})
        for one in products:
            for text in filter(None, (one.name, one.sku, one.barcode)):
                self.by_key[cell_key(text)].add(one.name)

    def _of_cell(self, cell: str) -> set[str | None]:
        # A name that starts like a formula is written after an apostrophe.
        for text in (cell, cell.removeprefix("'")):
            if text in self.exact:
                return {text}
            if cell_key(text) in self.by_key:
                return self.by_key[cell_key(text)]
        return set()

    def of(self, cells: Iterable[str]) -> set[str | None]:
        """What the known cells agree on, or all that they name if they disagree."""
        known = list(filter(None, map(self._of_cell, cells))) or [set()]
        return set.intersection(*known) or set.union(*known)


def read_planogram(path: PathLike, products: Sequence[Product]) -> list[Slot]:
    """The slots in order. A product is given by its name, SKU or barcode. Slots of no facings are left out."""
    table, names = _table(path), _Names(products)
    columns = {field: _column(table, field) for field in ("row", "position", "facings")}
    product_columns = _columns(table, "product")
    slots, unknown, last_place = dict[tuple[int, int], Slot](), [], None
    for line in table.rows:
        position, facings = (_whole_number(path, line, field, columns[field]) for field in ("position", "facings"))
        # Of a row's merged cells, only the first holds its number.
        if last_place and not line.cell(columns["row"]) and position > last_place[1]:
            row = last_place[0]
        else:
            row = _whole_number(path, line, "row", columns["row"])
        last_place = row, position
        if not facings:
            continue
        cells = [line.cell(column) for column in product_columns]
        if not (meant := names.of(cells)):
            unknown.append(f"{next(filter(None, cells), '')!r} (line {line.line})")
        elif len(meant) > 1:
            choices = listing(sorted(repr(name or ANY_UNKNOWN) for name in meant))
            raise InputError(f"{path}, line {line.line}: the product could be any of {choices}")
        elif last_place in slots:
            raise InputError(f"{path}, line {line.line}: row {row} has position {position} twice")
        else:
            slots[last_place] = Slot(row, position, next(iter(meant)), facings)
    if unknown:
        raise InputError(f"{path}: names products that are not in the catalogue: {listing(unknown)}")
    if not 0 < (total := sum(slot.facings for slot in slots.values())) <= MAX_FACINGS:
        raise InputError(f"{path}: plans {total} facings, and must plan from 1 to {MAX_FACINGS}")
    return [slots[place] for place in sorted(slots)]


def check_planogram_path(path: PathLike) -> None:
    """Refuse to overwrite a file, or to write CSV under a name that a spreadsheet would then not open."""
    refuse_overwrite(path)
    if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: a planogram is written as CSV, so end its name in .csv")


def write_planogram(path: PathLike, slots: Iterable[Slot]) -> None:
    check_planogram_path(path)
    write_rows(
        path, list(_HEADINGS), ([one.row, one.position, one.product or ANY_UNKNOWN, one.facings] for one in slots)
    )
