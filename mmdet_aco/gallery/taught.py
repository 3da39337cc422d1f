"""Exemplars from real items whose names are known, such as those that were matched to a sale."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from ..ops.threads import one_blas_thread
from .calibration import CORRECTION_DISCOUNT
from .gallery import Crops, Gallery
from .views import ANGLES, Views

# Items of one product that are on average this alike show one side of it.
_SAME_SIDE = 0.5
_MOST_SIDES = 10
# Real variation within products counts this many times as much as the catalogue's views, once there is enough of it.
_REAL_WEIGHT, _ENOUGH = 2.0, 200


def sides_shown(whitened: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The items' rows, in groups of one product and one look."""
    groups = []
    for rows in (np.flatnonzero(labels == label) for label in np.unique(labels)):
        sides = np.ones(1)
        if len(rows) > 1:
            tree = linkage(whitened[rows], "average", "cosine")
            sides = fcluster(tree, 1 - _SAME_SIDE, "distance")
            sides = sides if sides.max() <= _MOST_SIDES else fcluster(tree, _MOST_SIDES, "maxclust")
        groups += [rows[sides == side] for side in np.unique(sides)]
    return groups


def _median(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else np.nan


def taught_views(items: Crops, groups: list[np.ndarray], labels: np.ndarray, is_guess: np.ndarray) -> Views:
    """An exemplar for each of at least one group of items: their mean, which is steadier than any one of them."""
    count = len(groups)
    return Views(
        label=np.asarray(labels, np.int64),
        features=np.stack([items.features[rows].mean(0) for rows in groups]),
        outlines=np.full((count, len(ANGLES), 2), np.nan, np.float32),
        scale_group=np.full(count, -1),
        is_correction=np.ones(count, bool),
        footprints=np.array([_median(items.whole_footprints[rows]) for rows in groups], np.float32),
        is_guess=np.asarray(is_guess, bool),
        scatter=np.zeros((), np.float32),
    )


@one_blas_thread
def with_real_scatter(views: Views, items: Crops, labels: np.ndarray) -> Views:
    """Add the items' within-class covariance, so that whitening discounts what differs between a product's sides."""
    residuals = items.features.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= residuals[labels == label].mean(0)
    covariance = residuals.T @ residuals / (len(residuals) + _ENOUGH)
    return replace(views, scatter=views.scatter + np.float32(_REAL_WEIGHT * views.scatter_count) * covariance)


def with_taught(gallery: Gallery, taught: Views) -> Gallery:
    """The gallery with further real exemplars of its products. Nothing is refitted, so this takes milliseconds."""
    added = {
        "label": taught.label,
        "prototypes": CORRECTION_DISCOUNT * gallery.whitened(taught.features),
        "outlines": taught.outlines,
        "footprints": taught.footprints,
        "usual_footprints": taught.footprints,
        "is_guess": taught.is_guess,
    }
    joined: dict[str, Any] = {name: np.concatenate([getattr(gallery, name), rows]) for name, rows in added.items()}
    return replace(gallery, **joined)
