"""What tells products from the shelf without a model: their print, and the shelf's front edge."""

import cv2
import numpy as np

from ..io.photos import resize, scaled, size_of
from ..ops.boxes import median_size
from .slope import Slope

# With products this many pixels across, wires and peg holes are gone and print is not.
_ITEM = 40
_MOST_PIXELS = 4e6
# Print is more colourful than fittings are.
_LAB_WEIGHTS = np.array([1, 2, 2], np.float32)


class ShelfLook:
    """Measures of a photo within levelled boxes. ``boxes``, in the photo, are those of at least one product."""

    def __init__(self, photo: np.ndarray, boxes: np.ndarray, slope: Slope) -> None:
        self.size, self.slope = size_of(photo), slope
        self.scale = min(_ITEM / median_size(boxes), float(np.sqrt(_MOST_PIXELS / np.prod(self.size))))
        small = cv2.medianBlur(resize(photo, scaled(self.size, self.scale)), 3)
        self._lab = cv2.cvtColor(small, cv2.COLOR_BGR2Lab) * _LAB_WEIGHTS
        across, down = (
            cv2.blur(np.linalg.norm(cv2.Sobel(self._lab, -1, *axis), axis=2), (7, 7)) for axis in ((1, 0), (0, 1))
        )
        # Print changes in both directions. Boards, rails and uprights change in one.
        self._print = np.minimum(across, down) + 1

    def print_by_column(self, box: np.ndarray) -> np.ndarray:
        """The amount of print from left to right. The box's top and bottom are left out, where its outline is."""
        margin = 0.15 * (box[3] - box[1])
        return self.slope.patch(self._print, self.scale, box + np.array([0, margin, 0, -margin])).mean(0)

    def print_in(self, box: np.ndarray) -> float:
        margin = 0.15 * (box[2] - box[0])
        return float(self.print_by_column(box + np.array([margin, 0, -margin, 0])).mean())

    def print_covered(self, boxes: np.ndarray, least: float) -> float:
        """Of the places that have at least this much print, the share that lies in these boxes of the photo."""
        covered = np.zeros(self._print.shape, bool)
        for left, top, right, bottom in (boxes * self.scale).round().astype(int).clip(0):
            covered[top:bottom, left:right] = True
        return float(covered[self._print >= min(least, self._print.max())].mean())

    def tone(self, box: np.ndarray) -> np.ndarray:
        """The median lightness and chroma, each raised a little, so that their ratios hold for black and for grey."""
        lab = self.slope.patch(self._lab, self.scale, box).reshape(-1, 3) / _LAB_WEIGHTS
        return np.median([lab[:, 0], np.hypot(*(lab[:, 1:] - 128).T)], axis=1) + 10

    def edge_below(self, box: np.ndarray) -> float:
        """The strength of the clearest level line just below the box, which a shelf's front edge gives."""
        (left, top, right, bottom), margin = box, 0.2 * (box[2] - box[0])
        band = np.array([left + margin, bottom, right - margin, bottom + 0.5 * (bottom - top)])
        rows = self.slope.patch(self._lab, self.scale, band).mean(1)
        return float(np.linalg.norm(rows[3:] - rows[:-3], axis=1).max(initial=0))
