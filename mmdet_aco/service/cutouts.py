"""A product's photo, cut out of a packshot or of the counter, and waiting for a manager to approve it."""

import secrets
from dataclasses import dataclass

import cv2
import numpy as np

from ..io import masks as mask_io
from ..io.errors import InputError
from ..io.exemplars import Box
from ..io.photos import encode_photo, resize, scaled, size_of, with_long_side
from ..synthesis.coarse import main_region
from ..synthesis.cutout import lazy_proposer, product_mask
from ..synthesis.cutout_folder import DOUBTFUL
from ..till.reader import Reader
from .errors import NotFound
from .memory import ShortMemory

# Twice what the gallery looks at, and enough for `fit`'s scenes.
_SIDE = 320
_LEAST_SIDE = 12
# A detector's box may be too tight by this share of each side.
_GRABCUT_SIDE, _BOX_SLACK = 200, 0.1


@dataclass(frozen=True)
class Cutout:
    id: str
    png: bytes
    doubtful: bool


def only_thing(reader: Reader, photo: np.ndarray) -> Box:
    """The box of the one thing on the counter. A new product may be on no line, since it looks like none."""
    basket = reader.read(photo)
    things = [item.box for item in basket.items] or basket.unexplained
    if len(things) != 1:
        raise InputError(f"the till sees {len(things) or 'no'} things on the counter; lay the product there alone")
    return tuple(things[0].tolist())


def _unlike_the_counter(pixels: np.ndarray, boxes: list[Box]) -> list[tuple[np.ndarray, float]]:
    """In SAM's place: GrabCut, which learns the counter's colours around the box. A till's edges are often too soft."""
    small = resize(pixels, with_long_side(size_of(pixels), _GRABCUT_SIDE))
    box = np.array(boxes[0]) * small.shape[1] / pixels.shape[1]
    slack = _BOX_SLACK * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
    left, top, right, bottom = (box + slack).clip(1, np.tile(size_of(small), 2) - 1).astype(int).tolist()
    labels = cv2.grabCut(small, None, (left, top, right - left, bottom - top), None, None, 4, cv2.GC_INIT_WITH_RECT)[0]
    return [(main_region(resize((labels == cv2.GC_PR_FGD) * np.uint8(255), size_of(pixels)) > 127), 1.0)]


class Cutouts:
    """``segmenter`` is SAM 2.1's name or folder, or None to do without it."""

    def __init__(self, segmenter: str | None) -> None:
        self._proposer = lazy_proposer(segmenter)
        self.waiting = ShortMemory[Cutout](seconds=1800, most_bytes=16 << 20)

    def make(self, photo: np.ndarray, box: Box | None = None) -> Cutout:
        """From a BGR or BGRA packshot, or from the product's ``box`` in a photo of the counter."""
        mask, confidence = product_mask(photo, box, lambda: self._proposer() or (_unlike_the_counter if box else None))
        left, top, right, bottom = map(int, mask_io.bounds(mask))
        if min(right - left, bottom - top) < _LEAST_SIDE:
            raise InputError("found no product in the photo; show one whole, on a plain surface")
        window = np.s_[top:bottom, left:right]
        alpha = mask_io.decode(mask)[window] * 255
        # Nothing of the surroundings is stored, not even where it is transparent.
        sprite = np.dstack([np.where(alpha[..., None], photo[window][..., :3], np.uint8(255)), alpha])
        sprite = resize(sprite, scaled(size_of(sprite), min(1, _SIDE / max(size_of(sprite)))))
        cutout = Cutout(secrets.token_hex(16), encode_photo(sprite, ".png"), confidence < DOUBTFUL)
        self.waiting.put(cutout.id, cutout, len(cutout.png))
        return cutout

    def __getitem__(self, id_: str) -> Cutout:
        if (cutout := self.waiting.get(id_)) is None:
            raise NotFound("that cut-out has expired; send the photo again")
        return cutout
