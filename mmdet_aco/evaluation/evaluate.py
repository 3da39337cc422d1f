"""`evaluate`: the papers' metrics from a results file."""

import gc
from typing import Any

from ..io.annotations import Annotations, Boxes
from ..io.errors import InputError
from ..io.files import PathLike
from ..io.labels import read_labels
from ..io.receipts import holds_receipts
from ..io.results import read_results
from .baskets import DEFAULT_THRESHOLD
from .detection import enough_dets
from .scoring import Scores, score_levels


def read_pair(results: PathLike, truth: PathLike) -> tuple[Annotations, Boxes]:
    # Parsing makes millions of objects and no cycles, and the collector would scan them again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        labelled = read_labels(truth, clip=False).to_score()
        if not labelled.photos:
            raise InputError(f"{truth}: lists no photos")
        return labelled, read_results(results, labelled)
    finally:
        if collecting:
            gc.enable()


def score(labelled: Annotations, predicted: Boxes, protocol: str, threshold: float, max_dets: int | None) -> Scores:
    levels = [photo.level for photo in labelled.photos]
    return score_levels(labelled.boxes, predicted, levels, len(labelled.products), protocol, threshold, max_dets)


def evaluate(
    results: PathLike,
    truth: PathLike,
    threshold: float = DEFAULT_THRESHOLD,
    protocol: str = "strict",
    with_map: bool = False,
    max_dets: int | None = None,
    prices: PathLike | None = None,
) -> dict[str, Any]:
    """Scores for ``averaged`` and for each level. ``threshold`` applies to the strict protocol.

    If ``results`` holds receipts, they are scored against a sales log or labels, with any further ``prices``.
    """
    if holds_receipts(results):
        from .receipts import score_receipts

        return score_receipts(results, truth, prices)
    labelled, predicted = read_pair(results, truth)
    cap = (max_dets or enough_dets(labelled.boxes)) if with_map else None
    return score(labelled, predicted, protocol, threshold, cap)
