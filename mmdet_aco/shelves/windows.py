"""What the detector of `fit-shelves` trains on: windows onto labelled and pseudo-labelled photos."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import DATASETS, TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.dataset import Compose
from torch.utils.data import Dataset

from ..datasets.transforms import Sample
from ..io.coco import read_coco
from ..io.photos import read_photo, resize, scaled, size_of
from ..ops.boxes import areas, median_size

# Photos wait in memory, shrunk until their products are this many pixels across.
_KEPT_ITEM = 64
_MOST_PHOTO_PIXELS, _MOST_KEPT_PIXELS = 8e6, 2e8


@dataclass(frozen=True)
class Shelf:
    """A photo with its boxes. Those that are ``ignored`` count neither as products nor as background."""

    pixels: np.ndarray
    boxes: np.ndarray
    ignored: np.ndarray

    @classmethod
    def shrunk(cls, photo: np.ndarray, boxes: np.ndarray, ignored: np.ndarray) -> "Shelf":
        scale = min(1, _KEPT_ITEM / median_size(boxes[~ignored]), np.sqrt(3 * _MOST_PHOTO_PIXELS / photo.size))
        pixels = resize(photo, scaled(size_of(photo), scale))
        return cls(pixels, boxes * np.tile(np.divide(size_of(pixels), size_of(photo)), 2), ignored)


def read_shelf(path: Path, size: tuple[int, int], boxes: np.ndarray, ignored: np.ndarray) -> Shelf:
    """``boxes`` are those of the photo at ``size``."""
    photo = read_photo(path, scaled(size, min(1, _KEPT_ITEM / median_size(boxes[~ignored]))))
    return Shelf.shrunk(photo, boxes * np.tile(np.divide(size_of(photo), size), 2), ignored)


class ShelfBank:
    """The newest shelves, as many as fit in a share of the memory, and one for each photo."""

    def __init__(self) -> None:
        self.shelves: dict[Path, Shelf] = {}

    def add(self, path: Path, shelf: Shelf) -> None:
        self.shelves.pop(path, None)
        self.shelves[path] = shelf
        while sum(kept.pixels.size for kept in self.shelves.values()) > 3 * _MOST_KEPT_PIXELS:
            del self.shelves[next(iter(self.shelves))]

    def any(self) -> Shelf:
        return list(self.shelves.values())[np.random.randint(len(self.shelves))]


@DATASETS.register_module()
class ShelfDataset(Dataset):
    """Windows, drawn anew each time. It takes no workers, since the teacher adds to ``pseudo_labelled`` as it goes.

    Args:
        ann_file: A COCO file in which every photo has a box.
        labelled, pseudo: How many windows of each kind follow one another, once there are pseudo-labelled photos.
    """

    def __init__(self, ann_file: str, pipeline: Sequence[Any], labelled: int, pseudo: int) -> None:
        self.labels, self.pipeline = read_coco(ann_file), Compose(pipeline)
        self.length, self.pseudo = labelled + pseudo, pseudo
        self.labelled, self.pseudo_labelled = ShelfBank(), ShelfBank()
        self.metainfo = {"classes": self.labels.names}

    def _labelled(self) -> Shelf:
        index = np.random.randint(len(self.labels.photos))
        if (path := self.labels.path(index)) not in self.labelled.shelves:
            own = self.labels.boxes[self.labels.rows[index]]
            self.labelled.add(path, read_shelf(path, self.labels.photos[index].size, own.xyxy, own.crowd))
        return self.labelled.shelves[path]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        # The first pseudo-labelled photo must not fill half of every batch.
        is_pseudo = index < min(self.pseudo, len(self.pseudo_labelled.shelves))
        shelf = self.pseudo_labelled.any() if is_pseudo else self._labelled()
        sample = {"img": shelf.pixels, "gt_bboxes": shelf.boxes, "gt_ignore_flags": shelf.ignored}
        return self.pipeline(sample | {"is_pseudo": is_pseudo})


@TRANSFORMS.register_module()
class ShelfWindow(BaseTransform):
    """A square window, as if the shelf were seen from elsewhere. A photo that is too small for it is repeated.

    Args:
        item_sizes: The range of the median box's size in pixels, drawn evenly on a log scale.
        stretch: How far the aspect ratio may change, as a log.
        slope: The steepest that a level shelf may become, as when it is seen along the aisle.
        min_visible: A box with less of its area in the window is ignored, and a sliver is background.
    """

    def __init__(
        self, side: int, item_sizes: Sequence[float], stretch: float, slope: float, min_visible: float
    ) -> None:
        self.side, self.item_sizes, self.stretch = side, item_sizes, stretch
        self.slope, self.min_visible = slope, min_visible

    def _view(self, item_size: float, photo_size: np.ndarray) -> np.ndarray:
        """The ``(2, 3)`` map from the photo to the window."""
        zoom = np.exp(np.random.uniform(*np.log(self.item_sizes))) / item_size
        zooms = min(4, zoom) * np.exp(np.random.uniform(-0.5, 0.5) * self.stretch * np.array([1, -1]))
        linear = np.array([[1, 0], [np.random.triangular(-1, 0, 1) * self.slope, 1]]) * zooms
        reach = np.minimum(self.side / zooms, photo_size) / 2
        # A centre that is drawn from the whole photo, and then moved in, shows the edges as often as the middle.
        centre = np.clip(np.random.rand(2) * photo_size, reach, photo_size - reach)
        return np.c_[linear, self.side / 2 - linear @ centre]

    def _pixels(self, photo: np.ndarray, view: np.ndarray) -> np.ndarray:
        # Warping alone would alias where it shrinks much.
        factor = 2 if min(view[0, 0], view[1, 1]) < 0.7 else 1
        view = factor * view
        view[:, 2] += (view[:, :2].sum(1) - 1) / 2  # OpenCV counts from the centres of pixels.
        large = cv2.warpAffine(photo, view, (factor * self.side,) * 2, borderMode=cv2.BORDER_WRAP)
        return resize(large, (self.side, self.side))

    def transform(self, results: Sample) -> Sample:
        photo, boxes, ignored = results["img"], results["gt_bboxes"], results["gt_ignore_flags"]
        size = np.array(size_of(photo))
        view = self._view(median_size(boxes[~ignored]), size)
        zooms = view.diagonal()
        across, down = np.ceil(self.side / zooms / size / 2).astype(int)
        shifts = np.mgrid[-across : across + 1, -down : down + 1].reshape(2, -1).T * size
        centres = (shifts[:, None] + (boxes[:, :2] + boxes[:, 2:]) / 2).reshape(-1, 2) @ view[:, :2].T + view[:, 2]
        sides = np.tile((boxes[:, 2:] - boxes[:, :2]) * zooms, (len(shifts), 1))
        # A slope makes a box's outline taller by its rise, and a bottle's hardly at all.
        sides[:, 1] += 0.5 * abs(view[1, 0] / zooms[0]) * sides[:, 0]
        inside = np.c_[centres - sides / 2, centres + sides / 2].clip(0, self.side)
        visible = areas(inside) / sides.prod(1)
        kept = visible > 0.7 * self.min_visible
        results.update(
            img=self._pixels(photo, view),
            img_shape=(self.side, self.side),
            gt_bboxes=HorizontalBoxes(inside[kept].astype(np.float32)),
            gt_bboxes_labels=np.zeros(kept.sum(), np.int64),
            gt_ignore_flags=(np.tile(ignored, len(shifts)) | (visible < self.min_visible))[kept],
        )
        return results


@TRANSFORMS.register_module()
class SwapPrint(BaseTransform):
    """Give products the print of others that were seen lately, so that they must be found by their outlines.

    Args:
        share: The greatest share of a window's products that is changed.
    """

    def __init__(self, share: float) -> None:
        self.share = share
        self.prints: deque[np.ndarray] = deque(maxlen=500)
        ramp = np.interp(np.arange(32), (0, 5, 26, 31), (0, 1, 1, 0))
        self.feather = np.outer(ramp, ramp).astype(np.float32)

    def transform(self, results: Sample) -> Sample:
        image, boxes = np.ascontiguousarray(results["img"]), results["gt_bboxes"].numpy()[~results["gt_ignore_flags"]]
        margins = 0.06 * (boxes[:, 2:] - boxes[:, :2])
        corners = (boxes + np.c_[margins, -margins]).round().astype(int)
        faces = [
            image[top:bottom, left:right] for left, top, right, bottom in corners if min(right - left, bottom - top) > 6
        ]
        if faces:
            self.prints.append(faces[np.random.randint(len(faces))].copy())
        for face in compress(faces, np.random.rand(len(faces)) < np.random.rand() * self.share):
            other = np.rot90(self.prints[np.random.randint(len(self.prints))], np.random.randint(4))
            weights = cv2.resize(self.feather, size_of(face)) * np.random.uniform(0.6, 1)
            face[:] = cv2.blendLinear(cv2.resize(other, size_of(face)), face, weights, 1 - weights)
        return results | {"img": image}
