"""Tighter boxes and steadier scores, from several guesses at each item."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..ops.nms import best_overlaps, nms_indices
from ..structures import ACCEPT, Detections

_VOTER_IOU, _SAME_ITEM_IOU = 0.6, 0.55


def _mean_boxes(owners: np.ndarray, boxes: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    weights = scores.astype(float) ** 2
    sums = np.stack([np.bincount(owners, weights * side, count) for side in boxes.T], 1)
    return sums / np.bincount(owners, weights, count)[:, None]


def joined(parts: Sequence[Detections]) -> Detections:
    boxes, scores, labels, *_ = map(np.concatenate, zip(*(part.columns for part in parts), strict=True))
    return Detections.of(boxes, scores, labels, None)


def voted(kept: Detections, candidates: Detections) -> Detections:
    """The survivors of suppression, each moved to the weighted mean of the candidates that it stands for."""
    overlap, owners = best_overlaps(candidates.boxes, kept.boxes)
    voters = candidates[overlap > _VOTER_IOU]
    return replace(kept, boxes=_mean_boxes(owners[overlap > _VOTER_IOU], voters.boxes, voters.scores, len(kept.boxes)))


def fused(views: Sequence[Detections]) -> Detections:
    """One box an item, best first. Its score is the mean over the views, of which one that missed it gives 0."""
    pool = joined(views)
    leaders = pool[nms_indices(pool.boxes, pool.scores, _SAME_ITEM_IOU, "union")]
    overlap, owners = best_overlaps(pool.boxes, leaders.boxes)
    same, count = overlap > _SAME_ITEM_IOU, len(leaders.boxes)
    view_of = np.repeat(np.arange(len(views)), [len(view.boxes) for view in views])
    scores = np.zeros((count, len(views)))
    np.maximum.at(scores, (owners[same], view_of[same]), pool.scores[same])
    boxes = _mean_boxes(owners[same], pool.boxes[same], pool.scores[same], count)
    found = replace(leaders, boxes=boxes, scores=scores.mean(1))
    return found[np.argsort(-found.scores, kind="stable")]


def demoted(found: Detections, nested: float) -> Detections:
    """The boxes, best first, with those that nms-inter would remove scored below ``ACCEPT``.

    They count as no item, yet a few are right, which average precision then still credits.
    """
    factors = np.full(len(found.scores), 0.8 * ACCEPT)
    factors[nms_indices(found.boxes, found.scores, nested, "smaller")] = 1
    found = replace(found, scores=found.scores * factors)
    return found[np.argsort(-found.scores, kind="stable")]
