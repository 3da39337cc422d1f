"""Rows of facings. Boxes are levelled, and a row lists their indices from left to right."""

import numpy as np

from ..ops.boxes import areas, intersections
from ..ops.nms import best_overlaps

Row = list[int]

# As shares of a product's height: the step in a row's floor that starts another row, and the space within a stack.
_STEP, _STACKED = 0.35, 0.08
_FEW = 2


def bounds(boxes: np.ndarray) -> np.ndarray:
    """A row's ends, with its median top and bottom."""
    return np.array([boxes[:, 0].min(), np.median(boxes[:, 1]), boxes[:, 2].max(), np.median(boxes[:, 3])])


def _left_to_right(boxes: np.ndarray, row: Row) -> Row:
    return sorted(row, key=lambda index: boxes[index, 0] + boxes[index, 2])


def _top_to_bottom(boxes: np.ndarray, rows: list[Row]) -> list[Row]:
    return sorted((_left_to_right(boxes, row) for row in rows), key=lambda row: np.median(boxes[row, 3]))


def _supports(boxes: np.ndarray) -> np.ndarray:
    """The box that each one is stacked on, or -1. A shelf's edge between two would keep them further apart."""
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    overlap, below = best_overlaps(boxes + np.outer(heights, (0, 1, 0, 1)), boxes)
    touching = abs(boxes[below, 1] - boxes[:, 3]) < _STACKED * np.maximum(heights, widths).clip(max=2 * heights)
    return np.where((overlap > 0.4) & touching, below, -1)


def _another_bay_between(boxes: np.ndarray, last: np.ndarray, box: np.ndarray) -> bool:
    between = np.array([[last[2], max(last[1], box[1]), box[0], min(last[3], box[3])]])
    if box[0] - last[2] < _FEW * (box[2] - box[0]) or between[0, 3] <= between[0, 1]:
        return False
    return bool(intersections(between, boxes).sum() > 0.4 * areas(between)[0])


def _chains(boxes: np.ndarray) -> list[Row]:
    """Runs of boxes whose bottoms are in line. They are followed from neighbour to neighbour, so they may bend."""
    chains: list[Row] = []
    ends = np.zeros((0, 4))
    for index in _left_to_right(boxes, list(range(len(boxes)))):
        box = boxes[index]
        distance = (box[0] - ends[:, 2]).clip(0)
        allowed = _STEP * np.minimum(ends[:, 3] - ends[:, 1], box[3] - box[1]) + 0.03 * distance
        steps = abs(ends[:, 3] - box[3]) / allowed
        # Of two chains in line, the nearer goes on.
        for chain in sorted(np.flatnonzero(steps < 1), key=lambda one: steps[one] + distance[one] / (box[2] - box[0])):
            if not _another_bay_between(boxes, boxes[chains[chain][-1]], box):
                chains[chain].append(index)
                ends[chain] = bounds(boxes[chains[chain][-3:]])
                break
        else:
            chains.append([index])
            ends = np.r_[ends, [box]]
    return chains


def _host(boxes: np.ndarray, chain: Row, rows: list[Row]) -> Row | None:
    """The row that a chain is part of: one that it lies within, or that a short chain is next to."""
    own, best, host = bounds(boxes[chain]), 0.5, None
    reach = _FEW * np.median(boxes[chain, 2] - boxes[chain, 0]) if len(chain) <= _FEW else -(own[2] - own[0]) / 2
    for row in rows:
        other = bounds(boxes[row])
        shared = (min(own[3], other[3]) - max(own[1], other[1])) / min(own[3] - own[1], other[3] - other[1])
        if shared > best and own[0] - reach < other[2] and other[0] < own[2] + reach:
            best, host = shared, row
    return host


def shelf_rows(boxes: np.ndarray) -> list[Row]:
    """The boxes on each shelf, top row first. A stack is on one shelf, and a step in the floor ends a row."""
    supports, chains = _supports(boxes), _chains(boxes)
    # Two products can touch across a thin shelf by chance, but not most of two rows.
    is_tier = [np.mean(supports[chain] >= 0) > 0.5 for chain in chains]
    rows: list[Row] = []
    for chain in sorted((chain for chain, tier in zip(chains, is_tier, strict=True) if not tier), key=len)[::-1]:
        if host := _host(boxes, chain, rows):
            host += chain
        else:
            rows.append(chain)
    row_of = {index: row for row in rows for index in row}
    tiers = [index for chain, tier in zip(chains, is_tier, strict=True) if tier for index in chain]
    for index in sorted(tiers, key=lambda index: -boxes[index, 3]):
        if (row := row_of.get(supports[index]) or _host(boxes, [index], rows)) is None:
            rows.append(row := [])
        row.append(index)
        row_of[index] = row
    return _top_to_bottom(boxes, rows)


def across_bays(boxes: np.ndarray, rows: list[Row]) -> list[Row]:
    """The rows, with those that are side by side at about one height joined."""
    joined: list[Row] = []
    for row in rows:
        own, other = bounds(boxes[row]), bounds(boxes[joined[-1] if joined else row])
        if joined and min(own[3], other[3]) - max(own[1], other[1]) > 0.5 * min(own[3] - own[1], other[3] - other[1]):
            joined[-1] = joined[-1] + row
        else:
            joined.append(row)
    return _top_to_bottom(boxes, joined)
