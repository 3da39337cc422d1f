"""Kernel ridge regression from items' looks to products. A score near 1 means that product, and near 0 any other.

Shapes: N items, P photos, K products.
"""

import numpy as np
from scipy.linalg import inv, solve

_SHARPNESS = 3.0
# Items whose log sizes are this far apart share less of their evidence, and at least half.
_SIZE_SPREAD = 0.15
_BASKET_RIDGE, _ITEM_RIDGE = 0.05, 0.3


def kernel(unit_features: np.ndarray, log_sizes: np.ndarray) -> np.ndarray:
    """``(N, N)``, from features of length 1."""
    features, sizes = unit_features.astype(np.float32), (log_sizes / _SIZE_SPREAD).astype(np.float32)
    alike = np.exp(np.float32(_SHARPNESS) * (features @ features.T - 1))
    alike *= (1 + np.exp(-((sizes[:, None] - sizes) ** 2) / 2)) / 2
    return alike


def scores_from_baskets(alike: np.ndarray, photo: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """``(N, K)`` scores whose weighted sum over each photo's items is near its ``(P, K)`` counts.

    It needs no item's name, and has one best answer. Whatever is in view no matter what was sold scores 0.
    """
    members = ((photo == np.arange(len(counts))[:, None]) * weights).astype(np.float32)
    to_baskets = alike @ members.T
    between = (members @ to_baskets).astype(float)
    between[np.diag_indices_from(between)] += _BASKET_RIDGE * max(1.0, between.diagonal().mean())
    return to_baskets @ solve(between, counts, assume_a="sym")


class LeaveOnePhotoOut:
    """Scores each item by the names of the items in all other photos, so that no name vouches for itself."""

    def __init__(self, alike: np.ndarray, photo: np.ndarray) -> None:
        self.inverse = inv(alike + np.float32(_ITEM_RIDGE) * np.eye(len(alike), dtype=np.float32), overwrite_a=True)
        self.photos = [np.flatnonzero(photo == one) for one in np.unique(photo)]

    def __call__(self, labels: np.ndarray, products: int) -> np.ndarray:
        """``(N, K)``. An item whose label is -1 is an example of no product."""
        scores = (labels[:, None] == np.arange(products)).astype(np.float32)
        coefficients = self.inverse @ scores
        for rows in self.photos:
            scores[rows] -= np.linalg.solve(self.inverse[np.ix_(rows, rows)], coefficients[rows])
        return scores
