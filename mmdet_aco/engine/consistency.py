"""Which pseudo-labels a round accepts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper

from ..evaluation.thresholds import threshold_from_counts, threshold_from_labels
from ..io.errors import InputError
from ..io.pseudo_labels import PseudoLabel
from ..ops.nms import nms_indices
from .labelling import Teacher
from .round_state import RoundState

_CALIBRATION_PHOTOS = 1000


def unwrapped(model: Any) -> Any:
    return model.module if is_model_wrapper(model) else model


def counts_agree(categories: np.ndarray, counts: np.ndarray) -> bool:
    """Eq. 1: in every density category, the rounded count is the number of confident boxes."""
    return bool((np.bincount(categories, minlength=len(counts)) == np.rint(counts)).all())


@HOOKS.register_module()
class ConsistencyCheckHook(Hook):
    """Judges a teacher's predictions for IterativePseudoLabelLoop.

    A photo is accepted if it has a confident box and, where the model has a counting head, passes Eq. 1.

    Args:
        score_thr: The paper's theta_p, or how to calibrate it each round: ``count`` for the best agreement
            with the density map, ``labelled`` for the best F1 on the validation set.
        doubt_thr: Boxes from this score up to the threshold are doubtful.
        erase_doubtful: Have doubtful boxes erased in accepted photos too, not only in the instance stage.
        nms_inter: If given, first remove nested boxes by nms-inter at this overlap.
    """

    def __init__(
        self,
        score_thr: float | str = 0.95,
        doubt_thr: float = 0.05,
        erase_doubtful: bool = False,
        nms_inter: float | None = None,
    ) -> None:
        if isinstance(score_thr, str) and score_thr not in ("count", "labelled"):
            raise InputError(f"score_thr must be a number, 'count' or 'labelled', not {score_thr!r}")
        self.score_thr, self.doubt_thr = score_thr, doubt_thr
        self.erase_doubtful, self.nms_inter = erase_doubtful, nms_inter
        self.threshold = 0.5 if isinstance(score_thr, str) else score_thr
        self.category_of_label = np.zeros(0, np.int64)

    def before_train(self, runner: Any) -> None:
        model = unwrapped(runner.model)
        if getattr(model, "counting_head", None) is not None:
            self.category_of_label = model.category_of_label.cpu().numpy()
        elif self.score_thr == "count":
            raise InputError("score_thr='count' needs a counting head: give ConsistencyCheckHook a number")
        if self.score_thr == "labelled" and runner.val_loop is None:
            raise InputError("score_thr='labelled' needs a val_dataloader to tune on")

    def cleaned(self, seen: PseudoLabel) -> PseudoLabel:
        """The boxes best first, without nested ones."""
        if self.nms_inter is None:
            keep = np.argsort(-seen.scores, kind="stable")
        else:
            keep = nms_indices(seen.boxes, seen.scores, self.nms_inter, "smaller")
        return replace(seen, boxes=seen.boxes[keep], scores=seen.scores[keep], labels=seen.labels[keep])

    def label(self, teacher: Teacher, state: RoundState) -> tuple[Iterable[PseudoLabel], RoundState]:
        """Every photo's judged label, and the state for the next stage. Only the first rank's answer counts."""
        predictions = teacher.predictions(state)
        if teacher.rank > 0:
            return (), state
        sample = islice(predictions, 0, None, -(-len(teacher.photos) // _CALIBRATION_PHOTOS))
        tuning = teacher.tuning(state) if self.score_thr == "labelled" else []
        reading = self.calibrate(list(sample) if len(self.category_of_label) else [], tuning)

        def judged() -> Iterator[PseudoLabel]:
            yield from map(self.judge, predictions)
            predictions.delete()

        return judged(), replace(state, threshold=self.threshold, reading_threshold=reading)

    def calibrate(self, sample: Sequence[PseudoLabel], tuning: Sequence[tuple[PseudoLabel, np.ndarray]]) -> float:
        """Set this round's threshold, and return the one at which the model should be read.

        Args:
            sample: Predictions on some of the unlabelled photos.
            tuning: Predictions on labelled photos, with their true boxes.
        """
        reading = self.threshold
        if self.score_thr == "labelled":
            found = [self.cleaned(seen) for seen, _ in tuning]
            true = [boxes for _, boxes in tuning]
            reading = threshold_from_labels([seen.boxes for seen in found], [seen.scores for seen in found], true)
        elif len(self.category_of_label):
            scores = [self.cleaned(seen).scores for seen in sample]
            reading = threshold_from_counts(scores, [seen.counts.sum() for seen in sample])
        if isinstance(self.score_thr, str):
            self.threshold = reading
        return reading

    def judge(self, seen: PseudoLabel) -> PseudoLabel:
        """Keep the confident boxes, and say whether the photo is accepted."""
        seen = self.cleaned(seen)
        labels, rejected = seen.labels[seen.scores >= self.threshold], ""
        if not len(labels):
            rejected = "no confident box"
        elif len(seen.counts) and not counts_agree(self.category_of_label[labels], seen.counts):
            rejected = "the count and the boxes disagree"
        return self.confident(seen, rejected)

    def confident(self, seen: PseudoLabel, rejected: str) -> PseudoLabel:
        """A cleaned prediction's confident boxes, with its doubtful ones and the verdict."""
        confident = seen.scores >= self.threshold
        doubtful = ~confident & (seen.scores >= self.doubt_thr) & (bool(rejected) or self.erase_doubtful)
        return replace(
            seen,
            boxes=seen.boxes[confident],
            scores=seen.scores[confident],
            labels=seen.labels[confident],
            doubtful=seen.boxes[doubtful],
            rejected=rejected,
        )
