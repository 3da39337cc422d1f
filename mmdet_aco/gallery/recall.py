"""The cheap way to an item's features: recall those of real items that looked just like it.

The encoder described the shop's items during `fit`. A *key* is an item's colour and its texture as the detector saw it,
and costs next to nothing. What is recalled is features and not a name, so the gallery still decides.

Shapes: M remembered items, N boxes, K numbers in a key, D features.
"""

from dataclasses import dataclass

import numpy as np

from ..inference.crops import centre_weights, crop
from ..io.photos import size_of
from ..ops.threads import one_blas_thread
from .embedding import COLOUR_SIDE, colour_features
from .gallery import normalised, whitening_of

_GRID = 7
_NEIGHBOURS = 3
# An item is recalled from this share of the way between the likeness of different products and that of copies.
_CAUTION = 0.25
# A key hardly sees print: a pack with another print in the same colours comes nearly this near.
_LEAST_LIKENESS = 0.9


def keys_of(photo: np.ndarray, patches: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """``(N, K)`` for at least one box, from the photo and the detector's ``(H, W, C)`` features of it."""
    cells = boxes.reshape(-1, 2, 2) * np.divide(size_of(patches), size_of(photo))
    along = ((np.arange(_GRID) + 0.5) / _GRID)[:, None]
    points = (cells[:, :1] * (1 - along) + cells[:, 1:] * along).astype(int).clip(0, np.subtract(size_of(patches), 1))
    sampled = patches[points[:, :, None, 1], points[:, None, :, 0]].astype(np.float32)
    texture = normalised(np.sqrt(np.einsum("nyxc,yx->nc", sampled, centre_weights(_GRID))))
    colour = colour_features(np.stack([crop(photo, box, COLOUR_SIDE) for box in boxes]))
    return np.concatenate([colour, texture], 1).astype(np.float32)


@dataclass(frozen=True)
class Recall:
    """``keys`` are ``(M, K)`` and whitened. ``limit`` is the likeness of keys from which an item is recalled."""

    origin: np.ndarray
    whitening: np.ndarray
    keys: np.ndarray
    features: np.ndarray
    limit: np.ndarray

    @one_blas_thread
    def __call__(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``(N, D)`` features, and for which keys they are recalled. The other rows mean nothing."""
        likeness = normalised((keys - self.origin) @ self.whitening) @ self.keys.T
        nearest = np.argpartition(-likeness, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
        weights = (np.take_along_axis(likeness, nearest, 1) - self.limit).clip(0)
        total = weights.sum(1, keepdims=True)
        return np.einsum("nk,nkd->nd", weights / (total + 1e-9), self.features[nearest]), total[:, 0] > 0


def fit_recall(keys: np.ndarray, features: np.ndarray, labels: np.ndarray) -> Recall | None:
    """``labels`` are those that the encoder is sure of, and -1 for the others. None if they show too few products."""
    sure, products = labels >= 0, np.unique(labels[labels >= 0])
    if len(products) < _NEIGHBOURS or sure.sum() < 2 * len(products):
        return None
    residuals = np.concatenate([keys[labels == label] - keys[labels == label].mean(0) for label in products])
    origin, whitening = keys.mean(0), whitening_of(residuals.T @ residuals / len(residuals))
    whitened = normalised((keys - origin) @ whitening)
    others = np.where(labels[sure] != labels[sure, None], whitened[sure] @ whitened[sure].T, -1).max(1)
    nearest_other = float(np.quantile(others, 0.99))
    limit = max(_LEAST_LIKENESS, nearest_other + _CAUTION * (1 - nearest_other))
    return Recall(origin, whitening, whitened, features, np.array(limit, np.float32))
