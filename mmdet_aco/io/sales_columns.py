"""Which column of a sales log holds what, by its heading."""

from dataclasses import dataclass

from .errors import InputError
from .files import PathLike
from .product_rows import is_product_heading
from .tables import Row, Table, heading_words, read_table

# Whole headings, without their spaces and punctuation. Any other that `is_product_heading` knows is of names.
_HEADINGS = {
    "photo": "photo image picture frame file filename photofile photoname imagefile imagename imagepath foto bild 图片",
    "sku": "sku plu productsku itemsku productcode itemcode productid itemid artikelnummer artikelnr",
    "barcode": "barcode ean ean13 upc gtin штрихкод 条码 条形码",
    "quantity": """quantity qty count units pieces pcs quantitysold qtysold unitssold itemquantity lineitemquantity
        menge anzahl quantité qté cantidad quantità quantidade aantal ilość количество колво 数量 تعداد""",
    "receipt": """receipt receiptid receiptno receiptnumber transaction transactionid transactionno transactionnumber
        basket basketid sale saleid order orderid orderno ordernumber ticket ticketid invoice invoiceno
        bon bonnr чек""",
    "date": "date day saledate transactiondate invoicedate datum fecha data дата 日期",
    "time": """time timestamp datetime dateandtime soldat createdat saletime transactiontime seconds times
        zeit uhrzeit heure hora время 时间""",
    "unit": "unit uom unitofmeasure measure einheit unité unidad",
    "status": "status state type linetype eventtype transactiontype action",
    "void": "void voided isvoid cancelled canceled refund refunded returned storno",
    "lane": "lane till register terminal pos checkout laneid tillid registerid terminalid kasse caisse caja",
}
_KIND_OF = {heading: kind for kind, headings in _HEADINGS.items() for heading in headings.split()}
_OTHER_NUMBERS = {"price", "total", "amount", "cost", "tax", "vat", "discount", "line", "row", "no", "cashier", "id"}
_HEADER_WITHIN = 30


def _kind(heading: str) -> str | None:
    return _KIND_OF.get("".join(heading_words(heading))) or ("name" if is_product_heading(heading) else None)


@dataclass(frozen=True)
class SalesTable:
    """``columns`` has the place of each kind of column that the log has: the keys of ``_HEADINGS``, and ``name``."""

    table: Table
    columns: dict[str, int]

    def cell(self, row: Row, kind: str) -> str:
        return row.cell(self.columns[kind]) if kind in self.columns else ""

    def time(self, row: Row) -> str:
        # A workbook's date comes with a time of midnight.
        date = self.cell(row, "date").removesuffix(" 00:00:00") if "time" in self.columns else self.cell(row, "date")
        time = self.cell(row, "time")
        return time if date in time else f"{date} {time}".strip()


def _refuse_unheaded_quantities(table: Table, columns: dict[str, int]) -> None:
    """Without quantities each row is one item, which would be wrong if they are there under another heading."""
    for column in set(table.columns) - set(columns.values()):
        cells = {row.cell(column).removeprefix("-") for row in table.rows} - {""}
        counts_items = "1" in cells and sum(cell.isdecimal() for cell in cells) > len(cells) / 2
        if counts_items and not _OTHER_NUMBERS & set(heading_words(table.heading(column))):
            raise InputError(f"{table.path}: if {table.label(column)} counts items, head it 'quantity'; else remove it")


def read_sales_table(path: PathLike) -> SalesTable:
    rows = read_table(path, keys=_KIND_OF)
    kinds = [set(map(_kind, row.cells)) - {None} for row in rows[:_HEADER_WITHIN]]
    if max(map(len, kinds), default=0) < 2:
        raise InputError(f"{path}: has no row of headings such as photo, product, quantity")
    index = max(range(len(kinds)), key=lambda index: len(kinds[index]))
    header = rows[index]
    # A long export may repeat its headings on each page.
    table = Table(path, rows[:index], header, [row for row in rows[index + 1 :] if row.cells != header.cells])
    columns: dict[str, int] = {}
    for column, kind in enumerate(map(_kind, header.cells)):
        if kind in columns and kind in ("photo", "name", "quantity", "time"):
            raise InputError(f"{path}: {table.label(columns[kind])} and {table.label(column)} could both be the {kind}")
        if kind:
            columns.setdefault(kind, column)
    if not columns.keys() & {"name", "sku", "barcode"}:
        raise InputError(f"{path}: has no column headed product, sku or barcode, only {table.labels()}")
    if not columns.keys() & {"photo", "time", "date"}:
        raise InputError(f"{path}: has no column headed photo or time, only {table.labels()}")
    if "quantity" not in columns:
        _refuse_unheaded_quantities(table, columns)
    return SalesTable(table, columns)
