"""Flagged baskets, kept as a COCO data set for a person to correct."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..structures import Product
from .annotations import Photo
from .coco import box_rows, read_coco, write_coco
from .files import PathLike, refuse_overwrite
from .photos import size_of, write_photo


class FlaggedBaskets:
    """``flagged.json`` and ``flagged/`` in a folder. It adds to what an earlier run left there."""

    def __init__(self, folder: PathLike, products: Sequence[Product]) -> None:
        self.file = Path(folder, "flagged.json")
        self.records: list[tuple[Photo, list[dict[str, Any]]]] = []
        # Annotation tools want whole numbers from 1 for ids, and match categories by name.
        self.products = {product.name: Product(id_, product.name) for id_, product in enumerate(products, 1)}
        if not self.file.exists():
            refuse_overwrite(self.file.with_suffix(""))
            return
        saved = read_coco(self.file)
        labels = saved.labels_in(list(self.products))
        for photo, rows in zip(saved.photos, saved.rows, strict=True):
            self.records.append((photo, box_rows(saved.boxes.xyxy[rows], (labels[rows] + 1).tolist())))

    def add(self, pixels: np.ndarray, boxes: Sequence[np.ndarray], names: Sequence[str]) -> None:
        number = 1 + max((int(photo.id) for photo, _ in self.records), default=0)
        photo = Photo(number, f"basket_{number:06d}.jpg", *size_of(pixels))
        write_photo(self.file.with_suffix("") / photo.name, pixels)
        self.records.append((photo, box_rows(np.array(boxes), [self.products[name].id for name in names])))
        write_coco(self.file, list(self.products.values()), self.records)
