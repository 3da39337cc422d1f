"""Many photos through a detector: decoded ahead on threads, and given to the network several at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from ..io.errors import InputError
from ..io.files import PathLike
from ..io.model_folder import ModelCard
from ..io.photos import photo_size, read_photo, size_of
from ..structures import Detections
from .detector import Detector

# The gallery looks at an item about three times as closely as the detector, and sharpness needs detail too.
_NAMING_ZOOM, _LEAST_SIDE = 3, 768
_BATCH, _BATCH_PIXELS = 8, 2**20


@dataclass(frozen=True)
class DetectedPhoto:
    """A photo with as many pixels as the model can use, the upright size of its file, and what was found in it."""

    photo: np.ndarray
    size: tuple[int, int]
    detections: Detections

    def factors(self, size: tuple[int, int] | None = None) -> np.ndarray:
        """From boxes in ``photo`` to those in the file, or in a copy of it at ``size``."""
        return np.tile(np.divide(size or self.size, size_of(self.photo)), 2)


def working_size(card: ModelCard, size: tuple[int, int]) -> tuple[int, int]:
    """The size to which a photo is decoded: with as many pixels as the model can use."""
    enough = max(_LEAST_SIDE, card.long_side * (_NAMING_ZOOM if card.has_gallery else 1))
    # These are the reductions at which a JPEG decodes fastest. Shelves may need every pixel.
    step = next((step for step in (8, 4, 2) if max(size) >= step * enough and not card.item_range), 1)
    return max(1, size[0] // step), max(1, size[1] // step)


def detect_photos(
    detector: Detector, paths: Sequence[PathLike], part: Callable[[np.ndarray, str], np.ndarray] | None = None
) -> Iterator[DetectedPhoto | InputError]:
    """One for each photo in turn, or the reason why it cannot be read.

    Args:
        part: Given a photo at its full size and its path, returns the pixels that take its place.
    """
    card = detector.card
    # Photos that are decoded at their full size are held one at a time.
    batch = 1 if part or card.item_range else int(np.clip(_BATCH_PIXELS // card.long_side**2, 1, _BATCH))

    def load(path: PathLike) -> tuple[np.ndarray, tuple[int, int]] | InputError:
        try:
            if part:
                photo = part(read_photo(path), str(path))
                return photo, size_of(photo)
            size = photo_size(path)
            return read_photo(path, working_size(card, size)), size
        except InputError as error:
            return error

    with ThreadPoolExecutor(min(4, cv2.getNumberOfCPUs())) as pool:
        ahead = pool.map(load, paths[:batch])
        for end in range(batch, len(paths) + batch, batch):
            loaded, ahead = list(ahead), pool.map(load, paths[end : end + batch])
            found = iter(detector.in_each([one[0] for one in loaded if isinstance(one, tuple)]))
            yield from (DetectedPhoto(*one, next(found)) if isinstance(one, tuple) else one for one in loaded)
