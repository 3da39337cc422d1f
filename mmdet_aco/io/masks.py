"""COCO's masks. In memory a mask is an ``(H, W)`` uint8 array of 0 and 1."""

import warnings
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

Rle = dict[str, Any]


def _as_text(rle: Rle) -> Rle:
    counts = rle["counts"]
    return {
        "size": list(map(int, rle["size"])),
        "counts": counts if isinstance(counts, str) else counts.decode(),
    }


def to_rle(segmentation: Any, size: tuple[int, int]) -> Rle:
    """Polygons, plain RLE or compressed RLE as compressed RLE. Raises ValueError on anything else."""
    width, height = size
    try:
        if isinstance(segmentation, list):
            polygons = [np.clip(points, -width, 2 * max(size)).tolist() for points in segmentation if len(points) >= 6]
            return _as_text(coco_mask.merge(coco_mask.frPyObjects(polygons, height, width)))
        if list(segmentation["size"]) != [height, width]:
            raise ValueError(f"it is {segmentation['size']}, not the photo's height and width")
        if isinstance(segmentation["counts"], list):
            segmentation = coco_mask.frPyObjects(segmentation, height, width)
        return _as_text(segmentation)
    except (TypeError, KeyError, IndexError, AttributeError, OverflowError):
        raise ValueError("it is neither polygons nor RLE") from None


def encode(mask: np.ndarray) -> Rle:
    return _as_text(coco_mask.encode(np.asfortranarray(mask, np.uint8)))


def encode_patch(patch: np.ndarray, left: int, top: int, size: tuple[int, int]) -> Rle:
    """The RLE of a photo's mask that is empty outside ``patch``, without visiting the empty part."""
    width, height = size
    padded = np.zeros((len(patch) + 2, patch.shape[1]), bool)
    padded[1:-1] = patch
    # Runs go down the columns. It is quicker to sort the few changes than to transpose the patch.
    rows, columns = np.divmod(np.flatnonzero(padded[1:] != padded[:-1]), max(1, patch.shape[1]))
    counts = np.diff(np.sort((columns + left) * height + rows + top), prepend=0, append=width * height)
    return to_rle({"size": [height, width], "counts": counts.tolist()}, size)


def decode(rle: Rle) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools predates numpy 2's __array__.
        return coco_mask.decode(rle)


def area(rle: Rle) -> int:
    return int(coco_mask.area(rle))


def bounds(rle: Rle) -> tuple[float, float, float, float]:
    left, top, width, height = coco_mask.toBbox(rle).tolist()
    return left, top, left + width, top + height
