"""Scores by difficulty level, and their table."""

from collections.abc import Sequence

import numpy as np

from ..io.annotations import Boxes
from ..io.errors import InputError
from .baskets import DEFAULT_THRESHOLD, PROTOCOLS, Baskets
from .detection import average_precision

Scores = dict[str, dict[str, float]]

_LEVEL_ORDER = {"easy": 0, "medium": 1, "hard": 2}
_RATES = {"cAcc", "mCIoU", "mAP50", "mmAP", "AP75", "AR"}


def score_levels(
    true: Boxes,
    predicted: Boxes,
    levels: Sequence[str | None],
    products: int,
    protocol: str = "strict",
    threshold: float = DEFAULT_THRESHOLD,
    max_dets: int | None = None,
) -> Scores:
    """Scores for each level and for ``averaged``, which is all photos together.

    Args:
        levels: Each photo's level, or None.
        max_dets: If given, add average precision at this cap.
    """
    if protocol not in PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}, not {protocol}")
    baskets = Baskets(true, predicted, len(levels), products)
    named = sorted(filter(None, set(levels)), key=lambda level: (_LEVEL_ORDER.get(level, 3), level))
    groups = {level: np.array(levels, object) == level for level in named} | {"averaged": np.ones(len(levels), bool)}
    scores = {}
    for level, photos in groups.items():
        scores[level] = baskets.strict(threshold, photos) if protocol == "strict" else baskets.rpctool(photos)
        if max_dets:
            ap = average_precision(true[photos[true.photo]], predicted[photos[predicted.photo]], max_dets)
            scores[level] |= {"mAP50": ap["AP50"], "mmAP": ap["AP"], "AP75": ap["AP75"], "AR": ap["AR"]}
    return scores


def table(scores: Scores, protocol: str) -> str:
    caption = {
        "strict": "strict protocol: every photo, at a threshold fixed beforehand",
        "rpctool": "rpctool protocol: threshold searched on these photos, photos with no box dropped",
    }
    lines = [caption[protocol], f"{'level':<10}" + "".join(f"{name:>10}" for name in scores["averaged"])]
    for level, row in scores.items():
        cells = (f"{value:>10.2%}" if name in _RATES else f"{value:>10.2f}" for name, value in row.items())
        lines.append(f"{level:<10}" + "".join(cells))
    return "\n".join(lines)
