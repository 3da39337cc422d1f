"""From a sale to the items that are stored of it, and back to lessons. `till/sales` does the judging."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from safetensors.numpy import load, save

from ..gallery.gallery import Crops
from ..inference.crops import crop
from ..io.errors import listing
from ..io.photos import encode_photo
from ..till.reader import Reader
from ..till.sales.lesson import Lesson, lesson_of
from .products import Products
from .storage.learnt import LearntItem

# An encoder's output, by the digest of its crop.
Features = dict[bytes, np.ndarray]


@dataclass(frozen=True)
class SoldItem:
    basket_id: str
    product_id: int
    crops: Crops

    @classmethod
    def stored(cls, basket_id: str, product_id: int, arrays: bytes) -> "SoldItem":
        return cls(basket_id, product_id, Crops(**load(arrays)))


def remembering(reader: Reader, features: Features) -> Reader:
    """It describes each crop once, so a sale need not describe again what its receipt did."""
    if (encoder := reader.quick_encoder or reader.encoder) is None:
        return reader

    def encode(crops: np.ndarray) -> np.ndarray:
        keys = [hashlib.sha256(one).digest() for one in crops]
        if new := [row for row, key in enumerate(keys) if key not in features]:
            features.update(zip([keys[row] for row in new], encoder(crops[new]), strict=True))
        return np.stack([features[key] for key in keys])

    cached = replace(encoder, encode=encode)
    return replace(reader, quick_encoder=cached) if reader.quick_encoder else replace(reader, encoder=cached)


def items_of_sale(
    reader: Reader, products: Products, photo: np.ndarray, sold: Counter[int]
) -> tuple[list[LearntItem], str | None]:
    """The items whose names the sale settles, or none and the reason. ``sold`` is by product id."""
    if unseen := sold.keys() - {product.id for product in reader.card.products}:
        return [], f"the till does not know {listing(products[id_].name for id_ in sorted(unseen))} by sight"
    lesson = lesson_of(reader, photo, {products[id_].name: count for id_, count in sold.items()})
    if lesson.crops is None:
        return [], lesson.fault or "the sale does not say which item is which"
    return [
        LearntItem(products.by_name[name].id, save(vars(lesson.crops[np.array([row])])), encode_photo(crop(photo, box)))
        for row, (name, box) in enumerate(zip(lesson.names, lesson.boxes, strict=True))
    ], None


def lessons_of(items: Iterable[SoldItem], products: Products) -> list[Lesson]:
    """Under today's names, for items that come oldest first."""
    lessons = []
    for _, of_one_sale in groupby(items, key=lambda item: item.basket_id):
        names, crops = zip(*((products[item.product_id].name, item.crops) for item in of_one_sale), strict=True)
        lessons.append(Lesson(list(names), np.zeros((0, 4)), Crops.join(crops), ""))
    return lessons
