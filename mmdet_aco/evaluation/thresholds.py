"""Choosing a score threshold, and the density map's gain."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..ops.boxes import match

GRID = np.arange(5, 96) / 100


def _centre_of_best(merit: np.ndarray) -> float:
    """The middle of the best stretch of the grid, rather than a lucky point on its edge."""
    nearness = np.exp(-0.5 * ((GRID[:, None] - GRID) / 0.04) ** 2)
    smooth = nearness @ merit / nearness.sum(1)
    best = GRID[smooth >= smooth.max() - 1e-3]
    return float(best[len(best) // 2])


def threshold_from_counts(scores: Sequence[np.ndarray], counts: Sequence[float]) -> float:
    """The threshold at which the number of boxes best agrees with the density map's. It needs no labels."""
    gaps = np.array([(one[:, None] >= GRID).sum(0) - round(count) for one, count in zip(scores, counts, strict=True)])
    # A biased count agrees with some threshold by chance, but not over a stretch of thresholds.
    worst_nearby = sliding_window_view(np.pad(abs(gaps), ((0, 0), (6, 6)), "edge"), 13, axis=1).max(2)
    # A weak detector is steady only where it finds nothing.
    balance = (1 - abs(gaps.sum(0)) / max(1, sum(counts))).clip(0.01)
    return _centre_of_best(balance * (1 / (1 + 3 * worst_nearby)).mean(0))


def count_gain(scores: Sequence[np.ndarray], counts: Sequence[float], threshold: float) -> float:
    """The factor that makes the density map's counts agree, on the median, with the boxes over a fair threshold."""
    ratios = [(one >= threshold).sum() / count for one, count in zip(scores, counts, strict=True) if count > 0.5]
    return float(np.clip(np.median(ratios), 0.5, 1.5)) if len(ratios) >= 5 else 1.0


def threshold_from_labels(
    boxes: Sequence[np.ndarray], scores: Sequence[np.ndarray], true: Sequence[np.ndarray]
) -> float:
    """The threshold with the best F1 at IoU 0.5. Each photo's boxes come best first."""
    hits = np.concatenate([match(found, labelled) >= 0 for found, labelled in zip(boxes, true, strict=True)])
    kept = np.concatenate(scores)[:, None] >= GRID
    return _centre_of_best(2 * kept[hits].sum(0) / np.maximum(1, kept.sum(0) + sum(map(len, true))))
