"""What came of the sales log: the promise on held-out sales, and the sales that were set aside."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...inference.batches import detect_photos
from ...io.errors import listing, or_raise
from ...io.files import read_json
from ...io.model_folder import ModelFolder, write_card
from ...io.sales import Sale
from ...io.spreadsheet import write_rows
from ..reader import Reader, open_model
from ..sales.promise import CAUTIONS, Promise, set_limits
from .sales_plan import SalesPlan, SetAside

SET_ASIDE = "set_aside.csv"
# What the check writes beside its model.
LAST_MATCH = "sales.json"
HOPELESS = "many of its bills differ from sales that it did not learn from"


@dataclass(frozen=True)
class SalesResult:
    """The promise, and what became of the log's sales and products.

    Attributes:
        sales, learnt: The number in the log, and of those, the number that were learnt from.
        passing: How many of the training photos pass review, at the promise's caution.
        set_aside: How many for each reason.
        new: Products that only the log had, where there was a catalogue or a model to continue.
        unseen: Products that no camera sees, such as bags.
        unlearnt: Other products of the log that the model lacks.
        inseparable: Groups of products that were only sold together.
    """

    promise: Promise
    sales: int
    learnt: int
    passing: int
    set_aside: dict[str, int]
    new: list[str]
    unseen: list[str]
    unlearnt: list[str]
    inseparable: list[list[str]]

    def lines(self) -> list[str]:
        lines = [*self.promise.lines(), f"Learnt from {self.learnt} of {self.sales} sales"]
        lines += [f"Set aside, in {SET_ASIDE}: {count} where {reason}" for reason, count in self.set_aside.items()]
        if self.new:
            lines.append(f"New, so check that none is a known product under another name: {listing(self.new, 20)}")
        if self.unseen:
            lines.append(f"Sold but never in view, so on no bill: {listing(self.unseen, 20)}")
        if self.unlearnt:
            lines.append(f"Not learnt, for want of a sale that fits its photo: {listing(self.unlearnt, 20)}")
        for group in self.inseparable[:20]:
            lines.append(
                f"Only sold together, so their baskets need review: {listing(group)}; sell or enroll each alone"
            )
        return lines


def read_held_out(
    reader: Reader, held_out: Mapping[Path, Sale], unseen: Sequence[str]
) -> tuple[np.ndarray, dict[float, np.ndarray]]:
    """Which baskets are right, and which pass at each caution."""
    right, passes, names = [], [], [product.name for product in reader.card.products]
    for sale, seen in zip(
        held_out.values(), map(or_raise, detect_photos(reader.detector, list(held_out))), strict=True
    ):
        evidence = reader.examine(seen.photo, seen.detections)
        reviews = [reader.review(evidence, caution) for caution in CAUTIONS]
        billed = Counter(names[label] for label in reviews[0].labels[reviews[0].billed, 0])
        right.append(billed == {name: count for name, count in sale.counts.items() if name not in unseen})
        passes.append([not review.reasons for review in reviews])
    return np.array(right, bool), dict(zip(CAUTIONS, np.array(passes, bool).reshape(-1, len(CAUTIONS)).T, strict=True))


def settle_sales(model: Path, plan: SalesPlan, new: Sequence[str], max_error: float, run: Path) -> SalesResult:
    """Set the model's caution, and list what was set aside in ``run``. ``new`` products are the log's alone."""
    last: dict[str, Any] = read_json(model.with_name(LAST_MATCH))
    reader = open_model(model)
    right, passes = read_held_out(reader, plan.held_out, last["unseen"])
    promise, card = set_limits(right, passes, max_error), ModelFolder(model).card
    limits: dict[str, Any] = {"caution": promise.caution}
    if promise.hopeless:
        limits["failure"] = f"this model failed its examination: {HOPELESS}"
    write_card(model, replace(card, review=(card.review or {}) | limits))

    faults = {Path(path): fault for path, fault in last["faults"].items()}
    for path, is_right, passed in zip(plan.held_out, right, passes[promise.caution], strict=True):
        if not is_right:
            faults[path] = f"a held-out sale differs from a bill that {'passed' if passed else 'was flagged'}"
    sales = plan.learnt | plan.held_out
    rows = [
        *plan.set_aside,
        *(SetAside(sales[path].line, sales[path].photo or path.name, faults[path]) for path in faults),
    ]
    write_rows(run / SET_ASIDE, SetAside._fields, sorted(rows, key=lambda row: row.line or np.inf))
    learnt = {product.name for product in card.products}
    return SalesResult(
        promise,
        plan.sales,
        len(plan.learnt) - len(last["faults"]),
        last["passing"][CAUTIONS.index(promise.caution)],
        dict(Counter(row.reason for row in rows).most_common()),
        [name for name in new if name in learnt] if learnt - set(new) else [],
        last["unseen"],
        [name for name in new if name not in learnt and name not in last["unseen"]],
        last["inseparable"],
    )
