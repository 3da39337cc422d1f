"""A basket with its prices, as JSON, as text or drawn on its photo."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from ..io.drawing import AMBER, GREEN, RED, draw_boxes
from ..io.errors import printable
from .basket import Basket, Reason


def _text(amount: Decimal | None) -> str | None:
    return None if amount is None else f"{amount:f}"


def _whole_pixels(box: np.ndarray) -> list[int]:
    return [round(float(side)) for side in box]


@dataclass(frozen=True)
class Receipt:
    """``prices`` is None without a price list, and ``model`` is the id of the one that read the basket."""

    image: str
    basket: Basket
    prices: Mapping[str, Decimal] | None = None
    model: str | None = None

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(item.product.name for item in self.basket.items))

    @property
    def unpriced(self) -> list[str]:
        return [] if self.prices is None else [name for name in self.counts if name not in self.prices]

    @property
    def total(self) -> Decimal | None:
        if self.prices is None or self.unpriced:
            return None
        return sum((self.prices[name] * count for name, count in self.counts.items()), Decimal(0))

    @property
    def _reasons(self) -> list[Reason]:
        return [*self.basket.reasons, *(Reason("no_price", f"{name} has no price") for name in self.unpriced)]

    @property
    def reasons(self) -> list[str]:
        return [reason.text for reason in self._reasons]

    @property
    def reason_codes(self) -> list[str]:
        return list(dict.fromkeys(reason.code for reason in self._reasons))

    @property
    def unexplained(self) -> list[list[int]]:
        return list(map(_whole_pixels, self.basket.unexplained))

    @property
    def needs_review(self) -> bool:
        return bool(self.reasons)

    def to_json(self) -> dict[str, Any]:
        items = [
            {
                "name": item.product.name,
                "box": _whole_pixels(item.box),
                "score": round(item.score, 3),
                "sku": item.product.sku,
                "unit_price": _text((self.prices or {}).get(item.product.name)),
                "alternatives": item.alternatives,
                "doubts": list(dict.fromkeys(doubt.code for doubt in item.doubts)),
            }
            | ({"barcode": item.product.barcode} if item.product.barcode else {})
            for item in self.basket.items
        ]
        summary = {"total": _text(self.total), "needs_review": self.needs_review, "reasons": self.reasons}
        causes = {"reason_codes": self.reason_codes, "unexplained": self.unexplained}
        return {"image": self.image, "items": items, "counts": self.counts, **summary, **causes, "model": self.model}

    def __str__(self) -> str:
        # Amounts come first, so that columns line up whatever the script of the names.
        def amount(value: Decimal | None) -> str:
            return "" if self.prices is None else f"{_text(value) or '?':>12}  "

        lines = [self.image]
        for name, count in sorted(self.counts.items()):
            price = (self.prices or {}).get(name)
            lines.append(f"  {amount(price and price * count)}{count} x {name}")
        lines.append(f"  {amount(self.total)}TOTAL, {len(self.basket.items)} item{'s' * (len(self.basket.items) != 1)}")
        return "\n".join(map(printable, [*lines, *(f"  CHECK: {reason}" for reason in self.reasons)]))


def draw_receipt(photo: np.ndarray, receipt: Receipt) -> np.ndarray:
    items, unexplained = receipt.basket.items, receipt.basket.unexplained
    colours = [AMBER if item.doubts else GREEN for item in items] + [RED] * len(unexplained)
    captions = [item.product.name for item in items] + ["?"] * len(unexplained)
    footer = [" ".join(line.split()) for line in str(receipt).splitlines()[1:]]
    return draw_boxes(photo, [*(item.box for item in items), *unexplained], captions, colours, footer)
