"""A labelled set from formats that have a file of outlines for each photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted

from ..structures import Product
from .annotations import MAX_PRODUCTS, Annotations, Boxes, Photo
from .coco import require_distinct
from .errors import InputError


@dataclass(frozen=True)
class Outline:
    """One item, as ``(N, 2)`` points in pixels for each of its visible parts. They are its mask if ``traced``."""

    photo: int
    name: str
    parts: Sequence[np.ndarray]
    traced: bool = False

    @property
    def box(self) -> np.ndarray:
        points = np.concatenate(self.parts)
        return np.concatenate([points.min(0), points.max(0)])


def from_outlines(
    source: Path, root: Path, files: list[Path], photos: list[Photo], names: Sequence[str], outlines: Sequence[Outline]
) -> Annotations:
    """Products take their ids from their places in ``names``, counted from 1."""
    if len(names) > MAX_PRODUCTS:
        raise InputError(f"{source}: more than the limit of {MAX_PRODUCTS:,} products")
    if not all(names):
        raise InputError(f"{source}: a class has no name")
    require_distinct(source, "product name", names)
    products = natsorted((Product(id_, name) for id_, name in enumerate(names, 1)), key=lambda product: product.name)
    label_of = {product.name: label for label, product in enumerate(products)}
    boxes = Boxes.of(
        [one.photo for one in outlines], [label_of[one.name] for one in outlines], [one.box for one in outlines]
    )
    masks = [[part.ravel().tolist() for part in one.parts] if one.traced else None for one in outlines]
    return Annotations(source, root, photos, products, boxes, masks, label_files=files)
