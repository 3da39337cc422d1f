"""The types that every package shares: a product, and what a detector saw in one photo."""

from dataclasses import dataclass, field

import numpy as np

# A Detector rescales scores so that its model's own threshold is this.
ACCEPT = 0.5


@dataclass(frozen=True)
class Detections:
    """Scored boxes, and the density map's total if there is a counting head.

    ``runner_up`` is the best other label of the boxes that each one suppressed, or -1, and ``runner_up_ratio``
    is that box's score over its own. ``density`` is the ``(H, W)`` map, in a grid over the photo, and
    ``patches`` are the backbone's ``(H, W, C)`` early features in that grid.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    runner_up: np.ndarray
    runner_up_ratio: np.ndarray
    count: float | None = None
    density: np.ndarray | None = None
    patches: np.ndarray | None = None

    @classmethod
    def of(cls, boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, count: float | None) -> "Detections":
        return cls(boxes, scores, labels, np.full(len(boxes), -1), np.zeros(len(boxes)), count)

    def join(self, *others: "Detections") -> "Detections":
        """With other boxes of the same photo, best first."""
        columns = map(np.concatenate, zip(self.columns, *(other.columns for other in others), strict=True))
        joined = Detections(*columns, self.count, self.density, self.patches)  # type: ignore[call-arg, arg-type]
        return joined[np.argsort(-joined.scores, kind="stable")]

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.boxes, self.scores, self.labels, self.runner_up, self.runner_up_ratio

    @property
    def sure(self) -> "Detections":
        """The boxes that reach the model's threshold, once a Detector has rescaled their scores."""
        return self[self.scores >= ACCEPT]

    def __getitem__(self, rows: np.ndarray | slice) -> "Detections":
        return Detections(*(column[rows] for column in self.columns), self.count, self.density, self.patches)  # type: ignore[call-arg, arg-type]


@dataclass(frozen=True, slots=True)
class Product:
    id: int | str
    name: str
    group: str | None = None
    sku: str | None = None
    size_mm: float | None = None
    # Left out of the repr, from which the fingerprints of stored runs are made.
    barcode: str | None = field(default=None, repr=False)
