"""Photos that arrive as bytes. None is ever written to a file."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..inference.batches import working_size
from ..io.model_folder import ModelCard
from ..io.photos import decode_photo, photo_size, pixel_count, scaled
from .errors import TooLarge

MAX_BYTES = 25 << 20
MAX_PIXELS = 64_000_000
_NAME = "the upload"
_PACKSHOT_SIDE = 1600


@dataclass(frozen=True)
class Upload:
    """A photo's file."""

    data: bytes

    @classmethod
    def checked(cls, data: bytes) -> "Upload":
        """Only the header is read, so what is no photo is refused quickly."""
        if (pixels := pixel_count(_NAME, data)) > MAX_PIXELS:
            raise TooLarge(f"{_NAME}: has {pixels:,} pixels, more than the limit of {MAX_PIXELS:,}")
        return cls(data)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        return photo_size(_NAME, self.data)

    def for_model(self, card: ModelCard) -> np.ndarray:
        """The pixels that `checkout` would read."""
        return decode_photo(_NAME, self.data, working_size(card, self.size))

    def as_packshot(self) -> np.ndarray:
        """With its transparency, if it has any."""
        return decode_photo(_NAME, self.data, scaled(self.size, min(1, _PACKSHOT_SIDE / max(self.size))), alpha=True)
