"""`evaluate`: scores for a file of boxes, or for one of receipts."""

from typing import Any

from ..evaluation.baskets import DEFAULT_THRESHOLD
from ..evaluation.detection import enough_dets
from ..evaluation.evaluate import read_pair, score
from ..io.files import PathLike
from ..io.receipts import holds_receipts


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
        from .scoring import score_receipts  # It needs SciPy, which is slow to import.

        return score_receipts(results, truth, prices)
    labelled, predicted = read_pair(results, truth)
    cap = (max_dets or enough_dets(labelled.boxes)) if with_map else None
    return score(labelled, predicted, protocol, threshold, cap)
