"""What an encoder is given: square crops of items."""

from collections.abc import Callable

import numpy as np

from ..io.photos import resize

CROP = 140
# Takes ``(N, CROP, CROP, 3)`` BGR crops and returns ``(N, D)`` features.
Encoder = Callable[[np.ndarray], np.ndarray]


def crop(photo: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top = (int(np.clip(box[axis], 0, photo.shape[1 - axis] - 1)) for axis in (0, 1))
    return resize(photo[top : max(top + 1, round(box[3])), left : max(left + 1, round(box[2]))], (CROP, CROP))


def centre_weights(side: int, spread: float = 0.28) -> np.ndarray:
    """Weights over a square that favour its middle: a box's corners hold surface and neighbours."""
    along = np.exp(-0.5 * (((np.arange(side) + 0.5) / side - 0.5) / spread) ** 2)
    return (np.outer(along, along) / along.sum() ** 2).astype(np.float32)
