"""A basket's life: it is read, and then sold or voided. Each step is on disk before it is answered."""

import hashlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

from ..io.errors import InputError
from ..io.photos import encode_photo, size_of
from ..till.basket import Basket, Reason
from ..till.receipt import Receipt
from ..till.sales.lesson import MOST_ITEMS
from ..till.session import UNSETTLED
from .baskets import StoredBasket, new_id
from .cameras import Frame
from .errors import Conflict, NotFound
from .lanes import Lanes
from .learning import Features, items_of_sale, remembering
from .memory import ShortMemory
from .photos import Upload
from .prices import ShopPrices
from .products import Products
from .storage import learnt, ledger
from .storage.database import Database
from .taught_till import TaughtTill, TillState

# How long a photo waits for its sale, and how long its items wait after that in case the sale is corrected.
_OPEN_SECONDS, _SOLD_SECONDS = 1800, 300
# Requests for a camera all look alike. After this long, one with the same key is for another customer.
_CAMERA_RETRY_SECONDS = 600


@dataclass(frozen=True)
class Retry:
    """A request's ``Idempotency-Key``, and a digest of what it asks for."""

    key: str
    request: str
    has_photo: bool

    @classmethod
    def of(cls, key: str, lane: str, upload: Upload | None) -> "Retry":
        digest = hashlib.sha256(f"{lane}\n".encode())
        digest.update(upload.data if upload else b"")
        return cls(key, digest.hexdigest()[:32], upload is not None)


def _with_own_doubts(basket: Basket, products: Products, frame: Frame | None) -> Basket:
    """Add what the reader cannot know: that an item was moving, or that its product is no longer sold."""
    items = []
    for item in basket.items:
        doubts = list(item.doubts)
        if frame and frame.moves_in(item.box):
            doubts.append(UNSETTLED)
        if products[int(item.product.id)].retired:
            doubts.append(Reason("retired", f"{item.product.name} is retired"))
        on_sale = [name for name in item.alternatives if not products.by_name[name].retired]
        items.append(replace(item, doubts=tuple(doubts), alternatives=on_sale))
    reasons = dict.fromkeys([*basket.reasons, *(doubt for item in items for doubt in item.doubts)])
    return Basket(items, list(reasons), basket.unexplained)


@dataclass(frozen=True)
class _Waiting:
    """An open basket's photo, and what reading it found of its crops."""

    photo: Upload | np.ndarray
    features: Features

    @property
    def nbytes(self) -> int:
        photo = len(self.photo.data) if isinstance(self.photo, Upload) else self.photo.nbytes
        return photo + sum(row.nbytes for row in self.features.values())


class Checkout:
    """``read`` is called from one thread, and the methods that settle a basket from one other.

    Those only store what a sale teaches. The till takes it up in ``TaughtTill.follow_sales``.
    """

    def __init__(
        self,
        shop: str,
        database: Database,
        till: TaughtTill,
        prices: ShopPrices,
        lanes: Lanes,
        keep_photos: float | None,
    ) -> None:
        self._shop, self._database, self._till, self._prices = shop, database, till, prices
        self._lanes, self._keep_days = lanes, keep_photos
        self._photos = ShortMemory[_Waiting](_OPEN_SECONDS, most_bytes=64 << 20)
        self._items = ShortMemory[np.ndarray](_SOLD_SECONDS, most_bytes=32 << 20)
        self.memories = self._photos, self._items

    def basket(self, id_: str) -> StoredBasket:
        with self._database.reading() as connection:
            return ledger.basket(connection, self._shop, id_)

    def answered(self, retry: Retry | None) -> StoredBasket | None:
        """The basket that an earlier request with this key made."""
        if retry is None:
            return None
        with self._database.reading() as connection:
            earlier = ledger.basket_with_key(connection, self._shop, retry.key)
        if earlier and earlier.request != retry.request:
            raise InputError("this Idempotency-Key was used for another photo or lane; each basket needs its own")
        if earlier and not retry.has_photo and time.time() - earlier.created > _CAMERA_RETRY_SECONDS:
            raise InputError(f"this Idempotency-Key is that of the earlier basket {earlier.id}; each needs its own")
        return earlier

    def _receipt(self, id_: str, basket: Basket, now: TillState, factors: np.ndarray) -> dict[str, Any]:
        prices = self._prices.current(now.products)
        items = [replace(item, box=item.box * factors) for item in basket.items]
        in_file = Basket(items, basket.reasons, [box * factors for box in basket.unexplained])
        receipt = Receipt(id_, in_file, prices, self._till.model.folder.id).to_json()
        for item in receipt["items"]:
            ids = [now.products.by_name[name].id for name in (item["name"], *item["alternatives"])]
            item |= {"product_id": ids[0], "alternative_ids": ids[1:]}
        of_items = {doubt for item in basket.items for doubt in item.doubts}
        return receipt | {"basket_reasons": [reason.text for reason in basket.reasons if reason not in of_items]}

    def read(self, source: Upload | Frame, lane: str, retry: Retry | None = None) -> StoredBasket:
        if earlier := self.answered(retry):
            return earlier
        id_, now = new_id(), self._till.now
        if isinstance(source, Upload):
            frame, photo, size = None, source.for_model(now.reader.card), source.size
        else:
            frame, photo, size = source, source.pixels.copy(), size_of(source.pixels)
        waiting = _Waiting(source if isinstance(source, Upload) else photo, {})
        basket = _with_own_doubts(remembering(now.reader, waiting.features).read(photo), now.products, frame)
        self._lanes.note_reading(lane, basket.reasons)
        receipt = self._receipt(id_, basket, now, np.tile(np.divide(size, size_of(photo)), 2))
        receipt["size"] = size
        key, request = (retry.key, retry.request) if retry else (None, None)
        stored = StoredBasket(
            id_, self._shop, lane, time.time(), date.today(), key, request, receipt["needs_review"], receipt
        )
        with self._database.writing() as connection:
            ledger.add_basket(connection, stored)
        self._photos.put(id_, waiting, waiting.nbytes)
        return stored

    def _pixels(self, id_: str) -> np.ndarray | None:
        photo = waiting.photo if (waiting := self._photos.get(id_)) else None
        return photo.for_model(self._till.now.reader.card) if isinstance(photo, Upload) else photo

    def jpeg(self, id_: str) -> bytes:
        """The photo as any browser shows it, with none of its file's metadata."""
        if (photo := self._pixels(id_)) is not None:
            return encode_photo(photo)
        with self._database.reading() as connection:
            if kept := ledger.kept_photo(connection, ledger.basket(connection, self._shop, id_).id):
                return kept
        raise NotFound(f"the photo of basket {id_} is not kept")

    def _sale(self, basket: StoredBasket, sold: Counter[int], products: Products) -> dict[str, Any]:
        """A product that is on the receipt, or in the sale that this replaces, keeps the price that was shown."""
        current = self._prices.current(products) or {}
        earlier = [*basket.receipt["items"], *(basket.sale["lines"] if basket.sale else ())]
        shown = {line["product_id"]: line["unit_price"] for line in earlier}
        lines: list[dict[str, Any]] = []
        for id_, quantity in sold.items():
            name = products[id_].name
            price = shown.get(id_) or (f"{current[name]:f}" if name in current else None)
            lines.append({"product_id": id_, "name": name, "quantity": quantity, "unit_price": price})
        if not all(line["unit_price"] for line in lines):
            return {"lines": lines, "total": None}
        total = sum((Decimal(line["unit_price"]) * line["quantity"] for line in lines), Decimal(0))
        return {"lines": lines, "total": f"{total:f}"}

    def _settle(self, basket: StoredBasket, items: Sequence[learnt.LearntItem] = (), jpeg: bytes = b"") -> StoredBasket:
        with self._database.writing() as connection:
            ledger.settle(connection, basket)
            learnt.delete_of_basket(connection, basket.id)
            learnt.add(connection, self._shop, self._till.model.id, basket.id, items, MOST_ITEMS)
            if jpeg and self._keep_days:
                ledger.keep_photo(connection, basket.id, jpeg, time.time() + self._keep_days * 86400)
        if basket.state != "open":
            self._photos.forget(basket.id)
        return basket

    def _lesson(
        self, basket: StoredBasket, photo: np.ndarray | None, sold: Counter[int], now: TillState
    ) -> tuple[list[learnt.LearntItem], str | None]:
        if not self._till.model.can_learn:
            return [], "this model has no gallery"
        if photo is not None:
            boxes = [*(item["box"] for item in basket.receipt["items"]), *basket.receipt["unexplained"]]
            in_photo = np.reshape(boxes, (-1, 4)) * photo.shape[1] / basket.receipt["size"][0]
            self._items.put(basket.id, self._till.model.items_alone(photo, in_photo), photo.nbytes)
        elif (photo := self._items.get(basket.id)) is None:
            return [], "its photo is no longer in memory"
        features = waiting.features if (waiting := self._photos.get(basket.id)) else {}
        return items_of_sale(remembering(now.reader, features), now.products, photo, sold)

    def report_sale(self, id_: str, counts: Mapping[str, int]) -> StoredBasket:
        """``counts`` are by name, SKU or barcode."""
        basket, now, sold = self.basket(id_), self._till.now, Counter[int]()
        for text, count in counts.items():
            sold += Counter({now.products.the_one_called(text).id: count})
        if basket.voided:
            raise Conflict(f"basket {id_} is void; take the void back first")
        if basket.sale and basket.sold == sold:
            return basket
        photo = self._pixels(id_)
        items, reason = self._lesson(basket, photo, sold, now)
        sale = self._sale(basket, sold, now.products) | {"learnt": len(items), "not_learnt": reason}
        jpeg = encode_photo(photo) if self._keep_days and photo is not None else b""
        return self._settle(replace(basket, sale=sale), items, jpeg)

    def take_back_sale(self, id_: str) -> StoredBasket:
        return self._settle(replace(self.basket(id_), sale=None))

    def void(self, id_: str) -> StoredBasket:
        return self._settle(replace(self.basket(id_), sale=None, voided=True))

    def take_back_void(self, id_: str) -> StoredBasket:
        basket = self.basket(id_)
        return self._settle(replace(basket, voided=False)) if basket.voided else basket
