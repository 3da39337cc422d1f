"""Greedy suppression, by IoU or by the noisy-student paper's intersection over the smaller box."""

from typing import Any

import numpy as np

from .boxes import overlaps

_BLOCK = 128
_DEVICE_BLOCK = 1024


def suppress(boxes: Any, threshold: float, over: str, xp: Any = np, block: int = _BLOCK) -> Any:
    """Which of ``boxes``, sorted best first, survive greedy suppression: a boolean mask.

    Works a block at a time, so memory is ``block * len(boxes)`` and not quadratic.
    """
    keep = xp.ones_like(boxes[:, 0], dtype=xp.bool if xp is not np else bool)
    for start in range(0, len(boxes), block):
        rows, alive = boxes[start : start + block], keep[start : start + block]
        if start:
            # Stored coordinate by coordinate, the survivors broadcast several times faster.
            kept = xp.stack([column[keep[:start]] for column in boxes[:start].T]).T
            alive &= ~(overlaps(rows, kept, over, xp) > threshold).any(1)
        beats = xp.triu(overlaps(rows, rows, over, xp) > threshold, 1)
        # A suppressed box suppresses nothing. Each pass settles at least one more row.
        current, settled = alive, alive & ~beats[alive].any(0)
        while (settled != current).any():
            current, settled = settled, alive & ~beats[settled].any(0)
        keep[start : start + block] = settled
    return keep


def nms_indices(boxes: np.ndarray, scores: np.ndarray, threshold: float, over: str) -> np.ndarray:
    """Indices of the surviving boxes, best first. Of equal scores, the earlier box wins."""
    order = np.argsort(-scores, kind="stable")
    ranked = boxes[order].astype(np.promote_types(boxes.dtype, np.float32), copy=False)
    return order[suppress(ranked, threshold, over)]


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
            keep = order[suppress(exact[order], iou_threshold, "smaller", torch, _DEVICE_BLOCK)]
    if score_threshold > 0:
        keep = keep[scores[keep] > score_threshold]
    if max_num > 0:
        keep = keep[:max_num]
    return xp.concatenate([boxes[keep], scores[keep][:, None]], 1), keep
