"""Which rows of a table are about which products, by name or by SKU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..structures import Product
from .errors import InputError, listing
from .files import PathLike
from .tables import BARCODE_DIGITS, Row, Table, cell_key, heading_words, read_table

# Whole headings, without their spaces and punctuation.
_HEADINGS = frozenset(
    """name product item article description productname itemname articlename itemdescription productdescription
    sku barcode ean ean13 upc gtin plu productcode itemcode productsku itemsku
    artikel artikelname bezeichnung produkt produit nom désignation producto nombre artículo prodotto produto nome naam
    nazwa товар название наименование штрихкод 名称 商品 品名 商品名 商品名称 条码 条形码 نام کالا نامکالا محصول
    """.split()  # noqa: SIM905
)
# These often head a row number, so they count only where nothing else names a product.
_WEAK_HEADINGS = {"id", "code", "productid", "itemid"}

# The products that one column names, by the index of the row.
Named = dict[int, set[str]]


@dataclass(frozen=True)
class ProductRows:
    """``columns`` name the products. ``entries`` pairs a product's name with each row that is about it."""

    table: Table
    columns: list[int]
    entries: list[tuple[str, Row]]


def is_product_heading(heading: str) -> bool:
    return "".join(heading_words(heading)) in _HEADINGS


def _is_short_number(cell: str) -> bool:
    return cell.isdigit() and len(cell) < BARCODE_DIGITS


def _product_columns(table: Table, named: dict[int, Named]) -> list[int]:
    headed = [column for column in named if is_product_heading(table.heading(column))]
    # A row number or a stock count can equal a short SKU by chance.
    likely = [
        column
        for column, rows in named.items()
        if column in headed or not all(_is_short_number(table.rows[index].cell(column)) for index in rows)
    ]
    for column in likely:
        own = named[column]
        if all(index in own and own[index] <= names for other in likely for index, names in named[other].items()):
            return [column]  # It says all that the others say.
    if headed:
        return headed
    if not likely:
        weak = [column for column in named if "".join(heading_words(table.heading(column))) in _WEAK_HEADINGS]
        if len(weak) == 1:
            return weak
        if len(named) == 1 and not table.header.cells and len(table.columns) == 2:
            return list(named)
    raise InputError(
        f"{table.path}: cannot tell which column names the products among {table.labels()}; head it 'product' or 'sku'"
    )


def read_product_rows(
    path: PathLike,
    products: Sequence[Product],
    is_heading: Callable[[str], bool],
    encoding: str = "utf-8",
    remedy: str = "",
) -> ProductRows:
    """Read a table that has a row for a product. Rows about anything else stay in the table, and have no entry.

    Args:
        is_heading: Knows the headings of the other columns that the caller wants.
        encoding, remedy: As for ``read_table``.
    """
    owners: dict[str, set[str]] = {}
    for product in products:
        for text in filter(None, (product.name, product.sku, product.barcode)):
            owners.setdefault(cell_key(text), set()).add(product.name)
    rows = read_table(path, encoding, remedy, owners)
    first = next((index for index, row in enumerate(rows) if any(cell_key(cell) in owners for cell in row.cells)), None)
    if first is None:
        examples = listing((repr(product.name) for product in products), most=2)
        raise InputError(f"{path}: no cell holds the name or SKU of a product, such as {examples}")
    table = Table.of(path, rows, first, lambda cell: is_product_heading(cell) or is_heading(cell))

    named: dict[int, Named] = {}
    for index, row in enumerate(table.rows):
        for column, cell in enumerate(row.cells):
            if names := owners.get(cell_key(cell)):
                # Products whose names differ only in letter case are told apart by it.
                named.setdefault(column, {})[index] = {cell} & names or names
    columns = sorted(_product_columns(table, named))

    entries = []
    for index, row in enumerate(table.rows):
        if claims := [named[column][index] for column in columns if index in named[column]]:
            if not (agreed := set.intersection(*claims)):
                both = listing(sorted(set.union(*claims)))
                raise InputError(f"{path}, line {row.line}: its cells name different products: {both}")
            entries += [(name, row) for name in sorted(agreed)]
    return ProductRows(table, columns, entries)
