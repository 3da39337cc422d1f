"""Photos that arrive as bytes. None is ever written to a file."""

from dataclasses import dataclass

import numpy as np

from ..inference.batches import working_size
from ..io.model_folder import ModelCard
from ..io.photos import decode_photo, photo_size, scaled
from .errors import TooLarge

MAX_BYTES = 25 << 20
MAX_PIXELS = 64_000_000
_NAME = "the upload"
_PACKSHOT_SIDE = 1600


@dataclass(frozen=True)
class Upload:
    """A photo's file, and its upright width and height."""

    data: bytes
    size: tuple[int, int]

    @classmethod
    def checked(cls, data: bytes) -> "Upload":
        """Only the header is read, so what is no photo is refused quickly."""
        width, height = photo_size(_NAME, data)
        if width * height > MAX_PIXELS:
            raise TooLarge(f"{_NAME}: is {width}x{height}, more than the limit of {MAX_PIXELS:,} pixels")
        return cls(data, (width, height))

    def for_model(self, card: ModelCard) -> np.ndarray:
        """The pixels that `checkout` would read."""
        return decode_photo(_NAME, self.data, working_size(card, self.size))

    def as_packshot(self) -> np.ndarray:
        """With its transparency, if it has any."""
        return decode_photo(_NAME, self.data, scaled(self.size, min(1, _PACKSHOT_SIDE / max(self.size))), alpha=True)
