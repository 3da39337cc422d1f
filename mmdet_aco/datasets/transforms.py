"""Pipeline steps. They follow mmdet's conventions, and mix freely with its own."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from ..io.photos import photo_size, read_photo, resize, size_of, with_long_side
from ..ops.boxes import areas

Sample = dict[str, Any]


@TRANSFORMS.register_module()
class LoadPhoto(BaseTransform):
    """LoadImageFromFile for photos as people save them, with an optional resize while decoding.

    Boxes that are already loaded are resized too. Put LoadAnnotations first for training, and after
    this step for scoring, which wants them in the photo's own pixels.
    """

    def __init__(self, long_side: int | None = None) -> None:
        self.long_side = long_side

    def transform(self, results: Sample) -> Sample:
        path, loaded = results.get("img_path", ""), results.get("img")  # mmdet's inference APIs load it themselves.
        if "width" in results:
            labelled = results["width"], results["height"]
        else:
            labelled = photo_size(path) if loaded is None else size_of(loaded)
        size = with_long_side(labelled, self.long_side) if self.long_side else labelled
        pixels = read_photo(path, size) if loaded is None else resize(loaded, size)
        results.update(img=pixels, img_shape=size[::-1], ori_shape=labelled[::-1])
        results["scale_factor"] = size[0] / labelled[0], size[1] / labelled[1]
        if "gt_bboxes" in results:
            results["gt_bboxes"].rescale_(results["scale_factor"])
        return results


@TRANSFORMS.register_module()
class EraseDoubtful(BaseTransform):
    """Fill doubtful boxes with the surface's colour, sparing every labelled item. Follows LoadPhoto."""

    def transform(self, results: Sample) -> Sample:
        if not len(results.get("doubtful", ())):
            return results
        image = results["img"]
        region = np.zeros(image.shape[:2], np.uint8)
        doubtful = results["doubtful"] * np.tile(results["scale_factor"], 2)
        for value, boxes in ((1, doubtful), (2, results["gt_bboxes"].numpy())):
            for left, top, right, bottom in boxes.round().astype(int).clip(0):
                region[top:bottom, left:right] = value
        surface = image[::4, ::4][region[::4, ::4] == 0]
        image[region == 1] = np.median(surface, axis=0) if len(surface) else 128
        return results


@TRANSFORMS.register_module()
class RandomWindow(BaseTransform):
    """Zoom, then cut out a window of a fixed size.

    Args:
        size: The window's width and height. None keeps the photo's.
        zoom: A range, drawn evenly on a log scale.
        item_size: If given, a zoom of 1 makes the median box this many pixels across.
        stretch: How far the aspect ratio may change, as a log.
        tile: Repeat a photo that is smaller than the window, boxes and all, instead of padding it.
        min_visible: A box with less of its area in the window is dropped.
    """

    def __init__(
        self,
        size: Sequence[int] | None = None,
        zoom: Sequence[float] = (0.8, 1.2),
        item_size: float | None = None,
        stretch: float = 0.0,
        tile: bool = False,
        min_visible: float = 0.4,
    ) -> None:
        self.size, self.zoom, self.item_size = size, zoom, item_size
        self.stretch, self.tile, self.min_visible = stretch, tile, min_visible

    def transform(self, results: Sample) -> Sample:
        image, boxes = results["img"], results["gt_bboxes"].numpy().astype(float)
        window = np.array(self.size or size_of(image))
        zoom = np.exp(
            np.random.uniform(*np.log(self.zoom)) + np.random.uniform(-0.5, 0.5) * self.stretch * np.array([1, -1])
        )
        if self.item_size and len(boxes):
            zoom *= min(4, self.item_size / np.sqrt(np.median(areas(boxes))))
        size = np.maximum(8, np.round(size_of(image) * zoom)).astype(int)
        boxes *= np.tile(size / size_of(image), 2)
        image, rows = resize(image, tuple(size.tolist())), np.arange(len(boxes))
        if self.tile:
            across, down = -(-window // size)
            shifts = np.tile(np.mgrid[:across, :down].reshape(2, -1).T * size, 2)
            boxes, rows = (shifts[:, None] + boxes).reshape(-1, 4), np.tile(rows, len(shifts))
            image = np.tile(image, (down, across, 1))
        corner = np.round(np.random.rand(2) * (size_of(image) - window))
        fill = np.median(image[::8, ::8], axis=(0, 1)).tolist()
        shift = np.c_[np.eye(2), -corner]
        results["img"] = cv2.warpAffine(image, shift, tuple(window.tolist()), flags=cv2.INTER_NEAREST, borderValue=fill)
        inside = (boxes - np.tile(corner, 2)).clip(0, np.tile(window, 2))
        kept = areas(inside) > self.min_visible * areas(boxes)
        results.update(img_shape=results["img"].shape[:2], gt_bboxes=HorizontalBoxes(inside[kept].astype(np.float32)))
        for key in ("gt_bboxes_labels", "gt_ignore_flags"):
            results[key] = results[key][rows[kept]]
        return results


@TRANSFORMS.register_module()
class PhotoNoise(BaseTransform):
    """A student's noise: colour, blur and grain.

    Args:
        strength: Scales every change.
        recolour: The share of photos whose hues are scrambled. Leave it at 0 where colour names a product.
    """

    def __init__(self, strength: float = 1.0, recolour: float = 0.0) -> None:
        import albumentations as A

        jitter = 0.3 * strength
        self.noise = A.Compose(
            [
                A.ColorJitter(jitter, jitter, jitter, hue=0.02 * strength, p=0.8),
                A.OneOf([A.ChannelShuffle(), A.ToGray(p=0.2)], p=recolour),
                A.OneOf([A.GaussianBlur(sigma_limit=(0.3, 0.3 + strength)), A.MotionBlur((3, 5))], p=0.25),
                A.GaussNoise((0.005, 0.005 + 0.03 * strength), per_channel=False, p=0.2),
            ]
        )

    def transform(self, results: Sample) -> Sample:
        # albumentations keeps a generator of its own, which every worker would inherit unchanged.
        self.noise.set_random_seed(np.random.randint(2**31))
        results["img"] = self.noise(image=np.ascontiguousarray(results["img"]))["image"]
        return results
