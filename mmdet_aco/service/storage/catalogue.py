"""Products and their photos, which all shops share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, select

from ...structures import Product
from ..errors import Conflict, NotFound
from ..products import Products, ShopProduct
from .database import Database, insert_new
from .tables import catalogue_version, model_labels, photo_views, product_photos, products

MOST_PHOTOS = 24


def version(connection: Connection) -> int:
    return connection.execute(select(catalogue_version.c.version)).scalar_one()


def read_products(connection: Connection) -> Products:
    # The version is read first. If a change lands after it, the next look sees a higher one and reads again.
    seen, photos = version(connection), defaultdict(list)
    ids = select(product_photos.c.id, product_photos.c.product_id).order_by(product_photos.c.id)
    for photo_id, product_id in connection.execute(ids):
        photos[product_id].append(photo_id)

    def product(row: Any) -> ShopProduct:
        price, former = row.price and Decimal(row.price), tuple(row.former_names)
        return ShopProduct(row.id, row.name, former, row.sku, row.barcode, price, row.retired, tuple(photos[row.id]))

    return Products(map(product, connection.execute(select(products))), seen)


@contextmanager
def changing(database: Database) -> Iterator[tuple[Connection, Products]]:
    """A transaction in which no other shop can change the catalogue, with the products as they are at its start."""
    with database.writing() as connection:
        connection.execute(catalogue_version.update().values(version=catalogue_version.c.version + 1))
        yield connection, read_products(connection)


def _columns(product: ShopProduct) -> dict[str, Any]:
    columns = {name: getattr(product, name) for name in ("name", "former_names", "sku", "barcode", "retired")}
    return columns | {"price": None if product.price is None else f"{product.price:f}"}


def _insert(connection: Connection, product: ShopProduct) -> int:
    return connection.execute(products.insert().returning(products.c.id), _columns(product)).scalar_one()


def _update(connection: Connection, product: ShopProduct) -> None:
    connection.execute(products.update().where(products.c.id == product.id), _columns(product))


def add_product(connection: Connection, known: Products, **fields: Any) -> int:
    product = ShopProduct(0, **fields)
    known.check_free(product.words)
    return _insert(connection, product)


def change_product(connection: Connection, known: Products, id_: int, **changes: Any) -> None:
    before = known[id_]
    after = replace(before, **changes)
    known.check_free(set(after.words) - set(before.words), id_)
    former = tuple(name for name in dict.fromkeys([*before.former_names, before.name]) if name != after.name)
    _update(connection, replace(after, former_names=former))


def _alike(known: Products, product: Product) -> list[ShopProduct]:
    """Those with its name in another spelling or as a former one, and those with its barcode. An SKU may be chance."""
    by_name = [other for other in known.called(product.name) if product.name not in (other.sku, other.barcode)]
    return by_name + (known.called(product.barcode) if product.barcode else [])


def product_ids_of(database: Database, model: str, labels: Sequence[Product]) -> list[int]:
    """The product that each of a model's labels means. The first time, they are matched by name or barcode."""
    stored = select(model_labels.c.product_id).where(model_labels.c.model == model).order_by(model_labels.c.label)
    with changing(database) as (connection, known):
        if ids := list(connection.scalars(stored)):
            return ids
        named = {known.by_name[one.name].id for one in labels if one.name in known.by_name}
        for one in labels:
            same = known.by_name.get(one.name)
            if same is None:
                # Two labels never become one product.
                same = next((other for other in _alike(known, one) if other.id not in {*named, *ids}), None)
            sku, barcode = (code if code and not known.called(code) else None for code in (one.sku, one.barcode))
            if same:
                former = same.former_names if known.called(one.name) else (*same.former_names, one.name)
                codes = same.sku or sku, same.barcode or barcode
                _update(connection, replace(same, former_names=former, sku=codes[0], barcode=codes[1]))
            ids.append(same.id if same else _insert(connection, ShopProduct(0, one.name, (), sku, barcode)))
        rows = [{"model": model, "label": label, "product_id": id_} for label, id_ in enumerate(ids)]
        connection.execute(model_labels.insert(), rows)
        return ids


def knows_model(connection: Connection, model: str) -> bool:
    return connection.execute(select(model_labels).where(model_labels.c.model == model).limit(1)).first() is not None


def owner_of_cutout(connection: Connection, cutout: str) -> int | None:
    """The product that a cut-out was saved to, if it was."""
    return connection.scalar(select(product_photos.c.product_id).where(product_photos.c.cutout == cutout))


def add_photo(connection: Connection, product: ShopProduct, cutout: str, png: bytes) -> None:
    if len(product.photos) >= MOST_PHOTOS:
        raise Conflict(f"{product.name} has {MOST_PHOTOS} photos, which is the limit; delete one first")
    connection.execute(product_photos.insert(), {"product_id": product.id, "cutout": cutout, "png": png})


def delete_photo(connection: Connection, product: ShopProduct, photo_id: int) -> None:
    if photo_id not in product.photos:
        raise NotFound(f"{product.name} has no added photo {photo_id}")
    connection.execute(product_photos.delete().where(product_photos.c.id == photo_id))


def photo(connection: Connection, photo_id: int) -> bytes | None:
    return connection.scalar(select(product_photos.c.png).where(product_photos.c.id == photo_id))


def stored_views(connection: Connection, model: str) -> dict[int, bytes]:
    rows = connection.execute(select(photo_views.c.photo_id, photo_views.c.arrays).where(photo_views.c.model == model))
    return {row.photo_id: row.arrays for row in rows}


def store_views(connection: Connection, model: str, photo_id: int, arrays: bytes) -> None:
    still_there = select(product_photos.c.id).where(product_photos.c.id == photo_id).with_for_update(read=True)
    if connection.scalar(still_there):
        connection.execute(
            insert_new(connection, photo_views), {"model": model, "photo_id": photo_id, "arrays": arrays}
        )
