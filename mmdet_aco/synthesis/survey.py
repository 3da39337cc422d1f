"""What unlabelled checkout photos show before any training: the surface, and how large items are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..io.photos import photo_size, with_long_side
from .backgrounds import foreground, recover_surface, sample_photos

_SIDE = 320


@dataclass(frozen=True)
class Survey:
    """``size`` is the usual photo's, and ``item`` the root of a usual item's area over its long side.

    ``crowd`` is how many such items it takes to cover as much of the counter as a full basket does.
    """

    size: tuple[int, int]
    surface: np.ndarray
    item: float
    crowd: float


def _item_sizes(mask: np.ndarray) -> list[tuple[float, float]]:
    """The size of each blob, and how much it looks like one whole item."""
    sizes = []
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if (area := cv2.contourArea(outline)) >= (_SIDE / 40) ** 2:
            left, top, width, height = cv2.boundingRect(outline)
            inside = min(left, top, mask.shape[1] - left - width, mask.shape[0] - top - height) > 0
            solidity = area / cv2.contourArea(cv2.convexHull(outline))
            # Items that touch make a blob with bays, and clutter around the counter runs off the frame.
            sizes.append((area**0.5, area**0.5 * solidity**12 * (1 if inside else 0.05)))
    return sizes


def survey(paths: Sequence[Path]) -> Survey:
    size = Counter(photo_size(path) for path in paths[:: 1 + len(paths) // 64]).most_common(1)[0][0]
    photos = sample_photos(paths, with_long_side(size, _SIDE))
    surface = recover_surface(photos)
    masks = [foreground(photo, surface) for photo in photos]
    sizes, weights = np.array(sorted(blob for mask in masks for blob in _item_sizes(mask)) or [(_SIDE / 5, 1)]).T
    item = float(sizes[np.searchsorted(weights.cumsum(), weights.sum() / 2)])
    return Survey(size, surface, item / _SIDE, float(np.quantile([mask.sum() for mask in masks], 0.95)) / item**2)
