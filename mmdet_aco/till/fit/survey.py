"""What unlabelled checkout photos show before any training: the surface, and how large items are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ...io.photos import evenly, photo_size, with_long_side
from ...synthesis.backgrounds import foreground, recover_surface, sample_photos

_SIDE = 320


@dataclass(frozen=True)
class Survey:
    """Lengths are in photo lengths: fractions of the long side of ``size``, the usual photo's.

    Attributes:
        item: The root of a usual item's area.
        crowd: How many such items it takes to cover as much of the counter as a full basket does.
        lone_items: For some photos, the boxes of blobs that look like one whole item.
    """

    size: tuple[int, int]
    surface: np.ndarray
    item: float
    crowd: float
    lone_items: dict[Path, np.ndarray]


def _blobs(mask: np.ndarray) -> np.ndarray:
    """A row for each blob: its box, the root of its area, and from 0 to 1 how much it looks like one whole item."""
    blobs = []
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if (area := cv2.contourArea(outline)) >= (_SIDE / 40) ** 2:
            left, top, width, height = cv2.boundingRect(outline)
            inside = min(left, top, mask.shape[1] - left - width, mask.shape[0] - top - height) > 0
            solidity = area / cv2.contourArea(cv2.convexHull(outline))
            # Items that touch make a blob with bays, and clutter around the counter runs off the frame.
            blobs.append((left, top, left + width, top + height, area**0.5, solidity**12 * (1 if inside else 0.05)))
    return np.reshape(blobs, (-1, 6))


def survey(paths: Sequence[Path]) -> Survey:
    paths = evenly(paths, 64)
    size = Counter(map(photo_size, paths)).most_common(1)[0][0]
    photos = sample_photos(paths, with_long_side(size, _SIDE))
    surface = recover_surface(photos)
    masks = [foreground(photo, surface) for photo in photos]
    blobs = dict(zip(paths, map(_blobs, masks), strict=True))
    sizes, merit = np.array(sorted(np.concatenate(list(blobs.values()))[:, 4:].tolist()) or [(_SIDE / 5, 1)]).T
    weights = (sizes * merit).cumsum()
    item = float(sizes[np.searchsorted(weights, weights[-1] / 2)])
    crowd = float(np.quantile([mask.sum() for mask in masks], 0.95)) / item**2
    lone = {path: rows[(rows[:, 5] > 0.2) & (rows[:, 4] > item / 3), :4] / _SIDE for path, rows in blobs.items()}
    usable = {path: boxes for path, boxes in lone.items() if len(boxes) and photo_size(path) == size}
    return Survey(size, surface, item / _SIDE, crowd, usable)
