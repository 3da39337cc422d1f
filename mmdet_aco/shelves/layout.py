"""A shelf's layout from its products' boxes: facings, rows, and gaps in them."""

from itertools import pairwise

import numpy as np

from ..inference.crops import crop
from ..ops.boxes import areas, intersections

_GAP = 0.6
_COVERED, _BLANK = 0.6, 0.4


def _print_contrast(photo: np.ndarray, box: np.ndarray) -> float:
    margin = 0.2 * (box[2:] - box[:2])
    return float(crop(photo, box + np.r_[margin, -margin])[::7, ::7].std((0, 1)).mean())


def facings(photo: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Those of the accepted boxes, best first, that are products of their own.

    A weak box is dropped if it straddles better ones, or is blank beside them, as an empty slot or a pusher is.
    """
    if not len(boxes):
        return boxes
    contrast = np.array([_print_contrast(photo, box) for box in boxes])
    weak, blank = scores < 0.95 * np.median(scores), contrast < _BLANK * np.median(contrast)
    kept = ~(weak & blank)
    for row in np.flatnonzero(weak & kept):
        covered = intersections(boxes[[row]], boxes[:row][kept[:row]]).sum()
        kept[row] = covered < _COVERED * areas(boxes[[row]])[0]
    return boxes[kept]


def shelf_rows(boxes: np.ndarray) -> list[list[int]]:
    """The boxes of each row, top row first, each from left to right.

    A row is followed from neighbour to neighbour, so it may slope.
    """
    rows: list[list[int]] = []
    for index in np.argsort(boxes[:, 0] + boxes[:, 2], kind="stable").tolist():
        top, bottom = boxes[index, 1::2]
        ends = np.reshape([np.median(boxes[row[-3:]], axis=0) for row in rows], (-1, 4))
        shared = np.minimum(ends[:, 3], bottom) - np.maximum(ends[:, 1], top)
        share = shared / np.minimum(ends[:, 3] - ends[:, 1], bottom - top)
        if share.max(initial=0) > 0.5:
            rows[int(share.argmax())].append(index)
        else:
            rows.append([index])
    return sorted(rows, key=lambda row: float(boxes[row, 1::2].mean()))


def row_gaps(boxes: np.ndarray, rows: list[list[int]]) -> list[tuple[int, np.ndarray]]:
    """Each stretch of a row in which one of its products would fit, as the row's number and a box.

    A row's ends are judged against the other rows: it has a gap there if at least two others all reach further.
    """
    extents = np.reshape([(boxes[row, 0].min(), boxes[row, 2].max()) for row in rows], (-1, 2))
    full = np.array([len(row) >= 3 for row in rows], bool)
    gaps = []
    for number, row in enumerate(rows):
        own, others = boxes[row], extents[full & (np.arange(len(rows)) != number)]
        width = np.median(own[:, 2] - own[:, 0])
        reach = np.maximum.accumulate(own[:, 2])
        spans = [(reach[i], own[i + 1 :, 0].min(), own[[i, j]]) for i, j in pairwise(range(len(own)))]
        if len(others) >= 2 and full[number]:
            spans = [(others[:, 0].max(), own[:, 0].min(), own[:1]), *spans, (reach[-1], others[:, 1].min(), own[-1:])]
        for left, right, beside in spans:
            if right - left >= _GAP * width:
                gaps.append((number, np.array([left, beside[:, 1].mean(), right, beside[:, 3].mean()])))
    return gaps
