"""From a sale to the items that are stored of it, and from those back to exemplars. `till/sales` does the judging."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from safetensors.numpy import load, save

from ..gallery.gallery import Crops, Gallery
from ..gallery.views import Views
from ..inference.crops import crop
from ..io.errors import listing
from ..io.photos import encode_photo
from ..till.reader import Reader
from ..till.sales.lesson import Lesson, lesson_of, lesson_views
from .products import Products
from .storage.learnt import LearntItem


@dataclass(frozen=True)
class SoldItem:
    basket_id: str
    product_id: int
    crops: Crops

    @classmethod
    def stored(cls, basket_id: str, product_id: int, arrays: bytes) -> "SoldItem":
        return cls(basket_id, product_id, Crops(**load(arrays)))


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


def sold_views(gallery: Gallery, product_ids: Sequence[int], items: Iterable[SoldItem]) -> Views | None:
    """Exemplars for a gallery whose labels are these products. The items come oldest first."""
    lessons = []
    for _, of_one_sale in groupby(items, key=lambda item: item.basket_id):
        names, crops = zip(*((str(item.product_id), item.crops) for item in of_one_sale), strict=True)
        lessons.append(Lesson(list(names), np.zeros((0, 4)), Crops.join(crops), ""))
    return lesson_views(gallery, list(map(str, product_ids)), lessons)
