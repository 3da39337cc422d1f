"""What an item looks like, as a vector: pretrained features and colour."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..inference.crops import Encoder, centre_weights
from ..io.photos import resize
from ..ops.threads import one_blas_thread

_BATCH = 16
_HUES, _SATURATIONS, _VALUES = 18, 4, 3
COLOUR_SIDE = 40
_COLOUR_WEIGHT = 0.7


def _soft_bins(values: np.ndarray, bins: int, circular: bool = False) -> np.ndarray:
    """Share each value, from 0 to 1, between its two nearest bins."""
    gaps = np.abs(values[..., None] * (bins if circular else bins - 1) - np.arange(bins, dtype=np.float32))
    return np.maximum(0, 1 - (np.minimum(gaps, bins - gaps) if circular else gaps))


@one_blas_thread
def colour_features(crops: np.ndarray) -> np.ndarray:
    """Square-rooted HSV histograms, of each crop's heart and of most of it."""
    small = np.concatenate([resize(one, (COLOUR_SIDE, COLOUR_SIDE)) for one in crops])
    hsv = cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_BGR2HSV).reshape(len(crops), -1, 3)
    hue = _soft_bins(hsv[..., 0] / 360, _HUES, circular=True)
    saturation, value = _soft_bins(hsv[..., 1], _SATURATIONS), _soft_bins(hsv[..., 2], _VALUES)
    tones = (saturation[..., 1:, None] * value[..., None, :]).reshape(*hue.shape[:2], -1)
    parts = []
    for spread in (0.12, 0.28):
        weights = centre_weights(COLOUR_SIDE, spread).reshape(-1, 1)
        # Grey has no hue, so the least saturated bin is split by value alone.
        parts += [((hue * weights).transpose(0, 2, 1) @ tones).reshape(len(crops), -1)]
        parts += [(saturation[..., :1] * value * weights).sum(1)]
    return np.sqrt(np.concatenate(parts, 1) / 2)


def describe(crops: Sequence[np.ndarray], encoder: Encoder | None) -> np.ndarray:
    """A row of features for each of at least one crop."""
    rows = []
    for start in range(0, len(crops), _BATCH):
        batch = np.stack(crops[start : start + _BATCH])
        colour = _COLOUR_WEIGHT * colour_features(batch)
        rows.append(np.concatenate([encoder(batch), colour], 1) if encoder else colour)
    return np.concatenate(rows).astype(np.float32)
