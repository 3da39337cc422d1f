"""The papers' metrics from a results file."""

import gc

from ..io.annotations import Annotations, Boxes
from ..io.errors import InputError
from ..io.files import PathLike
from ..io.labels import read_labels
from ..io.results import read_results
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
