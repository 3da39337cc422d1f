"""DPSNet's check, with the till's sales log in the density map's place."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import HOOKS

from ..io.errors import InputError
from ..io.pseudo_labels import PseudoLabel
from ..io.sale_ties import ties_by_name
from ..io.sales import Sale, read_sales
from ..ops.assignment import assign
from ..ops.boxes import overlaps
from ..ops.nms import nms_indices
from ..structures import Product
from .consistency import ConsistencyCheckHook

# Boxes that overlap this much are one item, under several names.
_SAME_ITEM = 0.6


@HOOKS.register_module()
class SalesCheckHook(ConsistencyCheckHook):
    """Accepts a photo when its boxes can be matched to what was sold, and no confident box is left over.

    The sale vouches for a weak box, and chooses among an item's names. So it teaches what the teacher gets wrong.

    Args:
        sales: A log with a column of photos. Its products are the data set's classes, by name.
        least_score: From this score up, a box may be matched.
        check: The arguments of ``ConsistencyCheckHook``.
    """

    def __init__(self, sales: str, least_score: float = 0.1, **check: Any) -> None:
        super().__init__(**check)
        self.file, self.least_score = sales, least_score
        self.names: list[str] = []
        self.sales: dict[Path, Sale] = {}

    def before_train(self, runner: Any) -> None:
        super().before_train(runner)
        self.tie(list(runner.train_loop.source.metainfo["classes"]), runner.train_loop.photos)

    def tie(self, names: list[str], photos: list[Path]) -> None:
        log = read_sales(self.file, [Product(id_, name) for id_, name in enumerate(names, 1)])
        ties = ties_by_name([sale.photo for sale in log.sales], [photo.as_posix() for photo in photos])
        if not ties:
            raise InputError(f"{self.file}: names none of the unlabelled photos")
        self.names, self.sales = names, {photos[index]: log.sales[sale] for sale, index in ties.items()}

    def judge(self, seen: PseudoLabel) -> PseudoLabel:
        sale, seen = self.sales.get(seen.path), self.cleaned(seen)
        if sale is None or sale.fault:
            return self.confident(seen, sale.fault if sale else "it has no sale")
        boxes, scores, labels = (one[seen.scores >= self.least_score] for one in (seen.boxes, seen.scores, seen.labels))
        items = nms_indices(boxes, scores, _SAME_ITEM, "union")
        merit = np.zeros((len(items), len(self.names)))
        if len(items):
            np.maximum.at(merit, (overlaps(boxes, boxes[items]).argmax(1), labels), scores)
        sold = assign(merit, np.array([sale.counts.get(name, 0) for name in self.names]))
        matched, rejected = sold >= 0, ""
        if matched.sum() < sum(sale.counts.values()):
            rejected = "an item that was sold has no box"
        elif (scores[items[~matched]] >= self.threshold).any():
            rejected = "a confident box is on no line of the sale"
        if rejected or not matched.any():
            return self.confident(seen, rejected or "no confident box")
        kept = items[matched]
        return replace(seen, boxes=boxes[kept], scores=merit[matched, sold[matched]], labels=sold[matched])
