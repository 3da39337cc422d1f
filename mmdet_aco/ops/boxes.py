"""Box geometry. Boxes are ``(N, 4)`` in ``x1, y1, x2, y2``; functions with ``xp`` take numpy or torch."""

from typing import Any

import numpy as np


def areas(boxes: Any) -> Any:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def diagonals(boxes: np.ndarray) -> np.ndarray:
    return np.hypot(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])


def intersections(a: Any, b: Any, xp: Any = np) -> Any:
    """The ``(len(a), len(b))`` areas that the boxes share."""
    width = xp.minimum(a[:, None, 2], b[None, :, 2])
    width -= xp.maximum(a[:, None, 0], b[None, :, 0])
    height = xp.minimum(a[:, None, 3], b[None, :, 3])
    height -= xp.maximum(a[:, None, 1], b[None, :, 1])
    xp.clip(width, 0, None, out=width)
    width *= xp.clip(height, 0, None, out=height)
    return width


def overlaps(a: Any, b: Any, over: str = "union", xp: Any = np) -> Any:
    """Intersection over the ``union``, or over the ``smaller`` box. A box without area overlaps nothing."""
    shared = intersections(a, b, xp)
    area_a, area_b = areas(a)[:, None], areas(b)[None, :]
    whole = xp.minimum(area_a, area_b) if over == "smaller" else area_a + area_b - shared
    shared /= xp.clip(whole, 1e-30, None, out=whole)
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
