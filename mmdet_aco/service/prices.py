"""A shop's prices come from its price list and from the Products page. Whichever changed a price last holds."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, select

from ..io.files import PathLike
from ..io.prices import PriceList
from .products import Products
from .storage.database import Database
from .storage.tables import overruled_prices


@dataclass(frozen=True)
class _Merged:
    products: Products
    listed: Mapping[str, Decimal]
    prices: Mapping[str, Decimal] | None


class ShopPrices:
    """``options`` are those of ``PriceList``."""

    def __init__(
        self, database: Database, shop: str, products: Products, path: PathLike | None, **options: Any
    ) -> None:
        self._database, self._shop, self._lock = database, shop, threading.Lock()
        self._list = PriceList(path, **self._naming(products), **options) if path else None
        self._merged: _Merged | None = None
        self._unlisted: Mapping[str, Decimal] = {}

    @staticmethod
    def _naming(products: Products) -> dict[str, Any]:
        return {
            "products": [product.plain() for product in products.by_id.values()],
            "former_names": {name: product.name for name, product in products.by_former_name.items()},
        }

    def current(self, products: Products) -> Mapping[str, Decimal] | None:
        """By name, or None if the shop has no prices at all. A retired product has none."""
        with self._lock:
            listed = self._listed(products)
            if not (self._merged and self._merged.products is products and self._merged.listed is listed):
                self._merged = _Merged(products, listed, self._merge(products, listed))
            return self._merged.prices

    def _listed(self, products: Products) -> Mapping[str, Decimal]:
        if self._list is None:
            return self._unlisted
        if self._merged and self._merged.products is not products:
            self._list.use(**self._naming(products))
        return self._list.current()

    def _merge(self, products: Products, listed: Mapping[str, Decimal]) -> Mapping[str, Decimal] | None:
        table, overruled = overruled_prices, set()
        with self._database.writing() as connection:
            for row in connection.execute(select(table).where(table.c.shop == self._shop)).all():
                now = listed.get(products.by_id[row.product_id].name) if row.product_id in products.by_id else None
                if now in (None, Decimal(row.listed)):
                    overruled.add(row.product_id)
                else:
                    self._withdraw(connection, row.product_id)
        prices = {}
        for product in products.by_id.values():
            price = product.price if product.id in overruled else listed.get(product.name, product.price)
            if price is not None and not product.retired:
                prices[product.name] = price
        return prices if prices or self._list else None

    def _withdraw(self, connection: Connection, product_id: int) -> None:
        table = overruled_prices
        connection.execute(table.delete().where(table.c.shop == self._shop, table.c.product_id == product_id))

    def overrule(self, connection: Connection, product_id: int, price: Decimal | None) -> None:
        """Note that a manager has set this price, over what the list says now. None goes back to the list's."""
        self._withdraw(connection, product_id)
        merged = self._merged
        product = merged and merged.products.by_id.get(product_id)
        if price is not None and merged and product and (listed := merged.listed.get(product.name)):
            row = {"shop": self._shop, "product_id": product_id, "listed": f"{listed:f}"}
            connection.execute(overruled_prices.insert(), row)
