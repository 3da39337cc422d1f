"""A till's sales log: a row for each line of each receipt."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from pathlib import Path

from ..structures import Product
from .coco import clean_name
from .errors import InputError, listing
from .files import PathLike
from .numbers import is_ambiguous, parse_number, split_number
from .sales_columns import SalesTable, read_sales_table
from .tables import Row, cell_key
from .times import read_times

VOIDED = "a line is voided or refunded"
WEIGHED = "it has goods that are sold by weight"
UNREADABLE = "a line has no product or no quantity"
TOO_MANY = "it has more items than a photo could show"
MOST_ITEMS = 100

_VOID = re.compile(r"void|refund|return|cancel|storno|retour|annul|возврат")
_NO = {"", "0", "no", "n", "false", "nein", "non", "-"}
_WEIGHTS = {"kg", "g", "lb", "lbs", "oz", "кг"}
_SUMS = {"total", "subtotal", "sub total", "grand total", "sum", "summe", "итого", "合计"}
_ROUNDED_CODE = re.compile(r"\d[.,]?\d*E\+\d+", re.IGNORECASE)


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
        if len(lanes := {sale.lane for sale in self.sales}) > 1:
            raise InputError(f"{self.path}: has sales of tills {listing(sorted(lanes))}; keep those of the camera's")
        return read_times(self.path, [sale.time for sale in self.sales], [sale.line for sale in self.sales])


class _Products:
    """Finds the product of a line, and adds it if it is new. A code is trusted over a name, which tills shorten."""

    def __init__(self, path: PathLike, known: Sequence[Product]) -> None:
        self.path, self.all, self._known = path, list(known), len(known)
        self._names = {cell_key(one.name): one for one in known} | {one.name: one for one in known}
        self._codes = {cell_key(code): one for one in known for code in (one.sku, one.barcode) if code}
        self._next_id = 1 + max((int(one.id) for one in known if str(one.id).isdigit()), default=0)
        self._new: set[str] = set()

    def name_of(self, line: int, name: str, sku: str, barcode: str) -> str:
        codes = [cell_key(code) for code in (sku, barcode) if code and not _ROUNDED_CODE.fullmatch(code)]
        if not codes and (not name or _ROUNDED_CODE.fullmatch(name)):
            raise InputError(f"{self.path}, line {line}: a spreadsheet has rounded the code; save it as text")
        for code in (*codes, cell_key(name)):
            if code in self._codes:
                return self._codes[code].name
        for text in filter(None, (name, sku, barcode)):
            if product := self._names.get(text) or self._names.get(cell_key(text)):
                # The log may call two sizes of one drink by one name.
                if not (sku and product.sku and product.name in self._new):
                    return product.name
                name = f"{name} ({sku})"
                break
        sku, barcode = ("" if _ROUNDED_CODE.fullmatch(code) else code for code in (sku, barcode))
        product = Product(self._next_id, clean_name(name or sku or barcode), sku=sku or None, barcode=barcode or None)
        self._next_id += 1
        self.all.append(product)
        self._new.add(product.name)
        self._names[cell_key(product.name)] = product
        self._codes |= dict.fromkeys(codes, product)
        return product.name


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


def _line(found: SalesTable, row: Row) -> int | str:
    """A row's number of items, or its fault."""
    if cell_key(found.cell(row, "void")) not in _NO or _VOID.search(found.cell(row, "status").casefold()):
        return VOIDED
    if cell_key(found.cell(row, "unit")) in _WEIGHTS:
        return WEIGHED
    return _quantity(str(found.cell(row, "quantity"))) if "quantity" in found.columns else 1


def _keyed_rows(found: SalesTable) -> Iterator[tuple[tuple[str, ...], Row]]:
    """The rows, each with what tells its receipt from the others."""

    def key(row: Row) -> tuple[str, ...]:
        if receipt := found.cell(row, "receipt"):
            return receipt, found.cell(row, "lane")
        own = found.cell(row, "photo") if "photo" in found.columns else found.time(row)
        return (own, found.cell(row, "lane")) if own else ()

    keys = list(map(key, found.table.rows))
    # Some exports state a receipt only on its first line.
    stated_once = max(Counter(filter(None, keys)).values(), default=0) == 1
    last: tuple[str, ...] = ()
    for own, row in zip(keys, found.table.rows, strict=True):
        last = own or (last if stated_once else ())
        if last:
            yield last, row


def read_sales(path: PathLike, known: Sequence[Product] = ()) -> SalesLog:
    """Read a CSV or .xlsx log. A line finds its product among the ``known`` by name, SKU or barcode."""
    found, products = read_sales_table(path), _Products(path, known)
    sales: list[Sale] = []
    open_sales: dict[tuple[str, ...], Sale] = {}
    for key, row in _keyed_rows(found):
        cells = [found.cell(row, kind) for kind in ("name", "sku", "barcode")]
        if cell_key(cells[0]) in _SUMS or cell_key(key[0]) in _SUMS:
            continue
        photo, time, sale = found.cell(row, "photo"), found.time(row), open_sales.get(key)
        # Receipt numbers may start again each day.
        if sale is None or (photo and sale.photo and photo != sale.photo) or _another_day(time, sale.time):
            sale = open_sales[key] = Sale(row.line, photo, time, key[1])
            sales.append(sale)
        sale.photo, sale.time = sale.photo or photo, time or sale.time
        if not any(cells) and not found.cell(row, "quantity"):
            continue  # A receipt's own row, or an empty basket's.
        quantity = _line(found, row) if any(cells) else UNREADABLE
        if isinstance(quantity, str):
            sale.fault = sale.fault or quantity
        else:
            name = products.name_of(row.line, *cells)
            sale.counts[name] = sale.counts.get(name, 0) + quantity
            if sum(sale.counts.values()) > MOST_ITEMS:
                sale.fault = TOO_MANY
    if not any(sale.counts for sale in sales):
        raise InputError(f"{path}: has no line with a product and a whole quantity")
    names_photos = any(sale.photo for sale in sales)
    return SalesLog(Path(path), [sale for sale in sales if names_photos or sale.time], products.all, names_photos)


def _another_day(time: str, other: str) -> bool:
    first, second = (re.split(r"\d\d?:\d\d", text, maxsplit=1) for text in (time, other))
    return len(first) == len(second) == 2 and first[0] != second[0]
