"""The size of the shop's items, from looking at a few photos at several scales."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...gallery.gallery import Gallery
from ...inference.detector import Detector
from ...ops.boxes import areas
from .framing import Framing
from .seen import CropCache, see

# A young detector's raw scores are low.
_LEAST_SCORE = 0.35
_MOST_BOXES = 24
# The root of an item's area over that of its box's, for items at any angle.
_FILL = 0.85
_STEP, _MOST_STEPS = 1.7, 3
_GRID = 64


def _look(
    raw: Detector, long_side: int, paths: Sequence[Path], gallery: Gallery, embed: CropCache
) -> tuple[float, float]:
    """How much of the photos this scale explains as products, and the size of those products.

    Parts of an item cover as much as the item does, and so does a box around several, but both score less.
    """
    merit, weights, sides = 0.0, [], []
    for seen in see(Detector(raw.network, replace(raw.card, long_side=long_side)), paths):
        boxes = seen.detections.boxes[seen.detections.scores >= _LEAST_SCORE][:_MOST_BOXES]
        if not len(boxes):
            continue
        likeness = (gallery.match(embed(seen, boxes)).best - gallery.policy.min_product_score).clip(0)
        explained = np.zeros((_GRID, _GRID))
        for (left, top, right, bottom), value in zip(
            (boxes * _GRID / max(seen.size)).round().astype(int), likeness, strict=True
        ):
            explained[top:bottom, left:right] = explained[top:bottom, left:right].clip(value**2)
        merit += explained.sum()
        weights += likeness.tolist()
        sides += (_FILL * np.sqrt(areas(boxes)) / max(seen.size)).tolist()
    if not merit:
        return 0.0, 0.0
    order = np.argsort(sides)
    cumulative = np.cumsum(np.array(weights)[order])
    return merit, sides[order[np.searchsorted(cumulative, cumulative[-1] / 2)]]


def measured_item(
    raw: Detector, framing: Framing, hint: float, paths: Sequence[Path], gallery: Gallery, embed: CropCache
) -> float:
    """Climb from the framing's size, or from ``hint`` if that does better, to the scale that explains the most."""
    looks: dict[int, tuple[float, float]] = {}

    def merit(item: float) -> float:
        long_side = replace(framing, item=item).long_side
        if long_side not in looks:
            looks[long_side] = _look(raw, long_side, paths, gallery, embed)
        return looks[long_side][0]

    item = max(framing.item, hint, key=merit)
    for _ in range(_MOST_STEPS):
        best = max(item, item * _STEP, item / _STEP, key=merit)
        if best == item:
            break
        item = best
    return looks[replace(framing, item=item).long_side][1] or hint
