"""A till's sales log: a row for each line of each receipt."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from itertools import accumulate
from pathlib import Path

from ..structures import Product
from .errors import InputError, listing
from .files import PathLike
from .numbers import is_ambiguous, parse_number, split_number
from .sales_columns import SalesTable, read_sales_table
from .sold_products import Goods, sold_products
from .tables import Row, cell_key
from .times import read_times

VOIDED = "a line is voided or refunded"
WEIGHED = "it has goods that are sold by weight"
UNREADABLE = "a line has no product or no quantity"
TOO_MANY = "it has more items than a photo could show"
UNPLACED = "it has no time, or a line beside it has no photo"
MOST_ITEMS = 100

_VOID = re.compile(
    r"(?<!not )(?<!un)(?<!non-)(void|refund|return|cancel|delet|fail|declin|storno|retour|annul|возврат)"
)
_NOT_GOODS = re.compile(r"\b(discount|coupon|tax|vat|tip|rounding|fee|shipping|tender|change)\b")
_NO = re.compile(r"\W*0*[.,]?0*\W*|no?|false|nein|non")
_NEGATIVE = re.compile(r"\D*[-\u2212(]\D*[0.,]*[1-9]")
_WEIGHTS = {"kg", "g", "lb", "lbs", "oz", "кг"}
_SUMS = {"total", "subtotal", "sub total", "grand total", "sum", "summe", "итого", "合计"}


@dataclass(slots=True)
class Sale:
    """One receipt. ``photo`` and ``time`` are as the log spells them, or empty.

    Attributes:
        line: Its first in the file.
        counts: By product name.
        fault: Why no photo can be expected to show these counts. Empty if one can.
    """

    line: int
    photo: str
    time: str
    lane: str
    counts: dict[str, int] = field(default_factory=dict)
    fault: str = ""


@dataclass(frozen=True)
class SalesLog:
    """``products`` are those that were known beforehand, and then those that only the log has."""

    path: Path
    sales: list[Sale]
    products: list[Product]
    names_photos: bool

    def times(self) -> list[float]:
        """Each sale's, in seconds. The sales must all be of one till."""
        if len(lanes := {sale.lane for sale in self.sales} - {""}) > 1:
            raise InputError(f"{self.path}: has sales of tills {listing(sorted(lanes))}; keep those of the camera's")
        # A sale without one is set aside, and only needs a place.
        stand_in = next((sale.time for sale in self.sales if sale.time), "")
        cells = list(accumulate((sale.time for sale in self.sales), lambda last, own: own or last, initial=stand_in))
        return read_times(self.path, cells[1:], [sale.line for sale in self.sales])


@cache
def _quantity(cell: str) -> int | str:
    """A number of items, or the fault of a line with this quantity."""
    parts = split_number(cell.replace("\u2212", "-"))
    if parts is None:
        return UNREADABLE
    before, digits, after = parts
    if before.endswith(("-", "(")) or after.startswith("-"):
        return VOIDED
    # No basket holds a thousand of anything, so 2.000 is two.
    mark = "," if "," in digits and (is_ambiguous(digits) or "." not in digits) else "."
    number: Decimal | None = parse_number(digits, mark)
    if number is None:
        return UNREADABLE
    if number % 1 or cell_key(after) in _WEIGHTS:
        return WEIGHED
    return int(number) or VOIDED


def _is_void(found: SalesTable, row: Row) -> bool:
    marked = not all(_NO.fullmatch(cell.casefold()) for cell in found.cells(row, "void"))
    return marked or any(_VOID.search(cell.casefold()) for cell in found.cells(row, "status"))


def _is_money_alone(found: SalesTable, row: Row) -> bool:
    """A tax, a discount or a payment. Some tills call each line of goods a payment too."""
    kinds = " ".join(found.cells(row, "status")).casefold()
    return bool(_NOT_GOODS.search(kinds)) or ("payment" in kinds and not found.cell(row, "quantity"))


def _line(found: SalesTable, row: Row) -> int | str:
    """A row's number of items, or its fault."""
    if any(map(_NEGATIVE.match, found.cells(row, "amount"))):
        return VOIDED
    if cell_key(found.cell(row, "unit")) in _WEIGHTS:
        return WEIGHED
    return _quantity(str(found.cell(row, "quantity"))) if "quantity" in found.columns else 1


def _another_day(time: str, other: str) -> bool:
    first, second = (re.split(r"\d\d?:\d\d", text, maxsplit=1) for text in (time, other))
    return len(first) == len(second) == 2 and first[0] != second[0]


def _receipts(found: SalesTable, rows: Sequence[Row]) -> list[tuple[Sale, list[Row]]]:
    """Each sale, with no counts yet, and its rows."""
    keys = [found.cell(row, "receipt") or found.cell(row, "photo") for row in rows]
    # Some exports state a receipt only on its first line. In others, a blank may mean that there is no photo.
    stated_once = max(Counter(filter(None, keys)).values(), default=1) == 1
    receipts: list[tuple[Sale, list[Row]]] = []
    by_key: dict[tuple[str, str], tuple[Sale, list[Row]]] = {}
    current = None
    for key, row in zip(keys, rows, strict=True):
        photo, time, lane = found.cell(row, "photo"), found.time(row), found.cell(row, "lane")
        if key or current is None or (time and (time, lane or current[0].lane) != (current[0].time, current[0].lane)):
            current = by_key.get((key or time, lane)) or (None if lane else by_key.get((key or time, "any")))
        elif not (stated_once or time):
            current[0].fault = UNPLACED
        # Receipt numbers may start again each day.
        if current is None or (photo and current[0].photo not in ("", photo)) or _another_day(time, current[0].time):
            current = Sale(row.line, photo, time, lane), []
            by_key[key or time, lane] = by_key[key or time, "any"] = current
            receipts.append(current)
        sale, own_rows = current
        sale.photo, sale.time = sale.photo or photo, time or sale.time
        own_rows.append(row)
    return receipts


def _count(found: SalesTable, sale: Sale, rows: Sequence[Row]) -> list[tuple[Goods, int, int]]:
    """The goods, quantity and line of each good row. It notes any fault in the sale."""
    lines, stated = [], set()
    for row in rows:
        goods = Goods(*(found.cell(row, kind) for kind in ("name", "variant", "sku", "barcode")))
        named = goods.name or goods.sku or goods.barcode
        if _is_void(found, row):
            sale.fault = VOIDED
        elif _is_money_alone(found, row) or not (named or found.cell(row, "quantity")):
            continue
        elif isinstance(quantity := _line(found, row), str):
            sale.fault = sale.fault or quantity
        elif named:
            lines.append((goods, quantity, row.line))
        else:
            stated.add(quantity)
    items = sum(quantity for _, quantity, _ in lines)
    # A row with a quantity and no product is the receipt's own, if it has the sum of the others.
    if stated - {items} or items > MOST_ITEMS:
        sale.fault = sale.fault or (TOO_MANY if items > MOST_ITEMS else UNREADABLE)
    return lines


def read_sales(path: PathLike, known: Sequence[Product] = ()) -> SalesLog:
    """Read a CSV or .xlsx log. A line finds its product among the ``known`` by name, SKU or barcode."""
    found, sums = read_sales_table(path), _SUMS - {cell_key(product.name) for product in known}

    def is_sum(row: Row) -> bool:
        coded = found.cell(row, "sku") or found.cell(row, "barcode")
        return not coded and any(
            cell.rstrip(": ").casefold() in sums for cell in (row.cells[0], found.cell(row, "name"))
        )

    receipts = _receipts(found, [row for row in found.table.rows if not is_sum(row)])
    sales, counted = [sale for sale, _ in receipts], [_count(found, *receipt) for receipt in receipts]
    first_lines: dict[Goods, int] = {}
    for goods, _, line in (line for lines in counted for line in lines):
        first_lines.setdefault(goods, line)
    if not first_lines:
        raise InputError(f"{path}: has no line with a product and a whole quantity")
    names, products = sold_products(path, first_lines, known)
    names_photos = any(sale.photo for sale in sales)
    for sale, lines in zip(sales, counted, strict=True):
        for goods, quantity, _ in lines:
            sale.counts[names[goods]] = sale.counts.get(names[goods], 0) + quantity
        if not (names_photos or sale.time):
            sale.fault = sale.fault or UNPLACED
    return SalesLog(Path(path), sales, products, names_photos)
