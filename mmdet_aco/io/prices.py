"""A shop's price list. Prices are exact decimals, and what the list leaves open is refused."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from ..structures import Product
from .errors import InputError, listing
from .files import PathLike, read_bytes
from .numbers import NumberCell, decimal_marks, is_ambiguous, is_number, parse_number, split_number
from .price_words import currency, is_never_billed, is_selling_price, may_be_selling_price
from .product_rows import BARCODE_DIGITS, ProductRows, is_product_heading, read_product_rows
from .tables import Row, Table, cell_key, is_workbook

log = logging.getLogger(__name__)

_NO_PRICE = {"", "-", "\u2013", "\u2014", "n/a", "na", "#n/a", "null", "none"}
# Seconds for which a changed file must stay as it is: any file, and one that has lost rows.
_SETTLE, _SETTLE_SHORTER = 0.2, 10.0


@dataclass(frozen=True)
class _Listed:
    """Every product that has a row, in the file's order, at 0 if it has no price. ``columns`` is for the log."""

    amounts: dict[str, Decimal]
    columns: str

    def announced(self, path: PathLike, products: Sequence[Product]) -> dict[str, Decimal]:
        prices = {name: amount for name, amount in self.amounts.items() if amount}
        log.info("%s: %s; %d of %d products have a price", path, self.columns, len(prices), len(products))
        if unpriced := [product.name for product in products if product.name not in prices]:
            log.warning("%s: no price for %s", path, listing(unpriced))
        return prices


def _price_column(found: ProductRows) -> int:
    table = found.table
    others = [column for column in table.columns if column not in found.columns]
    numeric = [column for column in others if any(split_number(row.cell(column)) for row in table.rows)]
    plain = [column for column in others if is_selling_price(table.heading(column))]
    if plain:
        candidates = {*plain, *(column for column in numeric if may_be_selling_price(table.heading(column)))}
    else:
        candidates = set() if table.header.cells else set(numeric)
    if len(candidates) == 1:
        (column,) = candidates
        # Headings may take two rows, with "Purchase" above "Price".
        under_cost = any(is_never_billed(title.cell(column)) for title in table.titles if any(title.cells[1:]))
        cells = [row.cell(column) for row in table.rows]
        barcodes = not plain and any(cell.isdigit() and len(cell) >= BARCODE_DIGITS for cell in cells)
        if not under_cost and not barcodes:
            return column
    raise InputError(
        f"{table.path}: cannot tell which column is the selling price among {table.labels()}; "
        "name it with --price-column"
    )


def _is_split(table: Table, row: Row, column: int) -> bool:
    """Whether a comma outside quotes has cut a cell in two, and pushed the rest of the row to the right."""
    width = len(table.header.cells)
    headed = max(index + 1 for index, heading in enumerate(table.header.cells) if heading)
    spilt = [cell for cell in row.cells[max(headed, column + 1) :] if not isinstance(cell, NumberCell)]
    halves = len(row.cells) > width and row.cell(column)[-1:].isdigit() and row.cell(column + 1).isdigit()
    return (halves and "." not in row.cell(column)) or any(row.cells[width:]) or any(map(split_number, spilt))


def _check_layout(found: ProductRows, column: int) -> None:
    """Refuse a list in which ``column`` does not mean the same all the way down."""
    table = found.table
    if not table.header.cells:
        return
    for _, row in found.entries:
        if _is_split(table, row, column):
            raise InputError(
                f"{table.path}, line {row.line}: more cells than columns; put prices that hold a comma in quotes"
            )
    for row in table.rows:
        is_header = any(map(is_product_heading, row.cells)) and not any(map(split_number, row.cells))
        changed = cell_key(row.cell(column)) not in ("", cell_key(table.heading(column)))
        if is_header and changed and row.line < found.entries[-1][1].line:
            raise InputError(f"{table.path}, line {row.line}: a second table starts here, with other headings")


def _numbers(table: Table, column: int) -> dict[int, str]:
    """By line, the number of each cell that is an amount of money. All must be in one currency."""
    numbers, signs = {}, dict[str, Row]()
    for row in table.rows:
        if not (parts := split_number(row.cell(column))):
            continue
        before, number, after = parts
        if (sign := currency(before, after)) is not None and is_number(number):
            numbers[row.line] = number
            signs.setdefault(sign, row)
    signed = [row for sign, row in signs.items() if sign]
    if len(signed) > 1:
        first, second = (row.cell(column) for row in signed[:2])
        raise InputError(f"{table.path}, line {signed[1].line}: {second!r} has another currency sign than {first!r}")
    return numbers


def _decimal_mark(path: PathLike, billed: dict[int, str], column: list[str]) -> str:
    """The mark that the billed numbers prove, or else the whole column. ``1,250`` alone proves nothing."""
    marks = decimal_marks(billed.values())
    if not marks:
        raise InputError(f"{path}: prices mix decimal points and decimal commas; use one, and name it with --decimal")
    unclear = [line for line, number in billed.items() if is_ambiguous(number)]
    if len(marks) > 1 and unclear:
        marks = decimal_marks(column)
        if len(marks) != 1:
            line, number = unclear[0], billed[unclear[0]]
            raise InputError(
                f"{path}, line {line}: {number} may hold thousands or decimals; give the mark with --decimal"
            )
    return marks[0]


def _read(
    path: PathLike, products: Sequence[Product], wanted: str | None, decimal: str | None, encoding: str
) -> _Listed:
    if decimal and decimal not in (".", ","):
        raise InputError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    found = read_product_rows(path, products, is_selling_price, encoding, ", or name its encoding with --encoding")
    table = found.table
    column = table.column(str(wanted)) if wanted else _price_column(found)
    _check_layout(found, column)
    numbers = _numbers(table, column)
    billed = {row.line: numbers[row.line] for _, row in found.entries if row.line in numbers}
    mark = decimal or _decimal_mark(path, billed, list(numbers.values()))

    amounts: dict[str, Decimal] = {}
    for name, row in found.entries:
        where, cell = f"{path}, line {row.line}", row.cell(column)
        if cell_key(cell) in _NO_PRICE:
            continue
        if row.line not in billed:
            raise InputError(f"{where}: {cell!r} is not a price, which is a number with a currency sign or none")
        price = parse_number(billed[row.line], mark)
        if price is None:
            raise InputError(f"{where}: {cell!r} is not a price with the decimal mark {mark!r}")
        if amounts.setdefault(name, price) != price:
            raise InputError(f"{where}: gives {name} a second price, {price} after {amounts[name]}")
    columns = f"products from {' and '.join(map(table.label, found.columns))}, prices from {table.label(column)}"
    return _Listed({name: amounts.get(name, Decimal(0)) for name, _ in found.entries}, columns)


def read_prices(
    path: PathLike,
    products: Sequence[Product],
    column: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> dict[str, Decimal]:
    """Each product's price, by name. A product whose price is absent, blank or zero is left out.

    Args:
        column: The price column's heading, or its number from 1.
        decimal: The decimal mark, ``.`` or ``,``.
    """
    return _read(path, products, column, decimal, encoding).announced(path, products)


@dataclass(frozen=True)
class _Version:
    """What changes whenever a file is written or replaced."""

    modified: float
    changed: int
    size: int
    inode: int


class PriceList:
    """A price list that follows its file. The arguments are those of ``read_prices``.

    A bad file raises InputError at first. Later it only gets a warning, and the last good prices stay.
    ``former_names`` gives the product that each means, for a file that has not caught up with a new name.
    """

    def __init__(
        self,
        path: PathLike,
        products: Sequence[Product],
        column: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
        former_names: Mapping[str, str] | None = None,
    ) -> None:
        self.path, self.products, self._former_names = Path(path).absolute(), products, former_names or {}
        self._options = column, decimal, encoding
        self._lock = threading.Lock()
        self._seen, self._seen_at = self._version(), time.monotonic()
        self._prices: dict[str, Decimal] = {}
        self._waiting: tuple[_Listed, bool] | None = None
        self._take(*self._load())

    def use(self, products: Sequence[Product], former_names: Mapping[str, str]) -> None:
        """Price other products from now on. One that keeps its id keeps its price until the file is read again."""
        with self._lock:
            if (products, former_names) != (self.products, self._former_names):
                by_id = {one.id: self._prices[one.name] for one in self.products if one.name in self._prices}
                self._prices = {one.name: by_id[one.id] for one in products if one.id in by_id}
                self.products, self._former_names, self._seen, self._waiting = products, former_names, None, None

    def current(self) -> Mapping[str, Decimal]:
        """Prices by name. A mapping never changes once it is returned, so a receipt can keep it."""
        with self._lock:
            if (version := self._version()) != self._seen:
                self._seen, self._seen_at, self._waiting = version, time.monotonic(), None
                try:
                    self._reload()
                except (InputError, OSError) as error:
                    log.warning("%s; the old prices stay in use", error)
                    if isinstance(error, OSError):
                        self._seen = None  # A lock or a network fault can end without any change to the file.
            if self._waiting and self._quiet_for() >= _SETTLE_SHORTER:
                self._take(*self._waiting)
            return self._prices

    def _version(self) -> _Version | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return _Version(status.st_mtime, status.st_ctime_ns, status.st_size, status.st_ino)

    def _quiet_for(self) -> float:
        """Seconds since the file changed. A file server's clock may be ahead of ours."""
        by_its_date = time.time() - self._seen.modified if self._seen else _SETTLE
        return max(by_its_date, time.monotonic() - self._seen_at)

    def _load(self) -> tuple[_Listed, bool]:
        """The list, and whether its end is marked: by a line break, or by being a workbook."""
        time.sleep(max(0.0, _SETTLE - self._quiet_for()))
        data = read_bytes(self.path)
        ended = is_workbook(data) or data.rstrip(b"\0").endswith((b"\n", b"\r"))  # In UTF-16 a zero byte follows.
        former = [Product(name, name) for name in self._former_names]
        listed = _read(self.path, [*self.products, *former], *self._options)
        # A row under a product's present name holds over one under a former name.
        amounts = {
            self._former_names.get(name, name): amount
            for name, amount in listed.amounts.items()
            if self._former_names.get(name) not in listed.amounts
        }
        return _Listed(amounts, listed.columns), ended

    def _reload(self) -> None:
        listed, ended = self._load()
        if self._version() != self._seen:
            raise InputError(f"{self.path}: is still being written")
        lost = [name for name in self._prices if name not in listed.amounts]
        if not ended and self._looks_cut(listed, lost):
            raise InputError(f"{self.path}: looks half-written; if it is whole, end its last line with a line break")
        if lost and self._quiet_for() < _SETTLE_SHORTER:
            self._waiting = listed, ended
            raise InputError(
                f"{self.path}: has lost {listing(lost)} and may be half-written, "
                f"so it must first stay unchanged for {_SETTLE_SHORTER:.0f} s"
            )
        self._take(listed, ended)

    def _looks_cut(self, listed: _Listed, lost: list[str]) -> bool:
        """For a file without a last line break: whether it may have been cut where that costs a price or a digit."""
        last, new = list(listed.amounts.items())[-1]
        old = self._prices.get(last, Decimal(0))
        if self._ended:
            return bool(lost) or new != old
        return new != old and (bool(lost) or not new or str(old).startswith(str(new)))

    def _take(self, listed: _Listed, ended: bool) -> None:
        self._prices = listed.announced(self.path, self.products)
        self._ended, self._waiting = ended, None
