"""Box geometry. Boxes are ``(N, 4)`` in ``x1, y1, x2, y2``; functions with ``xp`` take numpy or torch."""

from typing import Any

import numpy as np


def areas(boxes: Any) -> Any:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(a: Any, b: Any, xp: Any = np) -> Any:
    """The ``(len(a), len(b))`` areas that the boxes share."""
    first, second = a.T[:, :, None], b.T[:, None]
    start, sides = xp.maximum(first[:2], second[:2]), xp.minimum(first[2:], second[2:])
    xp.maximum(sides, start, out=sides)
    sides -= start
    return sides[0] * sides[1]


def overlaps(a: Any, b: Any, over: str = "union", xp: Any = np) -> Any:
    """Intersection over the ``union``, or over the ``smaller`` box. A box without area overlaps nothing."""
    shared = intersections(a, b, xp)
    # The tiny term spares a box without area a division by zero, and is lost in any other's rounding.
    area_b = areas(b) + 1e-30
    area_a = (area_b if a is b else areas(a) + 1e-30)[:, None]
    shared /= xp.minimum(area_a, area_b) if over == "smaller" else area_a + area_b - shared
    return shared


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)


def match(predicted: np.ndarray, true: np.ndarray, min_iou: float = 0.5) -> np.ndarray:
    """For each predicted box in turn, the index of the best true box still free, or -1."""
    matches = np.full(len(predicted), -1)
    if len(true):
        iou = overlaps(predicted.astype(float), true.astype(float))
        for index, row in enumerate(iou):
            best = row.argmax()
            if row[best] >= min_iou:
                matches[index] = best
                iou[:, best] = 0
    return matches


def median_size(boxes: np.ndarray) -> float:
    """The side of a square as large as the median box."""
    return float(np.sqrt(np.median(areas(boxes))))
