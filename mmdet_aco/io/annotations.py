"""Labelled photos and scored boxes, whatever file they came from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..structures import Product
from .errors import InputError, listing
from .photos import photo_size, readable_photos

log = logging.getLogger(__name__)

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

    Attributes:
        source: The file or folder, from which ``read_labels`` gives this set again.
        masks: Each box's COCO segmentation or None. It is empty where the format has no masks.
        boxless: What a photo without boxes is. Only this package's own files say that it is ``empty``. Label Studio
            lists ``unfinished`` photos in the same way, and other files leave it ``unknown``.
        set_aside: Photos that the source lists, and that are left out as unlabelled.
        label_files: All that was read, if that is more than ``source``.
    """

    source: Path
    root: Path
    photos: list[Photo]
    products: list[Product]
    boxes: Boxes
    masks: list[Any] = field(default_factory=list)
    boxless: Literal["empty", "unfinished", "unknown"] = "unknown"
    set_aside: list[Photo] = field(default_factory=list)
    label_files: list[Path] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        """The files whose change would change the labels."""
        return self.label_files or [self.source]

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

    def clipped(self) -> "Annotations":
        """The set with its boxes clipped to their photos, and without those that keep no area."""
        sizes = np.array([photo.size * 2 for photo in self.photos], float).reshape(-1, 4)
        xyxy = self.boxes.xyxy.clip(0, sizes[self.boxes.photo])
        rows = np.flatnonzero((xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1]))
        masks = [self.masks[row] for row in rows] if self.masks else []
        return replace(self, boxes=replace(self.boxes, xyxy=xyxy)[rows], masks=masks)

    def with_boxes(self) -> "Annotations":
        """The set without the photos that have no box, which a warning counts."""
        if not len(self.boxes):
            raise InputError(f"{self.source}: has no boxes")
        boxed = set(self.boxes.photo.tolist())
        aside = [*self.set_aside, *(photo for index, photo in enumerate(self.photos) if index not in boxed)]
        if aside:
            log.warning(
                "%s: %d of %d photos have no boxes, and are set aside as not yet labelled: %s",
                *(self.source, len(aside), len(aside) + len(boxed), listing((photo.name for photo in aside), 3)),
            )
        return replace(self.subset(sorted(boxed)), set_aside=aside, boxless="empty")

    def to_train_on(self) -> "Annotations":
        """The set without photos that may be unlabelled. Learning one as empty would teach that goods are nothing."""
        self._require_items()
        return self if self.boxless == "empty" else self.with_boxes()

    def to_score(self) -> "Annotations":
        """The set without photos that are known to be unlabelled. Others without boxes are empty, as in COCO."""
        self._require_items()
        return self.with_boxes() if self.boxless == "unfinished" else self

    def _require_items(self) -> None:
        if len(self.boxes) and self.boxes.crowd.all():
            raise InputError(f"{self.source}: every box has iscrowd=1, which marks a region to ignore; set it to 0")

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
