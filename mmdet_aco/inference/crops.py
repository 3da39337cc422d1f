"""What an encoder is given: square crops of items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..io.photos import resize

# The side of a crop for DINOv2, and for colour alone.
CROP = 140


@dataclass(frozen=True)
class Encoder:
    """Takes ``(N, side, side, 3)`` BGR crops and returns ``(N, D)`` features. ``id`` is a digest of its weights."""

    encode: Callable[[np.ndarray], np.ndarray]
    side: int
    id: str

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        return self.encode(crops)


def crop_side(encoder: Encoder | None) -> int:
    return encoder.side if encoder else CROP


def stored_side(shape: dict[str, Any]) -> int:
    """The same for an encoder's shape, as a model card has it."""
    return shape.get("image_size", CROP)


def crop(photo: np.ndarray, box: np.ndarray, side: int = CROP) -> np.ndarray:
    left, top = (int(np.clip(box[axis], 0, photo.shape[1 - axis] - 1)) for axis in (0, 1))
    return resize(photo[top : max(top + 1, round(box[3])), left : max(left + 1, round(box[2]))], (side, side))


def centre_weights(side: int, spread: float = 0.28) -> np.ndarray:
    """Weights over a square that favour its middle: a box's corners hold surface and neighbours."""
    along = np.exp(-0.5 * (((np.arange(side) + 0.5) / side - 0.5) / spread) ** 2)
    return (np.outer(along, along) / along.sum() ** 2).astype(np.float32)
