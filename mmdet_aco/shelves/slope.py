"""Shelves that are seen at an angle slope, and converge on one point."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..ops.nms import best_overlaps

_LEAST_PAIRS = 4


def _centres_x(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 0] + boxes[:, 2]) / 2


def _neighbours(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of boxes that stand side by side and are about as tall, so that they probably share a shelf."""
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    overlap, right = best_overlaps(boxes + np.outer(widths, (1, 0, 1, 0)), boxes)
    alike = (overlap > 0.3) & (abs(np.log(heights / heights[right])) < 0.2)
    return boxes[alike], boxes[right[alike]]


@dataclass(frozen=True)
class Slope:
    """The shelf that has the height ``level`` at ``x = middle`` has the slope ``tilt + spread * level``."""

    middle: float = 0.0
    tilt: float = 0.0
    spread: float = 0.0

    @classmethod
    def of(cls, boxes: np.ndarray) -> "Slope":
        """A robust fit to the slopes from products to their neighbours."""
        left, right = _neighbours(boxes)
        if len(left) < _LEAST_PAIRS:
            return cls()
        middle, height = float(_centres_x(boxes).mean()), np.ptp(boxes[:, 1::2])
        slopes = (right[:, 1::2] - left[:, 1::2]).mean(1) / (_centres_x(right) - _centres_x(left))
        fit = cls(middle, float(np.median(slopes)))
        for _ in range(8):
            levels = fit.level(_centres_x(left), left[:, 3])
            weights = 1 / (1 + ((slopes - fit.tilt - fit.spread * levels) / 0.1) ** 2)
            mean_level, mean_slope = (np.average(values, weights=weights) for values in (levels, slopes))
            offsets = levels - mean_level
            # One row says nothing about convergence, which the last term then holds at none.
            spread = (weights * offsets) @ slopes / (weights @ offsets**2 + (0.5 * height) ** 2)
            # The point on which shelves converge is beyond the products.
            spread = np.clip(spread, *np.array([-0.8, 0.8]) / abs(boxes[:, ::2] - middle).max())
            fit = cls(middle, float(mean_slope - spread * mean_level), float(spread))
        return fit

    def level(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (y - self.tilt * (x - self.middle)) / (1 + self.spread * (x - self.middle))

    def y(self, x: np.ndarray, level: np.ndarray) -> np.ndarray:
        return level + (self.tilt + self.spread * level) * (x - self.middle)

    def levelled(self, boxes: np.ndarray) -> np.ndarray:
        """The boxes as they would be if every shelf were level."""
        top, bottom = self.level(_centres_x(boxes), boxes[:, 1::2].T)
        return np.c_[boxes[:, 0], top, boxes[:, 2], bottom]

    def restored(self, boxes: np.ndarray) -> np.ndarray:
        top, bottom = self.y(_centres_x(boxes), boxes[:, 1::2].T)
        return np.c_[boxes[:, 0], top, boxes[:, 2], bottom]

    def patch(self, image: np.ndarray, scale: float, box: np.ndarray) -> np.ndarray:
        """What a levelled box holds of an image that is ``scale`` times the photo's size."""
        width, height = np.maximum(2, (box[2:] - box[:2]) * scale).astype(int)
        x, level = np.meshgrid(np.linspace(box[0], box[2], width), np.linspace(box[1], box[3], height))
        where = np.dstack([x, self.y(x, level)]).astype(np.float32) * np.float32(scale) - 0.5
        return cv2.remap(image, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
