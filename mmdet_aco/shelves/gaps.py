"""Gaps: places in a row that have no facing, that look empty, and that have a shelf under them. Boxes are levelled."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..ops.boxes import intersections, median_size, overlaps
from .look import ShelfLook
from .rows import Row, bounds

# As shares of the products nearby: the least width of a gap, and the most print in it.
_WIDTH, _EMPTY = 0.6, 0.68
# The edge below a place, as a share of that below the products nearby, under which no shelf is there.
_NO_SHELF = 0.2
_NEARBY = 3
# The most print in a place falls to that of a bare board as its top goes from shaded to lit, beside those products.
_BARE, _SHADED, _LIT = 0.2, 0.8, 1.3
# The top of a place is left out, since the next aisle may show through there.
_LOW = 0.2


@dataclass(frozen=True)
class Gap:
    box: np.ndarray
    confidence: float


@dataclass(frozen=True)
class _Stretch:
    """A part of a row without facings, and the facings that are nearest to it."""

    left: float
    right: float
    nearby: Row

    def box(self, boxes: np.ndarray) -> np.ndarray:
        _, top, _, bottom = bounds(boxes[self.nearby])
        return np.array([self.left, top, self.right, bottom])


def _on_the_floor(boxes: np.ndarray, row: Row) -> Row:
    """A row without the upper tiers of its stacks."""
    own = boxes[row]
    middles = (own[:, :2] + own[:, 2:]) / 2
    over = (middles[:, :1] > own[:, 0]) & (middles[:, :1] < own[:, 2]) & (own[:, 3:] < middles[:, 1])
    return [index for index, is_above in zip(row, over.any(1), strict=True) if not is_above]


def _inner_stretches(boxes: np.ndarray, row: Row) -> Iterator[_Stretch]:
    reach = np.maximum.accumulate(boxes[row, 2])
    for after in range(1, len(row)):
        if (right := boxes[row[after:], 0].min()) > reach[after - 1]:
            yield _Stretch(reach[after - 1], right, row[max(0, after - _NEARBY) : after + _NEARBY])


def _end_stretches(boxes: np.ndarray, row: Row, rows: list[Row]) -> Iterator[_Stretch]:
    """From a row's ends to where the other rows of its bay end."""
    left, _, right, _ = bounds(boxes[row])
    others = np.reshape([bounds(boxes[other]) for other in rows if row[0] not in other and len(other) >= 3], (-1, 4))
    if len(row) >= 2 and len(others := others[(others[:, 0] < right) & (others[:, 2] > left)]):
        yield _Stretch(np.median(others[:, 0]), left, row[:_NEARBY])
        yield _Stretch(right, np.median(others[:, 2]), row[-_NEARBY:])


def _has_shelf(look: ShelfLook, box: np.ndarray, nearby: np.ndarray) -> bool:
    floors = np.c_[nearby[:, 0], np.full(len(nearby), box[1]), nearby[:, 2], np.full(len(nearby), box[3])]
    return look.edge_below(box) >= _NO_SHELF * np.median([look.edge_below(one) for one in floors])


def split_at_uprights(boxes: np.ndarray, rows: list[Row], look: ShelfLook) -> list[Row]:
    """The rows, cut where an upright or a door's frame hides the shelf's edge and runs on through another row."""
    cuts = [
        (number, stretch)
        for number, row in enumerate(rows)
        for stretch in _inner_stretches(boxes, _on_the_floor(boxes, row))
        if stretch.right - stretch.left > 0.3 * np.median(np.diff(boxes[stretch.nearby, ::2]))
        and not _has_shelf(look, stretch.box(boxes), boxes[stretch.nearby])
    ]
    parts = []
    for number, row in enumerate(rows):
        places = [
            cut.left
            for own, cut in cuts
            if own == number and any(at != own and one.left < cut.right and cut.left < one.right for at, one in cuts)
        ]
        for left, right in pairwise([-np.inf, *places, np.inf]):
            parts.append([index for index in row if left <= boxes[index, ::2].mean() < right])
    return list(filter(None, parts))


def _runs(flags: np.ndarray) -> np.ndarray:
    """The start and the end of each run of true values."""
    return np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2)


def _up_to_the_shelf_above(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    left, top, right, bottom = box
    above = boxes[(boxes[:, 3] < top) & (boxes[:, 0] < right) & (boxes[:, 2] > left)]
    ceiling = (above[:, 3] + 0.25 * (above[:, 3] - above[:, 1])).max() if len(above) else top
    return np.array([left, np.clip(ceiling, 2 * top - bottom, top), right, bottom])


def _part(box: np.ndarray, start: float, end: float) -> np.ndarray:
    """A band of a box, between two shares of its height from the top."""
    left, top, right, bottom = box
    return np.array([left, top + start * (bottom - top), right, top + end * (bottom - top)])


def _gaps_in(stretch: _Stretch, boxes: np.ndarray, prints: np.ndarray, look: ShelfLook) -> Iterator[Gap]:
    box, nearby = stretch.box(boxes), boxes[stretch.nearby]
    least = _WIDTH * np.median(nearby[:, 2] - nearby[:, 0])
    # The edge of the photo can leave too little of a row to judge.
    top, bottom = look.slope.restored(box[None])[0, 1::2]
    is_sliver = min(top, look.size[1] - bottom) < 0.1 * (bottom - top) and bottom - top < 0.5 * median_size(boxes)
    if stretch.right - stretch.left < least or is_sliver:
        return
    # Among plain products, a plain place may well be one that was missed.
    usual = np.median(prints[stretch.nearby])
    profile = look.print_by_column(_part(box, _LOW, 1)) / usual
    x = np.linspace(stretch.left, stretch.right, len(profile) + 1)
    columns = np.c_[x[:-1], np.full(len(profile), box[1]), x[1:], np.full(len(profile), box[3])]
    free = intersections(columns, boxes).sum(1) < 0.3 * (x[1] - x[0]) * (box[3] - box[1])
    span = max(1, round(least / (x[1] - x[0])))
    # A window of the least width is empty as a whole. Its neighbours' outlines always reach into its sides.
    means = np.convolve(np.where(free, profile, 100), np.ones(span) / span, "valid")
    for start, end in _runs(np.convolve(means < _EMPTY, np.ones(span)) > 0):
        place = np.array([x[start], box[1], x[end], box[3]])
        # The back of a shelf is in shadow. What is lighter or more colourful is a plain product, unless it is bare.
        light = (look.tone(_part(place, 0, 0.5)) / np.median([look.tone(one) for one in nearby], axis=0)).max()
        most = np.interp(light, (_SHADED, _LIT), (_EMPTY, _BARE))
        if (amount := np.median(profile[start:end])) < most and _has_shelf(look, place, nearby):
            confidence = float(1 - 0.5 * amount / most)
            whole = _up_to_the_shelf_above(place, boxes)
            yield Gap(whole if look.print_in(whole) < _EMPTY * usual else place, confidence)


def row_gaps(boxes: np.ndarray, rows: list[Row], look: ShelfLook) -> list[tuple[int, Gap]]:
    """Each gap, with its row's index."""
    prints = np.array([look.print_in(box) for box in boxes])
    gaps: list[tuple[int, Gap]] = []
    for number, row in enumerate(rows):
        floor = _on_the_floor(boxes, row)
        if len(row) < 2:
            continue
        stretches = [*_inner_stretches(boxes, floor), *_end_stretches(boxes, floor, rows)]
        for stretch in sorted(stretches, key=lambda one: one.left):
            for gap in _gaps_in(stretch, boxes, prints, look):
                # The rows on either side of a place can both reach into it.
                if not any(overlaps(gap.box[None], other.box[None], "smaller")[0, 0] > 0.5 for _, other in gaps):
                    gaps.append((number, gap))
    return gaps
