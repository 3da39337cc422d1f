"""Scoring the teacher of `fit-shelves` on `--val`, as `detect` would run it, and within a time."""

import time
from dataclasses import dataclass

import numpy as np

from ..evaluation.detection import average_precision
from ..evaluation.thresholds import threshold_from_labels
from ..io.annotations import Annotations, Boxes
from ..io.photos import size_of
from ..structures import ACCEPT
from .teacher import THRESHOLD, MeanTeacher


@dataclass(frozen=True)
class Validation:
    """``threshold`` is the network's own score with the best F1."""

    ap: float
    ap50: float
    threshold: float


class Validator:
    """The first time, it scores as many photos as ``seconds`` allow, and at least one. After that it scores those."""

    def __init__(self, truth: Annotations, seconds: float) -> None:
        self.truth = truth.subset(np.random.default_rng(0).permutation(len(truth.photos)).tolist())
        self.seconds, self._is_first = seconds, True

    def reserve(self) -> float:
        """The seconds to leave for scoring. The last photo runs over."""
        return 1.5 * self.seconds

    def __call__(self, teacher: MeanTeacher) -> Validation:
        end, found = time.monotonic() + self.seconds, []
        for index, labelled in enumerate(self.truth.photos):
            photo, seen = teacher.see(self.truth.path(index))
            boxes = seen.boxes * np.tile(np.divide(labelled.size, size_of(photo)), 2)
            found.append(Boxes.of([index] * len(boxes), seen.labels, boxes, seen.scores))
            if self._is_first and time.monotonic() > end:
                break
        self.truth, self._is_first = self.truth.subset(range(len(found))), False
        true = [self.truth.boxes.xyxy[rows] for rows in self.truth.rows]
        best = threshold_from_labels([one.xyxy for one in found], [one.score for one in found], true)
        scores = average_precision(self.truth.boxes, Boxes.join(found))
        return Validation(scores["AP"], scores["AP50"], float(np.interp(best, (0, ACCEPT, 1), (0, THRESHOLD, 1))))
