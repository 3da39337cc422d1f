"""A table that gives products their SKUs, barcodes and sizes, by name."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..structures import Product
from .errors import InputError
from .files import PathLike
from .product_rows import is_product_heading
from .sizes import is_size_heading, sizes_in
from .tables import Table, cell_key, heading_words, read_table

log = logging.getLogger(__name__)

# A barcode that a spreadsheet took for a number.
ROUNDED_CODE = re.compile(r"\d[.,]?\d*E\+\d+", re.IGNORECASE)
_HEADINGS = {
    "sku": {"sku", "productsku", "itemsku", "plu", "productcode", "itemcode"},
    "barcode": {"barcode", "ean", "ean13", "upc", "gtin"},
}


def _code_column(table: Table, kind: str) -> int | None:
    columns = [column for column in table.columns if "".join(heading_words(table.heading(column))) in _HEADINGS[kind]]
    if len(columns) > 1:
        raise InputError(f"{table.path}: {' and '.join(map(table.label, columns))} could both be the {kind}; keep one")
    return columns[0] if columns else None


def _codes(table: Table, column: int, kind: str, named_rows: Sequence[tuple[str, int]]) -> dict[str, str]:
    codes: dict[str, str] = {}
    for name, index in named_rows:
        row = table.rows[index]
        if not (code := row.cell(column)):
            continue
        if ROUNDED_CODE.fullmatch(code):
            raise InputError(
                f"{table.path}, line {row.line}: a spreadsheet has rounded the {kind} {code}; save it as text"
            )
        if cell_key(codes.setdefault(name, code)) != cell_key(code):
            raise InputError(f"{table.path}, line {row.line}: gives {name} a second {kind}")
    return codes


def _refuse_shared_codes(path: PathLike, products: Sequence[Product]) -> None:
    """A price list that goes by such a code would price two products alike."""
    owners: dict[str, str] = {}
    for product in products:
        for code in filter(None, (product.sku, product.barcode)):
            if (owner := owners.setdefault(cell_key(code), product.name)) != product.name:
                raise InputError(f"{path}: {owner} and {product.name} would both have the code {code}")


def with_product_table(products: Sequence[Product], path: PathLike) -> list[Product]:
    """The products with what the table says of them. Blank cells change nothing, and other rows are skipped."""
    by_key = {cell_key(product.name): product.name for product in products}
    rows = read_table(path, keys=by_key)
    first = next((index for index, row in enumerate(rows) if by_key.keys() & map(cell_key, row.cells)), None)
    if first is None:
        raise InputError(f"{path}: names none of the products")
    table = Table.of(path, rows, first, lambda cell: is_product_heading(cell) or is_size_heading(cell))
    name_column = max(table.columns, key=lambda column: sum(cell_key(row.cell(column)) in by_key for row in table.rows))
    keys = [cell_key(row.cell(name_column)) for row in table.rows]
    named_rows = [(by_key[key], index) for index, key in enumerate(keys) if key in by_key]

    given: dict[str, Mapping[str, Any]] = {}
    for kind in _HEADINGS:
        if (column := _code_column(table, kind)) is not None:
            given[kind] = _codes(table, column, kind, named_rows)
    if size_columns := [column for column in table.columns if is_size_heading(table.heading(column))]:
        sized = [table.rows[index] for _, index in named_rows if any(map(table.rows[index].cell, size_columns))]
        given["size_mm"] = sizes_in(replace(table, rows=sized), by_key) if sized else {}
    if not given:
        raise InputError(f"{path}: has no column headed sku, barcode or size, only {table.labels()}")
    changed = [
        replace(product, **{kind: values[product.name] for kind, values in given.items() if product.name in values})
        for product in products
    ]
    _refuse_shared_codes(path, changed)
    log.info(
        "%s: %s of %d products, and %d rows of others",
        path,
        ", ".join(given),
        len(dict(named_rows)),
        len(keys) - len(named_rows),
    )
    return changed
