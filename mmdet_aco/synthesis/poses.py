"""Pose pruning: views in which a product could not lie on a counter."""

from dataclasses import replace

import numpy as np

from ..io import masks as mask_io
from ..io.exemplars import Catalogue

MIN_AREA_RATIO = 0.45


def mask_areas(catalogue: Catalogue) -> np.ndarray:
    return np.array([mask_io.area(view.mask) if view.mask else 0 for view in catalogue.exemplars], float)


def stable_views(areas: np.ndarray, labels: np.ndarray, min_ratio: float = MIN_AREA_RATIO) -> np.ndarray:
    """Which views have at least ``min_ratio`` of their product's largest area. The largest always stays."""
    largest = np.zeros(labels.max(initial=-1) + 1)
    np.maximum.at(largest, labels, areas)
    return areas >= min(min_ratio, 1) * largest[labels]


def prune(catalogue: Catalogue, min_ratio: float = MIN_AREA_RATIO) -> Catalogue:
    keep = stable_views(mask_areas(catalogue), catalogue.labels, min_ratio)
    return replace(catalogue, exemplars=[catalogue.exemplars[index] for index in np.flatnonzero(keep)])
