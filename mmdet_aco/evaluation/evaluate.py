"""`evaluate`: the papers' metrics from a results file."""

import gc
from typing import Any

from ..io.annotations import Annotations, Boxes
from ..io.coco import read_results
from ..io.errors import InputError
from ..io.files import PathLike
from ..io.receipts import holds_receipts
from ..io.sku110k import read_labels
from .baskets import DEFAULT_THRESHOLD
from .detection import MAX_DETS
from .scoring import Scores, score_levels


def read_pair(results: PathLike, truth: PathLike) -> tuple[Annotations, Boxes]:
    # Parsing makes millions of objects and no cycles, and the collector would scan them again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        labelled = read_labels(truth, clip=False)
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
    max_dets: int = MAX_DETS,
    prices: PathLike | None = None,
) -> dict[str, Any]:
    """Scores for ``averaged`` and for each level. ``threshold`` applies to the strict protocol.

    If ``results`` holds receipts, they are scored against a sales log or a COCO file, with any further ``prices``.
    """
    if holds_receipts(results):
        from .receipts import score_receipts

        return score_receipts(results, truth, prices)
    return score(*read_pair(results, truth), protocol, threshold, max_dets if with_map else None)
