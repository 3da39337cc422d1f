"""What ``checkout --json`` printed: a receipt on each line."""

import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import webencodings

from ..structures import Product
from .errors import InputError
from .files import PathLike, read_bytes


@dataclass(frozen=True, slots=True)
class PrintedReceipt:
    """``time`` is a live basket's, in seconds from the start of its source."""

    image: str
    counts: dict[str, int]
    needs_review: bool
    time: float | None


@dataclass(frozen=True)
class PrintedReceipts:
    """``products`` and ``prices`` are those of the items on them."""

    receipts: list[PrintedReceipt]
    products: list[Product]
    prices: dict[str, Decimal]


def holds_receipts(path: PathLike) -> bool:
    """Whether a file starts as receipts do. Scored boxes are a JSON array."""
    if not Path(path).is_file():
        return False
    if Path(path).suffix.lower() == ".jsonl":
        return True
    with open(path, "rb") as file:
        start = webencodings.decode(file.read(1 << 16), "utf-8")[0]
    return start.lstrip().startswith("{") and '"counts"' in start


def _receipt(fields: dict[str, Any]) -> PrintedReceipt:
    counts, flagged, time = fields["counts"], fields["needs_review"], fields.get("time")
    if not (isinstance(flagged, bool) and all(type(count) is int and count > 0 for count in counts.values())):
        raise ValueError("needs_review must be true or false, and counts whole numbers")
    return PrintedReceipt(str(fields["image"]), counts, flagged, None if time is None else float(time))


def read_receipts(path: PathLike) -> PrintedReceipts:
    """A live basket counts once, as it was when it closed."""
    receipts, prices = [], {}
    codes: dict[str, list[str | None]] = {}
    # PowerShell redirects output as UTF-16, with a byte order mark.
    for number, line in enumerate(webencodings.decode(read_bytes(path), "utf-8")[0].split("\n"), 1):
        try:
            if line.strip() and (fields := json.loads(line)).get("closed", True):
                receipts.append(_receipt(fields))
                codes |= {name: [None, None] for name in fields["counts"] if name not in codes}
                for item in fields.get("items", ()):
                    codes[item["name"]][:] = (item.get(kind) and str(item[kind]) for kind in ("sku", "barcode"))
                    if item.get("unit_price") is not None:
                        prices[item["name"]] = Decimal(str(item["unit_price"]))
        except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}, line {number}: not a receipt from checkout --json ({cause})") from None
    if not receipts:
        raise InputError(f"{path}: has no receipts")
    products = [
        Product(id_, name, sku=sku, barcode=barcode) for id_, (name, (sku, barcode)) in enumerate(codes.items(), 1)
    ]
    return PrintedReceipts(receipts, products, prices)
