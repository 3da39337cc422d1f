"""A shelf's layout, from a photo and the detector's boxes: facings, rows, and gaps in them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..inference.fusion import joined
from ..ops.boxes import areas, intersections
from ..ops.nms import best_overlaps, nms_indices
from ..structures import Detections
from .gaps import Gap, row_gaps, split_at_uprights
from .look import ShelfLook
from .rows import Row, across_bays, shelf_rows
from .slope import Slope

_COVERED, _APART, _LEAST_SCORE = 0.6, 0.3, 0.15
# A box is weak below this share of the best boxes' score. It then needs this share of their print, and a sure one less.
_WEAK, _BLANK, _SURE_BLANK = 0.85, 0.7, 0.3
# Price tags and signs have print too, so facings never cover it all.
_LEAST_COVERED = 0.65


@dataclass(frozen=True)
class Layout:
    """Boxes are in the photo's pixels. ``levels`` are the rows, joined across bays.

    ``suited`` is false if much that looks like products is no facing.
    """

    boxes: np.ndarray
    scores: np.ndarray
    rows: list[Row]
    levels: list[Row]
    gaps: list[tuple[int, Gap]]
    suited: bool


def _are_facings(boxes: np.ndarray, scores: np.ndarray, look: ShelfLook) -> np.ndarray:
    """Which of the accepted boxes, levelled and best first, are products of their own.

    A weak box is none if it straddles better ones, or is blank beside them, as a wire back or a pusher is.
    """
    prints = np.array([look.print_in(box) for box in boxes])
    relative = scores / np.quantile(scores, 0.75)
    weak = relative < 0.9
    kept = prints >= np.interp(relative, (_WEAK, 1), (_BLANK, _SURE_BLANK)) * np.median(prints[~weak])
    for row in np.flatnonzero(weak & kept):
        covered = intersections(boxes[[row]], boxes[:row][kept[:row]]).sum()
        kept[row] = covered < _COVERED * areas(boxes[[row]])[0]
    return kept


def _others(found: Detections, facings: Detections) -> Detections:
    """The best of the boxes that stand apart from the facings and from one another."""
    weak = found[found.scores >= _LEAST_SCORE]
    apart = weak[best_overlaps(weak.boxes, facings.boxes, "smaller")[0] < _APART]
    return apart[nms_indices(apart.boxes, apart.scores, _APART, "smaller")][: 10 + len(facings.boxes) // 2]


def shelf_layout(
    photo: np.ndarray, found: Detections, recognised: Callable[[np.ndarray], np.ndarray] | None = None
) -> Layout:
    """``recognised`` says which of some boxes show a catalogued product. Those are facings, even if weak or plain."""
    sure = found.sure
    if not len(sure.boxes):
        return Layout(sure.boxes, sure.scores, [], [], [], suited=False)
    slope = Slope.of(sure.boxes)
    look = ShelfLook(photo, sure.boxes, slope)
    facings = sure[_are_facings(slope.levelled(sure.boxes), sure.scores, look)]
    if recognised and len((others := _others(found, facings)).boxes):
        facings = joined([facings, others[recognised(others.boxes)]])
    level = slope.levelled(facings.boxes)
    rows = split_at_uprights(level, shelf_rows(level), look)
    gaps = [
        (row, replace(gap, box=slope.restored(gap.box[None])[0].clip(0, look.size * 2)))
        for row, gap in row_gaps(level, rows, look)
    ]
    usual = float(np.median([look.print_in(box) for box in level]))
    suited = look.print_covered(facings.boxes, usual) >= _LEAST_COVERED
    return Layout(facings.boxes, facings.scores, rows, across_bays(level, rows), gaps, suited)
