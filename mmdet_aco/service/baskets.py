"""A basket as the service keeps it, and what it adds to the shop's figures."""

import secrets
import time
from collections import Counter
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

# Sums of money are stored as whole numbers of this.
MONEY_UNIT = Decimal("0.0001")
COUNTS = "baskets", "passed", "voided", "sold", "corrected", "passed_sold", "passed_wrong"
MONEY = "overcharged", "undercharged", "caught"


def new_id() -> str:
    """It sorts by time, and cannot be guessed."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


@dataclass(frozen=True)
class StoredBasket:
    """A row of ``baskets``.

    Attributes:
        day: By the shop's own clock.
        receipt: ``Receipt.to_json()``, in which each item also has the ids of its product and its alternatives.
        sale: What was really sold: ``lines``, ``total``, and what it taught.
    """

    id: str
    shop: str
    lane: str
    created: float
    day: date
    idempotency_key: str | None
    request: str | None
    needs_review: bool
    receipt: dict[str, Any]
    voided: bool = False
    sale: dict[str, Any] | None = None

    @property
    def state(self) -> str:
        return "void" if self.voided else "sold" if self.sale else "open"

    @property
    def billed(self) -> Counter[int]:
        return Counter(item["product_id"] for item in self.receipt["items"])

    @property
    def sold(self) -> Counter[int]:
        return Counter({line["product_id"]: line["quantity"] for line in self.sale["lines"]} if self.sale else {})

    @property
    def missed(self) -> Counter[int]:
        """Sold, and not on the receipt."""
        return self.sold - self.billed

    @property
    def extra(self) -> Counter[int]:
        """On the receipt, and not sold."""
        return self.billed - self.sold if self.sale else Counter()

    def tally(self) -> Counter[str]:
        """Its share of each of ``COUNTS`` and ``MONEY``."""
        passed, sold, wrong = not self.needs_review, self.sale is not None, bool(self.missed or self.extra)
        flags = True, passed, self.voided, sold, wrong, passed and sold, passed and wrong
        tally = Counter(dict(zip(COUNTS, map(int, flags), strict=True)))
        if self.sale and self.sale["total"] and self.receipt["total"]:
            gap = round((Decimal(self.receipt["total"]) - Decimal(self.sale["total"])) / MONEY_UNIT)
            tally["caught" if not passed else "overcharged" if gap > 0 else "undercharged"] = abs(gap)
        return tally
