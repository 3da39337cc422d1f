"""Shelf photos are taken from any distance: measure the products, and look again at their size."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..io.photos import size_of
from ..ops.boxes import areas, median_size
from ..structures import ACCEPT, Detections
from .fusion import fused

# Finds items in a photo that is resized by a factor, and gives them in the photo's own pixels.
Look = Callable[[np.ndarray, float], Detections]

# The most pixels in one look, which hold about 1,500 products, and in all the looks at one photo.
_LOOK_PIXELS, _PHOTO_PIXELS = 3.5e6, 5.5e6
_WIDEST = 1.8
_PROBE_SIDE = 384
_MOST_REMEASURINGS = 3
# One photo holds many sizes, so it is also seen in a mirror at these factors on the best scale.
_MIRRORED_ZOOMS = 0.8, 1.2


def _evidence(found: Detections, window: np.ndarray | None = None) -> float:
    """How much of the photo, or of a window, is covered with confidence. Blocks of products, and logos, score less."""
    sure = found.sure
    boxes = sure.boxes if window is None else sure.boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
    return float((sure.scores - ACCEPT) @ areas(boxes)) if len(boxes) >= 3 else 0.0


def _item_size(found: Detections) -> float:
    return median_size(found.sure.boxes)


def _was_too_far(found: Detections, closer: Detections, window: np.ndarray) -> bool:
    """Whether a look at twice the scale, into a window, shows that ``found`` holds blocks of products."""
    before, after = _evidence(found, window), _evidence(closer)
    # A product that is shown too large breaks into halves. A block breaks into smaller pieces.
    return after > 1.1 * before or (after > 0.5 * before and _item_size(closer) < 0.47 * _item_size(found))


def _window(found: Detections, size: tuple[int, int], side: float) -> np.ndarray:
    """A square within the photo, around the item that is nearest the middle of them all, or around its own middle."""
    centres = found.sure.boxes.reshape(-1, 2, 2).mean(1) if _evidence(found) else np.divide([size], 2)
    centre = centres[np.abs(centres - np.median(centres, axis=0)).sum(1).argmin()]
    corner = np.minimum(centre - side / 2, np.subtract(size, side)).clip(0)
    return np.r_[corner, np.minimum(corner + side, size)].astype(int)


class _Looks:
    """The looks at one photo, and the pixels that are left for more."""

    def __init__(self, look: Look, photo: np.ndarray) -> None:
        self._look, self._photo, self._pixels_left = look, photo, _PHOTO_PIXELS
        self.size, self.area = size_of(photo), photo.shape[0] * photo.shape[1]

    def largest_scale(self) -> float:
        return float(np.sqrt(np.clip(self._pixels_left, 0, _LOOK_PIXELS) / self.area))

    def whole(self, scale: float) -> Detections:
        self._pixels_left -= self.area * scale**2
        return self._look(self._photo, scale)

    def mirrored(self, scale: float) -> Detections:
        self._pixels_left -= self.area * scale**2
        found = self._look(cv2.flip(self._photo, 1), scale)
        return replace(found, boxes=found.boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (self.size[0], 0) * 2)

    def into(self, window: np.ndarray, scale: float) -> Detections:
        left, top, right, bottom = window
        self._pixels_left -= (right - left) * (bottom - top) * scale**2
        found = self._look(self._photo[top:bottom, left:right], scale)
        return replace(found, boxes=found.boxes + np.tile((left, top), 2))


def _search(looks: _Looks, long_side: int, item_range: Sequence[float]) -> tuple[Detections, float]:
    """The items in the whole photo, and a scale that brings their median size into the range, or as near as it may."""
    size = looks.size
    # A panorama shows more shelves, and not larger products.
    scale = min(long_side / min(max(size), _WIDEST * min(size)), looks.largest_scale())
    largest = min(looks.largest_scale(), max(2, scale))
    found = looks.whole(scale)
    sample, closer = found, 2 * scale
    if not _evidence(found) and _evidence(farther := looks.whole(scale / 2)):
        sample, found, scale = farther, farther, scale / 2
    # Closer looks are tried on a window. Where products are too small, none is found, or blocks of them pass for some.
    while not _evidence(sample) and closer <= largest:
        if _evidence(other := looks.into(_window(sample, size, 2 * _PROBE_SIDE / closer), closer)):
            sample = other
        closer *= 2
    while _evidence(sample) and closer <= min(1, largest):
        window = _window(sample, size, _PROBE_SIDE / closer)
        if not _was_too_far(sample, other := looks.into(window, closer), window):
            break
        sample, closer = other, 2 * closer
    for _ in range(_MOST_REMEASURINGS):
        if not len(sample.sure.boxes):
            break
        item = _item_size(sample)
        wanted = min(float(np.sqrt(np.prod(item_range))) / item, largest)
        if item_range[0] <= item * scale <= item_range[1] or wanted == scale:
            break
        if wanted > looks.largest_scale() <= scale:
            break
        scale = min(wanted, looks.largest_scale())
        sample = found = looks.whole(scale)
    return found, scale


def at_best_scale(look: Look, photo: np.ndarray, long_side: int, item_range: Sequence[float]) -> Detections:
    """The items, from looks around the scale at which their median size is in ``item_range``.

    The search starts at ``long_side``. Its cost is bounded, whatever the photo and whatever the model sees in it.
    """
    looks = _Looks(look, photo)
    found, scale = _search(looks, long_side, item_range)
    views = [found]
    for zoom in _MIRRORED_ZOOMS:
        if zoom * scale <= looks.largest_scale():
            views.append(looks.mirrored(zoom * scale))
    return fused(views)
