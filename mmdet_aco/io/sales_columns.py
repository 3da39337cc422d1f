"""Which column of a sales log holds what, by its heading."""

import re
from collections import defaultdict
from dataclasses import dataclass

from .errors import InputError
from .files import PathLike
from .product_rows import is_product_heading
from .tables import Row, Table, heading_words, read_table

# Whole headings, without their spaces and punctuation. Any other that `is_product_heading` knows is of names.
_HEADINGS = {
    "photo": "photo image picture frame file filename photofile photoname imagefile imagename imagepath foto bild 图片",
    "name": "lineitemname",
    "variant": "variant variantname variation itemvariation pricepointname size flavour flavor option variante",
    "sku": "sku plu productsku itemsku lineitemsku productcode itemcode productid itemid artikelnummer artikelnr",
    "barcode": "barcode ean ean13 upc gtin штрихкод 条码 条形码",
    "quantity": """quantity qty count units pieces pcs sold unitssold itemssold noofitems numberofitems
        menge anzahl quantité qté cantidad quantità quantidade aantal ilość количество колво 数量 تعداد""",
    "receipt": """receipt receiptid receiptno receiptnumber transaction transactionid transactionno transactionnumber
        basket basketid sale saleid order orderid orderno ordernumber orderref ticket ticketid invoice invoiceno
        bon bonnr чек""",
    "date": "date day saledate transactiondate invoicedate orderdate datum fecha data дата 日期",
    "time": """time timestamp datetime dateandtime soldat createdat saletime transactiontime seconds times
        zeit uhrzeit heure hora время 时间""",
    "unit": "unit uom unitofmeasure measure einheit unité unidad",
    "status": "status state type linetype eventtype receipttype transactiontype saletype financialstatus action",
    "void": "void voided isvoid cancelled canceled cancelledat refund refunded refundedamount returned storno",
    "amount": "amount total linetotal subtotal netsales grosssales price unitprice betrag montant сумма 金额",
    "lane": "lane till register terminal pos checkout laneid tillid registerid terminalid devicename kasse caisse caja",
}
_KIND_OF = {heading: kind for kind, headings in _HEADINGS.items() for heading in headings.split()}
# These give way to a plainer heading of the same kind.
_VAGUE = {"name", "description", "itemdescription", "productdescription", "count", "units", "sold", "file", "filename"}
_ONLY_ONE = "photo", "name", "quantity", "time"
_OTHER_NUMBERS = {"price", "total", "cost", "tax", "vat", "discount", "line", "row", "cashier", "id", "store", "shop"}
_WHOLE_NUMBER = re.compile(r"-?(\d{1,3})([.,]0+)?")
_HEADER_WITHIN = 30


def _words(heading: str) -> list[str]:
    """Odoo heads a line's columns as "Order Lines/Product"."""
    return heading_words(re.sub(r"(?i)^.*lines?/", "", heading))


def _kind(heading: str) -> str | None:
    words = _words(heading)
    if kind := _KIND_OF.get("".join(words)):
        return kind
    if {"quantity", "qty"} & set(words) and not {"stock", "refunded", "returned", "total"} & set(words):
        return "quantity"
    return "name" if is_product_heading(" ".join(words)) else None


@dataclass(frozen=True)
class SalesTable:
    """``columns`` has the places of each kind of column that the log has, by the keys of ``_HEADINGS``."""

    table: Table
    columns: dict[str, list[int]]

    def cell(self, row: Row, kind: str) -> str:
        return row.cell(self.columns[kind][0]) if kind in self.columns else ""

    def cells(self, row: Row, kind: str) -> list[str]:
        return [cell for column in self.columns.get(kind, ()) if (cell := row.cell(column))]

    def time(self, row: Row) -> str:
        # A workbook's date comes with a time of midnight.
        date = self.cell(row, "date").removesuffix(" 00:00:00") if "time" in self.columns else self.cell(row, "date")
        time = self.cell(row, "time")
        return time if date in time else f"{date} {time}".strip()


def _refuse_unheaded_quantities(table: Table, columns: dict[str, list[int]]) -> None:
    """Without quantities each row is one item, which would be wrong if they are there under another heading."""
    known = {column for kind, places in columns.items() if kind != "amount" for column in places}
    for column in sorted(set(table.columns) - known):
        numbers = [_WHOLE_NUMBER.fullmatch(cell) for cell in {row.cell(column) for row in table.rows} - {""}]
        whole = [int(number[1]) for number in numbers if number]
        if 1 in whole and len(whole) > len(numbers) / 2 and not _OTHER_NUMBERS & set(_words(table.heading(column))):
            raise InputError(f"{table.path}: if {table.label(column)} counts items, head it 'quantity'; else remove it")


def _columns(table: Table) -> dict[str, list[int]]:
    columns = defaultdict(list)
    for column, kind in enumerate(map(_kind, table.header.cells)):
        if kind:
            columns[kind].append(column)
    for kind in columns.keys() & _ONLY_ONE:
        plain = [column for column in columns[kind] if "".join(_words(table.heading(column))) not in _VAGUE]
        first, *others = columns[kind] = plain or columns[kind]
        if others:
            raise InputError(
                f"{table.path}: {table.label(first)} and {table.label(others[0])} could both be the {kind}"
            )
    return dict(columns)


def read_sales_table(path: PathLike) -> SalesTable:
    rows = read_table(path, keys=_KIND_OF)
    kinds = [set(map(_kind, row.cells)) - {None} for row in rows[:_HEADER_WITHIN]]
    if max(map(len, kinds), default=0) < 2:
        raise InputError(f"{path}: has no row of headings such as photo, product, quantity")
    index = max(range(len(kinds)), key=lambda index: len(kinds[index]))
    header = rows[index]
    # A long export may repeat its headings on each page.
    table = Table(path, rows[:index], header, [row for row in rows[index + 1 :] if row.cells != header.cells])
    columns = _columns(table)
    if not columns.keys() & {"name", "sku", "barcode"}:
        raise InputError(f"{path}: has no column headed product, sku or barcode, only {table.labels()}")
    if not columns.keys() & {"photo", "time", "date"}:
        raise InputError(f"{path}: has no column headed photo or time, only {table.labels()}")
    if "quantity" not in columns:
        _refuse_unheaded_quantities(table, columns)
    return SalesTable(table, columns)
