"""How good a photo is, and how much it differs from another."""

import cv2
import numpy as np

from ..io.photos import resize, size_of, with_long_side

_SIDE = 384
_THUMBNAIL = 64


def _grey(photo: np.ndarray, long_side: int) -> np.ndarray:
    # Striding first spares the area filter most of a large frame.
    step = max(1, min(max(photo.shape[:2]) // (2 * long_side), *photo.shape[:2]))
    sparse = cv2.resize(photo, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_NEAREST) if step > 1 else photo
    small = resize(sparse, with_long_side(size_of(photo), long_side))
    return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)


def sharpness(photo: np.ndarray) -> float:
    """How much steeper the strongest edges are than in a blurred copy, whatever the contrast or the resolution."""
    grey = _grey(photo, _SIDE)

    def steepest(sigma: float) -> float:
        smooth = cv2.GaussianBlur(grey, (0, 0), sigma)
        slopes = cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))
        return float(np.quantile(slopes[::2, ::2], 0.995))

    # With these terms, a bare counter with no edge at all counts as sharp.
    return (steepest(0.7) + 8) / (steepest(4) + 2) - 1


def brightness(photo: np.ndarray) -> float:
    return float(np.quantile(_grey(photo, _THUMBNAIL), 0.8))


def thumbnail(photo: np.ndarray) -> np.ndarray:
    """A few thousand pixels, in log units, for ``changed``."""
    sparse = cv2.resize(photo, with_long_side(size_of(photo), 4 * _THUMBNAIL), interpolation=cv2.INTER_NEAREST)
    return np.log(resize(sparse, with_long_side(size_of(photo), _THUMBNAIL)) + np.float32(20))


def changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where two thumbnails differ by more than a flicker of the whole picture."""
    difference = after - before
    return np.abs(difference - np.median(difference[::2, ::2])).max(2) > 0.15


def contrast(photo: np.ndarray) -> float:
    return float(_grey(photo, _THUMBNAIL).std())


def clipped(photo: np.ndarray) -> float:
    """The share of the photo that is burnt out to white."""
    return float((_grey(photo, _THUMBNAIL) >= 250).mean())


def blacked_out(photo: np.ndarray) -> float:
    """The share of the photo that is black, as where a camera's frame arrived in part."""
    return float((_grey(photo, _THUMBNAIL) <= 4).mean())
