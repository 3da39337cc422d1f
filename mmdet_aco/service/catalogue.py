"""A manager's changes to the products. Each is stored before the till takes it up, and returns once it has."""

from typing import Any

from ..io.errors import InputError
from .cutouts import Cutouts
from .errors import Conflict, NotFound
from .prices import ShopPrices
from .products import ShopProduct
from .storage import catalogue, learnt
from .storage.database import Database
from .taught_till import TaughtTill


class CatalogueEditor:
    def __init__(self, database: Database, till: TaughtTill, prices: ShopPrices, cutouts: Cutouts) -> None:
        self._database, self._till, self._prices, self._cutouts = database, till, prices, cutouts

    def _png(self, cutout: str) -> bytes:
        if not self._till.model.can_learn:
            raise InputError("this model has no gallery to add photos to; only models from fit do")
        return self._cutouts[cutout].png

    def _taken_up(self, id_: int) -> ShopProduct:
        self._till.follow_catalogue()
        return self._till.now.products[id_]

    def add(self, cutout: str | None = None, **fields: Any) -> ShopProduct:
        """A request that is sent again finds its cut-out saved, and adds nothing."""
        with catalogue.changing(self._database) as (connection, known):
            id_ = catalogue.owner_of_cutout(connection, cutout) if cutout else None
            if id_ is None:
                id_ = catalogue.add_product(connection, known, **fields)
                if cutout:
                    catalogue.add_photo(connection, ShopProduct(id_, fields["name"]), cutout, self._png(cutout))
            elif known[id_].name != fields["name"]:
                raise Conflict(f"that cut-out is a photo of {known[id_].name} already")
        return self._taken_up(id_)

    def change(self, id_: int, **changes: Any) -> ShopProduct:
        self._prices.current(self._till.now.products)  # A new price overrules the list as it is now.
        with catalogue.changing(self._database) as (connection, known):
            catalogue.change_product(connection, known, id_, **changes)
            if "price" in changes:
                self._prices.overrule(connection, id_, changes["price"])
        return self._taken_up(id_)

    def add_photo(self, id_: int, cutout: str) -> ShopProduct:
        with catalogue.changing(self._database) as (connection, known):
            if (owner := catalogue.owner_of_cutout(connection, cutout)) is None:
                catalogue.add_photo(connection, known[id_], cutout, self._png(cutout))
            elif owner != id_:
                raise Conflict(f"that cut-out is a photo of {known[owner].name} already")
        return self._taken_up(id_)

    def delete_photo(self, id_: int, photo_id: int) -> ShopProduct:
        with catalogue.changing(self._database) as (connection, known):
            catalogue.delete_photo(connection, known[id_], photo_id)
        return self._taken_up(id_)

    def delete_learnt_item(self, id_: int, item_id: int) -> ShopProduct:
        product = self._till.now.products[id_]
        if item_id not in self._till.now.learnt.get(id_, ()):
            raise NotFound(f"{product.name} has no learnt photo {item_id}")
        with self._database.writing() as connection:
            learnt.delete(connection, item_id)
        self._till.follow_sales()
        return product
