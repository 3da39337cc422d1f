"""Greedy suppression, by IoU or by the noisy-student paper's intersection over the smaller box."""

from typing import Any

import numpy as np

from .boxes import areas, intersections, overlaps

_LATER = np.triu(np.ones((128, 128), bool), 1)
_DEVICE_BLOCK = 1024
# Up to these numbers, comparing every box with every other is quickest.
_FEW_BOXES, _FEW_PAIRS = 1024, 2**14


def _survivors(rows: Any, threshold: float, over: str, xp: Any, later: Any) -> Any:
    beats = (overlaps(rows, rows, over, xp) > threshold) & later[: len(rows), : len(rows)]
    # A suppressed box suppresses nothing. Each pass settles at least one more row.
    alive = ~beats.any(0)
    while xp.count_nonzero((settled := ~beats[alive].any(0)) != alive):
        alive = settled
    return alive


def suppress(columns: Any, order: Any, threshold: float, over: str, xp: Any = np, later: Any = _LATER) -> Any:
    """The indices in ``order``, which runs from best to worst, that survive greedy suppression.

    Works a block at a time, so memory is not quadratic.

    Args:
        columns: ``(4, N)`` boxes. Stored coordinate by coordinate, they broadcast several times faster.
        later: A block's strict upper triangle, as a mask.
    """

    def boxes(indices: Any) -> Any:
        return (columns.take(indices, 1) if xp is np else columns[:, indices]).T

    kept = order[:0]
    for start in range(0, len(order), len(later)):
        block = order[start : start + len(later)]
        if start:
            block = block[~(overlaps(boxes(block), boxes(kept), over, xp) > threshold).any(1)]
        block = block[_survivors(boxes(block), threshold, over, xp, later)]
        kept = xp.concatenate([kept, block]) if start else block
    return kept


def best_overlaps(boxes: np.ndarray, others: np.ndarray, over: str = "union") -> tuple[np.ndarray, np.ndarray]:
    """Each box's greatest overlap with any of ``others``, and that one's index, which means nothing at overlap 0.

    The boxes are halved by place until few of the others lie among them, so a dense photo takes near-linear time.
    """
    best, partners = np.zeros(len(boxes)), np.zeros(len(boxes), int)
    first, second = np.ascontiguousarray(boxes.T), np.ascontiguousarray(others.T)
    groups = [(np.arange(len(boxes)), np.arange(len(others)))] if len(boxes) else []
    while groups:
        rows, near = groups.pop()
        own, theirs = first.take(rows, 1), second.take(near, 1)
        low, high = np.fmin.reduce(own[:2], 1, keepdims=True), np.fmax.reduce(own[2:], 1, keepdims=True)
        near = near[((theirs[2:] > low) & (theirs[:2] < high)).all(0)]
        if len(rows) > 1 and len(rows) * len(near) > _FEW_PAIRS:
            halves = np.array_split(rows[own[(high - low).argmax()].argsort()], 2)
            groups += [(half, near) for half in halves]
        elif len(near):
            shared = overlaps(own.T, second.take(near, 1).T, over)
            best[rows], partners[rows] = shared.max(1), near[shared.argmax(1)]
    return best, partners


def nms_indices(boxes: np.ndarray, scores: np.ndarray, threshold: float, over: str) -> np.ndarray:
    """Indices of the surviving boxes, best first. Of equal scores, the earlier box wins."""
    columns = np.ascontiguousarray(boxes.T, np.promote_types(boxes.dtype, np.float32))

    def survivors(order: np.ndarray) -> np.ndarray:
        if len(order) <= _FEW_BOXES:
            return suppress(columns, order, threshold, over)
        better, worse = survivors(order[: len(order) // 2]), order[len(order) // 2 :]
        beaten = best_overlaps(columns.take(worse, 1).T, columns.take(better, 1).T, over)[0] > columns.dtype.type(
            threshold
        )
        return np.concatenate([better, survivors(worse[~beaten])])

    return survivors((-scores).argsort(kind="stable"))


def discount_parts(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The scores, each lowered as far as its box lies within a better one or upon it. Of equals, the first is better.

    Such a box is mostly a label or one end of an item. Yet items do lie on others, and a sure box still passes.
    """
    rank = (-scores).argsort(kind="stable").argsort()
    within = intersections(boxes, boxes) / (areas(boxes)[:, None] + 1e-30)
    losses = (0.3 * within**4 + overlaps(boxes, boxes) ** 2) * (rank < rank[:, None])
    return scores * (1 - losses.max(1, initial=0).clip(max=1))


def nms_inter(
    boxes: Any, scores: Any, iou_threshold: float, score_threshold: float = 0, max_num: int = -1
) -> tuple[Any, Any]:
    """Drop each box that shares more than ``iou_threshold`` of the smaller area with a better one.

    Unlike plain NMS, this removes a box nested in another.

    Args:
        boxes: ``(N, 4)`` in ``x1, y1, x2, y2``: an array, or a tensor on any device.
        scores: ``(N,)``. Of equal scores, the earlier box wins.
        iou_threshold: A box without area overlaps nothing, and so always survives.
        score_threshold: If positive, only boxes that score more are kept.
        max_num: If positive, the most boxes to keep.

    Returns:
        ``dets``, ``(K, 5)`` boxes with their scores, and ``keep``, their indices. Both are best first.

    >>> boxes = np.array([[0.0, 0, 10, 10], [2, 2, 5, 5], [20, 0, 30, 10]])
    >>> nms_inter(boxes, np.array([0.9, 0.8, 0.7]), 0.5)[1].tolist()
    [0, 2]
    """
    if isinstance(boxes, np.ndarray):
        xp: Any = np
        keep: Any = nms_indices(boxes, scores, iou_threshold, "smaller")
    else:
        import torch

        xp = torch
        # Areas overflow in half precision.
        wide = torch.promote_types(boxes.dtype, torch.float32)
        exact, ranks = boxes.detach().to(wide), scores.detach().to(wide)
        if boxes.device.type == "cpu":
            keep = torch.from_numpy(nms_indices(exact.numpy(), ranks.numpy(), iou_threshold, "smaller"))
        else:
            order = ranks.argsort(descending=True, stable=True)
            later = boxes.new_ones((_DEVICE_BLOCK, _DEVICE_BLOCK), dtype=torch.bool).triu(1)
            keep = suppress(exact.T, order, iou_threshold, "smaller", torch, later)
    if score_threshold > 0:
        keep = keep[scores[keep] > score_threshold]
    if max_num > 0:
        keep = keep[:max_num]
    return xp.concatenate([boxes, scores[:, None]], 1)[keep], keep
