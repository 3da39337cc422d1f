"""Exemplars from real items whose names are known, such as those that were matched to a sale."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import eigh

from .calibration import CORRECTION_DISCOUNT, with_raised_limits
from .gallery import Crops, Gallery, normalised
from .views import ANGLES, Views

# Items of one product that are on average this alike show one side of it.
_SAME_SIDE = 0.5
_MOST_SIDES = 10
# Real variation within products counts this many times as much as the catalogue's views, once there is enough of it.
_REAL_WEIGHT, _ENOUGH = 2.0, 200
_MAIN_AXES = 128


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


def whole_products(groups: list[np.ndarray], labels: np.ndarray) -> list[np.ndarray]:
    """For each product with several of these groups, all their rows. That mean is the best guide to a new side."""
    by_label = defaultdict(list)
    for rows in groups:
        by_label[labels[rows[0]]].append(rows)
    return [np.concatenate(sides) for sides in by_label.values() if len(sides) > 1]


def _footprint(items: Crops) -> float:
    """Their median. If the frame cuts them all, the most that has shown is the nearest to the truth."""
    whole, any_part = (values[np.isfinite(values)] for values in (items.whole_footprints, items.footprints))
    return float(np.median(whole) if len(whole) else any_part.max() if len(any_part) else np.nan)


def taught_views(items: Crops, groups: list[np.ndarray], labels: np.ndarray, is_guess: np.ndarray) -> Views:
    """An exemplar for each of at least one group of items: their mean, which is steadier than any one of them."""
    count = len(groups)
    return Views(
        label=np.asarray(labels, np.int64),
        features=np.stack([items.features[rows].mean(0) for rows in groups]),
        outlines=np.full((count, len(ANGLES), 2), np.nan, np.float32),
        scale_group=np.full(count, -1),
        is_correction=np.ones(count, bool),
        footprints=np.array([_footprint(items[rows]) for rows in groups], np.float32),
        is_guess=np.asarray(is_guess, bool),
        scatter=np.zeros((), np.float32),
    )


def _within_class(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The covariance, at its weight beside that of the catalogue's views."""
    residuals = features.copy()
    for label in np.unique(labels):
        residuals[labels == label] -= residuals[labels == label].mean(0)
    return residuals.T @ residuals * np.float32(_REAL_WEIGHT / (len(residuals) + _ENOUGH))


def with_real_scatter(views: Views, items: Crops, labels: np.ndarray) -> Views:
    """Add the items' within-class covariance, so that whitening discounts what differs between a product's sides."""
    return replace(views, scatter=views.scatter + views.scatter_count * _within_class(items.features, labels))


def rewhitened(gallery: Gallery, items: Crops, labels: np.ndarray) -> Gallery:
    """About what a refit after ``with_real_scatter`` would do, along the main axes alone."""
    covariance = _within_class((items.features - gallery.origin) @ gallery.whitening, labels)
    width = len(covariance)
    spread, axes = eigh(covariance, subset_by_index=(max(0, width - _MAIN_AXES), width - 1))
    shrinkage = (1 - 1 / np.sqrt(1 + spread.clip(0))).astype(np.float32)

    def shrunk(rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ axes * shrinkage) @ axes.T

    lengths = np.linalg.norm(gallery.prototypes, axis=1, keepdims=True)
    return replace(
        gallery,
        whitening=shrunk(gallery.whitening),
        prototypes=lengths * normalised(shrunk(gallery.prototypes)),
        memory_bank=normalised(shrunk(gallery.memory_bank)),
    )


def with_taught(gallery: Gallery, taught: Views, items: Crops) -> Gallery:
    """The gallery with further real exemplars of its products, made from these items, and with no refit."""
    added = {
        "label": taught.label,
        "prototypes": CORRECTION_DISCOUNT * gallery.whitened(taught.features),
        "outlines": taught.outlines,
        "footprints": taught.footprints,
        "usual_footprints": taught.footprints,
        "is_guess": taught.is_guess,
    }
    joined: dict[str, Any] = {name: np.concatenate([getattr(gallery, name), rows]) for name, rows in added.items()}
    is_real = np.arange(len(joined["label"])) >= len(gallery.label)
    return with_raised_limits(replace(gallery, **joined), is_real, items)
