"""Labelled photos and scored boxes, whatever file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..structures import Product
from .errors import InputError, listing
from .photos import photo_size, readable_photos

MAX_PRODUCTS = 100_000


@dataclass(frozen=True, slots=True)
class Photo:
    id: int | str
    name: str
    width: int
    height: int
    level: str | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


@dataclass(frozen=True)
class Boxes:
    """Boxes of many photos, a row each. ``photo`` and ``label`` index the photos and the products."""

    photo: np.ndarray
    label: np.ndarray
    xyxy: np.ndarray
    score: np.ndarray
    crowd: np.ndarray

    @classmethod
    def of(cls, photo: Any, label: Any, xyxy: Any, score: Any = None, crowd: Any = None) -> "Boxes":
        return cls(
            np.asarray(photo, np.int64),
            np.asarray(label, np.int64),
            np.asarray(xyxy, float).reshape(-1, 4),
            np.ones(len(photo)) if score is None else np.asarray(score, float),
            np.zeros(len(photo), bool) if crowd is None else np.asarray(crowd, bool),
        )

    @classmethod
    def join(cls, parts: Sequence["Boxes"]) -> "Boxes":
        columns = zip(*(vars(part).values() for part in (cls.of([], [], []), *parts)), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.photo)

    def __getitem__(self, rows: Any) -> "Boxes":
        return Boxes(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Annotations:
    """A labelled set. Products are in the natural order of their names, whatever the file's order.

    ``masks`` has each box's COCO segmentation or None, and is empty where the format has no masks.
    """

    source: Path
    root: Path
    photos: list[Photo]
    products: list[Product]
    boxes: Boxes
    masks: list[Any] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [product.name for product in self.products]

    def path(self, photo: int) -> Path:
        return self.root / self.photos[photo].name

    @cached_property
    def rows(self) -> list[np.ndarray]:
        """The rows of ``boxes`` that belong to each photo."""
        order = np.argsort(self.boxes.photo, kind="stable")
        return np.split(order, np.searchsorted(self.boxes.photo[order], range(1, len(self.photos))))

    def subset(self, photos: Sequence[int]) -> "Annotations":
        position = np.full(len(self.photos), -1)
        position[list(photos)] = range(len(photos))
        rows = np.flatnonzero(position[self.boxes.photo] >= 0)
        boxes = replace(self.boxes[rows], photo=position[self.boxes.photo[rows]])
        masks = [self.masks[row] for row in rows] if self.masks else []
        return replace(self, photos=[self.photos[index] for index in photos], boxes=boxes, masks=masks)

    def labels_in(self, names: Sequence[str]) -> np.ndarray:
        """Each box's label in another product list. Products are matched by name."""
        position = {name: index for index, name in enumerate(names)}
        used = [self.products[label].name for label in np.unique(self.boxes.label)]
        if unknown := [name for name in used if name not in position]:
            raise InputError(f"{self.source}: names products that are not in the catalogue: {listing(unknown)}")
        return np.array([position.get(name, -1) for name in self.names], np.int64)[self.boxes.label]

    def readable(self) -> "Annotations":
        """The set to train on: without the few photos that ``readable_photos`` skips."""
        paths = [self.path(index) for index in range(len(self.photos))]
        readable = set(readable_photos(paths))
        return self.subset([index for index, path in enumerate(paths) if path in readable])

    def check_photos(self) -> None:
        """Refuse photos that are missing, or whose shape is not the one that was labelled."""
        if not self.photos:
            raise InputError(f"{self.source}: lists no photos")
        for index, photo in enumerate(self.photos):
            width, height = photo_size(self.path(index))
            if abs(width / height * photo.height / photo.width - 1) > 0.02:
                raise InputError(
                    f"{self.path(index)}: is {width}x{height} when upright, "
                    f"but {self.source} labels it at {photo.width}x{photo.height}"
                )


def clipped(boxes: Boxes, photos: Sequence[Photo]) -> tuple[Boxes, np.ndarray]:
    """Clip boxes to their photos. Returns those that keep an area, and their rows."""
    sizes = np.array([photo.size * 2 for photo in photos], float).reshape(-1, 4)
    xyxy = boxes.xyxy.clip(0, sizes[boxes.photo])
    rows = np.flatnonzero((xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1]))
    return replace(boxes, xyxy=xyxy)[rows], rows
