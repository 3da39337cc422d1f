"""A round's labels on disk: a JSON line for each photo, so that nothing needs them all in memory."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..structures import Product
from .annotations import Photo
from .coco import box_rows, write_coco
from .files import atomic


@dataclass(frozen=True)
class PseudoLabel:
    """What a teacher saw in one photo, in the photo's own pixels.

    Attributes:
        counts: The density map's sum in each category. Empty without a counting head.
        doubtful: Boxes too weak to be labels and too strong to be background.
        rejected: Why the round does not accept the photo. Empty if it does.
    """

    path: Path
    size: tuple[int, int]
    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    doubtful: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    rejected: str = ""

    def to_line(self) -> str:
        boxes = [np.asarray(boxes, float).round(2).ravel().tolist() for boxes in (self.boxes, self.doubtful)]
        numbers = [values.tolist() for values in (self.scores, self.labels, self.counts)]
        return json.dumps([str(self.path), self.size, *boxes, *numbers, self.rejected]) + "\n"

    @classmethod
    def from_line(cls, line: bytes) -> "PseudoLabel":
        path, size, boxes, doubtful, scores, labels, counts, rejected = json.loads(line)
        boxes, doubtful = (np.array(values, float).reshape(-1, 4) for values in (boxes, doubtful))
        columns = np.array(scores, float), np.array(labels, np.int64), np.array(counts, float)
        return cls(Path(path), tuple(size), boxes, *columns, doubtful, rejected)


class PseudoLabelFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._offsets = np.cumsum([0, *map(len, file)])

    @classmethod
    def write(cls, path: Path, labels: Iterable[PseudoLabel]) -> "PseudoLabelFile":
        with atomic(path) as scratch, scratch.open("w") as file:
            file.writelines(label.to_line() for label in labels)
        return cls(path)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[PseudoLabel]:
        with self.path.open("rb") as file:
            yield from map(PseudoLabel.from_line, file)

    def __getitem__(self, row: int) -> PseudoLabel:
        with self.path.open("rb") as file:
            file.seek(self._offsets[row])
            return PseudoLabel.from_line(file.readline())

    def export_coco(self, path: Path, products: Sequence[Product]) -> None:
        """The accepted photos as a COCO file."""
        records = (
            (
                Photo(index, label.path.as_posix(), *label.size),
                box_rows(label.boxes, [products[i].id for i in label.labels], score=label.scores.round(4).tolist()),
            )
            for index, label in enumerate(self, 1)
            if not label.rejected
        )
        write_coco(path, products, records)
