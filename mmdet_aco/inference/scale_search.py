"""Shelf photos are taken from any distance: measure the products, and look again at their size."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..io.photos import size_of
from ..ops.boxes import areas
from ..structures import ACCEPT, Detections

# Finds items in a photo that is resized by a factor, and gives them in the photo's own pixels.
Look = Callable[[np.ndarray, float], Detections]

_MAX_WORKING_SIDE = 8192
_WIDEST = 1.8
_PROBE_SIDE = 384
_MOST_REMEASURINGS = 4


def _evidence(found: Detections, window: np.ndarray | None = None) -> float:
    """How much of the photo, or of a window, is covered with confidence. Blocks of products, and logos, score less."""
    sure = found.sure
    boxes = sure.boxes if window is None else sure.boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
    return float((sure.scores - ACCEPT) @ areas(boxes)) if len(boxes) >= 3 else 0.0


def _item_size(found: Detections) -> float:
    return float(np.sqrt(np.median(areas(found.sure.boxes))))


def _was_too_far(found: Detections, closer: Detections, window: np.ndarray) -> bool:
    """Whether a look at twice the scale, into a window, shows that ``found`` holds blocks of products."""
    before, after = _evidence(found, window), _evidence(closer)
    # A product that is shown too large breaks into halves. A block breaks into smaller pieces.
    return after > 1.1 * before or (after > 0.5 * before and _item_size(closer) < 0.47 * _item_size(found))


def _window(found: Detections, size: tuple[int, int], side: float) -> np.ndarray:
    """A square within the photo, around the item that is nearest the middle of them all."""
    centres = found.sure.boxes.reshape(-1, 2, 2).mean(1)
    centre = centres[np.abs(centres - np.median(centres, axis=0)).sum(1).argmin()]
    corner = np.minimum(centre - side / 2, np.subtract(size, side)).clip(0)
    return np.r_[corner, np.minimum(corner + side, size)].astype(int)


def _look_into(look: Look, photo: np.ndarray, window: np.ndarray, scale: float) -> Detections:
    left, top, right, bottom = window
    found = look(photo[top:bottom, left:right], scale)
    return replace(found, boxes=found.boxes + np.tile((left, top), 2))


def at_best_scale(look: Look, photo: np.ndarray, long_side: int, item_range: Sequence[float]) -> Detections:
    """The items at a scale that brings their median size into ``item_range``. The search starts at ``long_side``."""
    size = size_of(photo)
    # A panorama shows more shelves, and not larger products.
    scale = min(long_side / min(max(size), _WIDEST * min(size)), _MAX_WORKING_SIDE / max(size))
    largest = min(_MAX_WORKING_SIDE / max(size), max(2, scale))
    found, closer, partial = look(photo, scale), 2 * scale, False
    if not _evidence(found) and _evidence(farther := look(photo, scale / 2)):
        found, scale = farther, scale / 2
    while not _evidence(found) and closer <= largest:
        if _evidence(other := look(photo, closer)):
            found, scale = other, closer
        closer *= 2
    # Where products are too small, blocks of them pass for products, so spare pixels are tried on a sample.
    while _evidence(found) and closer <= min(1, largest):
        window = _window(found, size, _PROBE_SIDE / closer)
        if not _was_too_far(found, other := _look_into(look, photo, window, closer), window):
            break
        found, scale, closer, partial = other, closer, 2 * closer, True
    for _ in range(_MOST_REMEASURINGS):
        if not len(found.sure.boxes):
            break
        item = _item_size(found)
        wanted = min(float(np.sqrt(np.prod(item_range))) / item, largest)
        if not partial and (item_range[0] <= item * scale <= item_range[1] or wanted == scale):
            break
        found, scale, partial = look(photo, wanted), wanted, False
    return found
