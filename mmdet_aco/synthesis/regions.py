"""The things in a photo, found with no training: by SAM, and by their difference from a fixed surface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import maximum_filter

from ..io import masks as mask_io
from ..io.photos import resize, size_of, with_long_side
from ..ops.nms import nms_indices
from .backgrounds import foreground

# Takes a BGR photo, and returns masks of its size, each with a quality from 0 to 1.
SegmentEverything = Callable[[np.ndarray], list[tuple[np.ndarray, float]]]

# Shares of the frame: an item may fill a third of it, and one under a fortieth of its side cannot be named.
_SMALLEST, _LARGEST = 1 / 40**2, 0.4
_MIN_SOLIDITY = 0.7
_SAME_BOX = 0.8
_MOST = 32
_BLOB_SIDE = 128


@dataclass(frozen=True)
class Regions:
    """Things in one photo, which may overlap. Masks and boxes are in the pixels of ``size``."""

    size: tuple[int, int]
    masks: list[mask_io.Rle]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Regions":
        return cls(tuple(fields["size"]), fields["masks"])

    @property
    def boxes(self) -> np.ndarray:
        return np.array([mask_io.bounds(mask) for mask in self.masks], float).reshape(-1, 4)

    @property
    def sides(self) -> np.ndarray:
        """The root of each one's area, in photo lengths."""
        return np.sqrt([mask_io.area(mask) for mask in self.masks]) / max(self.size)

    def __getitem__(self, rows: Sequence[int] | np.ndarray) -> "Regions":
        return Regions(self.size, [self.masks[row] for row in rows])

    def inside_the_frame(self) -> "Regions":
        boxes = self.boxes
        return self[np.flatnonzero((np.c_[boxes[:, :2], self.size - boxes[:, 2:]] > 2).all(1))]

    def union(self) -> np.ndarray:
        covered = np.zeros(self.size[::-1], np.uint8)
        for mask in self.masks:
            covered |= mask_io.decode(mask)
        return covered


def blob_centres(photo: np.ndarray, most: int) -> np.ndarray:
    """``(N, 2)`` places, as shares of the width and height, that differ most in colour from what is around them.

    As prompts, they find more items than a grid of three times as many, which mostly falls on the counter.
    """
    small = resize(photo, with_long_side(size_of(photo), _BLOB_SIDE))
    # Lightness counts for less, since shadows change it too.
    lab = cv2.cvtColor(small, cv2.COLOR_BGR2LAB) * np.array([0.6, 1, 1], np.float32)
    sigmas = 2 * 1.4 ** np.arange(8)
    blurred = np.stack([cv2.GaussianBlur(lab, (0, 0), sigma) for sigma in sigmas])
    contrast = np.linalg.norm(np.diff(blurred, axis=0), axis=3)
    level, y, x = np.nonzero((contrast == maximum_filter(contrast, (1, 5, 5))) & (contrast > 0.1))
    centres, radii = np.c_[x, y] + 0.5, 1.9 * sigmas[level, None]
    strength = contrast[level, y, x] * sigmas[level] ** 0.25
    distinct = nms_indices(np.c_[centres - radii, centres + radii], strength, 0.3, "union")
    return centres[distinct[:most]] / size_of(small)


def _solidity(mask: np.ndarray) -> float:
    return cv2.countNonZero(mask) / max(1.0, cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask))))


def _could_be_an_item(mask: np.ndarray) -> bool:
    """Floors, walls and the corners of the frame reach two of its sides, or are ragged."""
    sides_reached = sum(bool(side.any()) for side in (mask[:2], mask[-2:], mask[:, :2], mask[:, -2:]))
    return _SMALLEST < mask.mean() < _LARGEST and sides_reached < 2 and _solidity(mask) > _MIN_SOLIDITY


def _blobs(photo: np.ndarray, surface: np.ndarray) -> list[tuple[np.ndarray, float]]:
    changed = foreground(photo, resize(surface, size_of(photo)))
    blobs = []
    for outline in cv2.findContours(changed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if cv2.contourArea(outline) > _SMALLEST * changed.size:
            mask = cv2.drawContours(np.zeros_like(changed), [outline], 0, 1, cv2.FILLED)
            # Items that touch make a blob with bays. A blob takes in shadows, so SAM's mask is preferred.
            blobs.append((mask, 0.8 * min(1, _solidity(mask))))
    return blobs


def find_regions(photo: np.ndarray, surface: np.ndarray | None, segment: SegmentEverything | None) -> Regions:
    """The compact things in a photo, best first. ``surface`` is the empty counter, if the camera is fixed."""
    proposed = segment(photo) if segment else []
    if surface is not None:
        proposed += _blobs(photo, surface)
    proposed = [(mask, quality) for mask, quality in proposed if _could_be_an_item(mask)]
    regions = Regions(size_of(photo), [mask_io.encode(mask) for mask, _ in proposed])
    # Labels and logos are clean masks too, so size counts as well.
    merit = np.array([quality for _, quality in proposed]) * regions.sides**0.1
    return regions[nms_indices(regions.boxes, merit, _SAME_BOX, "union")[:_MOST]]


def erased(photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The photo with the masked things, and a rim around them, painted out from their surroundings."""
    small = resize(photo, (max(1, photo.shape[1] // 3), max(1, photo.shape[0] // 3)))
    holes = cv2.dilate((resize(mask * np.uint8(255), size_of(small)) > 0).astype(np.uint8), np.ones((5, 5), np.uint8))
    filled = resize(cv2.inpaint(small, holes, 3, cv2.INPAINT_TELEA), size_of(photo))
    weight = resize(holes.astype(np.float32), size_of(photo))
    return cv2.blendLinear(filled, photo, weight, 1 - weight)
