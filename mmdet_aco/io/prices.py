"""A shop's price list. Prices are exact decimals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from ..structures import Product
from .errors import InputError, listing
from .files import PathLike
from .tables import cell_key, read_table

Rows = list[tuple[int, list[str]]]

_PRICE = re.compile(r"price|preis|prix|precio|prezzo|preço|prijs|cena|цена|价|價|قیمت|mrp|rrp")
_NOT_PRICE = re.compile(r"cost|purchas|wholesale|buy|supplier|einkauf|achat|进价|成本")
_NUMBER = re.compile(r"[^\d(−-]*?(\d[\d.,' ’]*|[.,]\d+)(?:-|[^\d%-]*)")  # noqa: RUF001
_NO_PRICE = {"", "-", "n/a", "na", "#n/a", "null", "none"}


def _digits(cell: str) -> str | None:
    """A number without its currency sign, or None."""
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", re.sub(r"(?<=[^\W\d])\.", "", cell)))
    return found and re.sub(r"[' ’]", "", found[1]).rstrip(".,")  # noqa: RUF001


def _decimal_mark(path: PathLike, numbers: list[tuple[int, str]]) -> str:
    """The mark that the column's own numbers prove. ``1,250`` alone proves nothing."""
    proven, unclear = set(), []
    for line, number in numbers:
        marks, parts = re.findall(r"[.,]", number), re.split(r"[.,]", number)
        if len(marks) > 1 and len(set(marks)) == 1:
            proven.add("," if marks[0] == "." else ".")
        elif len(marks) > 1 or (marks and not (len(parts[1]) == 3 and re.fullmatch(r"[1-9]\d{0,2}", parts[0]))):
            proven.add(marks[-1])
        elif marks:
            unclear.append((line, number))
    if len(proven) > 1:
        raise InputError(f"{path}: prices mix decimal points and decimal commas; use one, and name it with --decimal")
    if unclear and not proven:
        line, number = unclear[0]
        raise InputError(f"{path}, line {line}: {number} may hold thousands or decimals; give the mark with --decimal")
    return proven.pop() if proven else "."


def _price_column(path: PathLike, rows: Rows, first: int, key_column: int, wanted: str | None) -> int:
    """The column to bill. ``first`` is the first row that names a product; the header is above it."""
    above = [[cell_key(cell) for cell in cells] for _, cells in rows[:first] if sum(map(bool, cells)) > 1]
    if wanted:
        for header in above:
            if cell_key(wanted) in header:
                return header.index(cell_key(wanted))
        if not wanted.isdigit() or not 0 < int(wanted) <= len(rows[first][1]):
            raise InputError(f"{path}: has no column {wanted!r}")
        return int(wanted) - 1
    header = next((cells for cells in reversed(above) if any(map(_PRICE.search, cells))), [])
    if header:
        columns = [index for index, cell in enumerate(header) if _PRICE.search(cell) and not _NOT_PRICE.search(cell)]
    else:
        # With no heading to go by, a column is the price only if nothing suggests that it is anything else.
        labelled = any(not any(map(_digits, cells)) for cells in above)
        numeric = [index for index, cell in enumerate(rows[first][1]) if index != key_column and _digits(cell)]
        columns = [] if labelled else numeric
    if len(columns) != 1:
        among = f" among {listing(header[index] for index in columns)}" if header and columns else ""
        raise InputError(f"{path}: cannot tell which column is the price{among}; name it with --price-column")
    return columns[0]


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
    rows = read_table(path, encoding, ", or name its encoding with --encoding")
    owners: dict[str, set[str]] = {}
    for product in products:
        for text in filter(None, (product.name, product.sku)):
            owners.setdefault(cell_key(text), set()).add(product.name)
    hits = [
        (row, index)
        for row, (_, cells) in enumerate(rows)
        for index, cell in enumerate(cells)
        if cell_key(cell) in owners
    ]
    if not hits:
        raise InputError(f"{path}: no cell holds the name or SKU of a product, such as {products[0].name!r}")
    key_column = Counter(index for _, index in hits).most_common(1)[0][0]
    listed = [row for row, index in hits if index == key_column]
    price_column = _price_column(path, rows, listed[0], key_column, column)
    width = max((len(cells) for _, cells in rows[: listed[0]] if any(cells[price_column:])), default=None)

    entries = []
    for line, cells in (rows[row] for row in listed):
        if width and any(cells[width:]):
            raise InputError(f"{path}, line {line}: more cells than columns; put prices that hold a comma in quotes")
        cell = cells[price_column] if price_column < len(cells) else ""
        if cell_key(cell) in _NO_PRICE:
            continue
        if not (number := _digits(cell)):
            raise InputError(f"{path}, line {line}: {cell!r} is not a price")
        entries.append((line, number, cells[key_column]))
    mark = decimal or _decimal_mark(path, [(line, number) for line, number, _ in entries])
    group = "," if mark == "." else "."

    prices: dict[str, Decimal] = {}
    for line, number, name in entries:
        if not re.fullmatch(rf"(\d*|\d{{1,3}}(\{group}\d{{2,3}})*\{group}\d{{3}})(\{mark}\d+)?", number):
            raise InputError(f"{path}, line {line}: {number} is not a price with the decimal mark {mark!r}")
        price, matches = Decimal(number.replace(group, "").replace(mark, ".")), owners[cell_key(name)]
        for owner in {name} & matches or matches:
            if prices.setdefault(owner, price) != price:
                raise InputError(f"{path}, line {line}: gives {owner} a second price, {price} after {prices[owner]}")
    return {name: price for name, price in prices.items() if price}
