"""Which of its teacher's boxes the student of `fit-shelves` learns from."""

import time
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from ..io.photos import size_of
from ..io.pseudo_labels import PseudoLabel
from ..ops.nms import nms_indices
from .teacher import MeanTeacher
from .windows import Shelf, ShelfBank

# The noisy-student paper's overlap for nms-inter.
_NESTED = 0.7
_LEAST_SCORE = 0.35
# A box that has this share of the threshold is neither a product nor background.
_DOUBTFUL = 0.7
_LEAST_BOXES, _RECENT_PHOTOS = 3, 30


def upper_class_from(scores: np.ndarray) -> float:
    """The score at which Otsu's method parts the sure boxes from the rest. It needs no labels."""
    levels = (255 * scores[scores >= _LEAST_SCORE]).astype(np.uint8)
    return max(_LEAST_SCORE, cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] / 255 if len(levels) else 0)


class PseudoLabeller:
    """Adds to ``bank``. ``labels`` has each photo's latest, and ``slowest`` is the most seconds that one took."""

    def __init__(self, teacher: MeanTeacher, bank: ShelfBank) -> None:
        self.teacher, self.bank, self.slowest, self.threshold = teacher, bank, 0.0, 0.0
        self.labels: dict[Path, PseudoLabel] = {}
        self._recent_scores: deque[np.ndarray] = deque(maxlen=_RECENT_PHOTOS)

    def label(self, path: Path) -> None:
        start = time.monotonic()
        photo, found = self.teacher.see(path)
        found = found[nms_indices(found.boxes, found.scores, _NESTED, "smaller")]
        self._recent_scores.append(found.scores)
        self.threshold = upper_class_from(np.concatenate(self._recent_scores))
        found = found[found.scores >= _DOUBTFUL * self.threshold]
        doubtful = found.scores < self.threshold
        sure = found[~doubtful]
        rejected = "" if len(sure.boxes) >= _LEAST_BOXES else "too few confident boxes"
        if not rejected:
            self.bank.add(path, Shelf.shrunk(photo, found.boxes, doubtful))
        self.labels[path] = PseudoLabel(
            path,
            size_of(photo),
            sure.boxes,
            sure.scores,
            sure.labels,
            doubtful=found.boxes[doubtful],
            rejected=rejected,
        )
        self.slowest = max(self.slowest, time.monotonic() - start)
