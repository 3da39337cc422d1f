"""One item that was found twice. The density map can share that mistake, so the gallery is asked."""

from collections.abc import Callable

import numpy as np

from ..ops.boxes import overlaps
from .matches import Matches


def split_item(
    boxes: np.ndarray,
    matches: Matches,
    name: Callable[[np.ndarray], Matches],
    among: np.ndarray,
    min_overlap: float,
    min_gain: float,
) -> set[int]:
    """The overlapping boxes of one product whose union looks more like a product than either does."""
    # Half of a large pack may be named as the small pack of the same design, so runners-up count too.
    same = (matches.labels[:, None, :1] == matches.labels[None, :, :2]).any(2)
    close = (overlaps(boxes, boxes, "smaller") > min_overlap) & np.outer(among, among)
    if not len(pairs := np.argwhere(np.triu((same | same.T) & close, 1))):
        return set()
    whole = name(np.c_[boxes[pairs, :2].min(1), boxes[pairs, 2:].max(1)])
    return set(pairs[whole.scores[:, 0] > matches.scores[pairs, 0].max(1) + min_gain].ravel().tolist())
