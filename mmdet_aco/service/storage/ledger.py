"""One shop's baskets, and the sums over them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date

from sqlalchemy import Connection, bindparam, exists, func, select

from ..baskets import StoredBasket
from ..errors import NotFound
from .database import add_to
from .tables import baskets, corrections, kept_photos, tallies

_WITH_KEY = select(baskets).where(baskets.c.shop == bindparam("shop"), baskets.c.idempotency_key == bindparam("key"))


def basket(connection: Connection, shop: str, id_: str, lock: bool = False) -> StoredBasket:
    query = select(baskets).where(baskets.c.id == id_, baskets.c.shop == shop)
    if (row := connection.execute(query.with_for_update() if lock else query).first()) is None:
        raise NotFound(f"there is no basket {id_}")
    return StoredBasket(**row._asdict())


def basket_with_key(connection: Connection, shop: str, key: str) -> StoredBasket | None:
    row = connection.execute(_WITH_KEY, {"shop": shop, "key": key}).first()
    return None if row is None else StoredBasket(**row._asdict())


def latest(connection: Connection, shop: str, lane: str | None, most: int, before: str | None) -> list[StoredBasket]:
    """Newest first."""
    query = select(baskets).where(baskets.c.shop == shop).order_by(baskets.c.id.desc()).limit(most)
    if lane:
        query = query.where(baskets.c.lane == lane)
    if before:
        query = query.where(baskets.c.id < before)
    return [StoredBasket(**row._asdict()) for row in connection.execute(query)]


def _count_change(connection: Connection, before: StoredBasket | None, after: StoredBasket) -> None:
    tally, missed, extra = after.tally(), after.missed, after.extra
    if before:
        tally.subtract(before.tally())
        missed.subtract(before.missed)
        extra.subtract(before.extra)
    where = {"shop": after.shop, "day": after.day, "lane": after.lane}
    # In one order, or two transactions could each wait for a row that the other holds.
    add_to(connection, tallies, [where | {"measure": key, "amount": n} for key, n in sorted(tally.items()) if n])
    changes = [{"product_id": id_, "missed": missed[id_], "extra": extra[id_]} for id_ in sorted({*missed, *extra})]
    add_to(connection, corrections, [where | change for change in changes])


def add_basket(connection: Connection, new: StoredBasket) -> None:
    connection.execute(baskets.insert(), vars(new))
    _count_change(connection, None, new)


def settle(connection: Connection, after: StoredBasket) -> None:
    """Store a basket's sale, its void, or the lack of both. A photo that was kept for an earlier sale goes."""
    before = basket(connection, after.shop, after.id, lock=True)
    connection.execute(baskets.update().where(baskets.c.id == after.id), {"voided": after.voided, "sale": after.sale})
    if after.sale is None:
        connection.execute(kept_photos.delete().where(kept_photos.c.basket_id == after.id))
    _count_change(connection, before, after)


def daily_tallies(connection: Connection, shop: str, since: date) -> dict[tuple[date, str], Counter[str]]:
    """By day and lane."""
    found: dict[tuple[date, str], Counter[str]] = defaultdict(Counter)
    for _, day, lane, measure, amount in connection.execute(
        select(tallies).where(tallies.c.shop == shop, tallies.c.day >= since)
    ):
        found[day, lane][measure] = amount
    return dict(found)


def lane_tallies(connection: Connection, shop: str, since: date = date.min) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    groups = tallies.c.lane, tallies.c.measure
    query = select(*groups, func.sum(tallies.c.amount)).where(tallies.c.shop == shop, tallies.c.day >= since)
    for lane, measure, amount in connection.execute(query.group_by(*groups)):
        found[lane][measure] = int(amount)
    return dict(found)


def most_corrected(
    connection: Connection, shop: str, since: date, lane: str | None, most: int
) -> list[tuple[int, int, int]]:
    """Product ids, each with the items of it that were missed, and those that were billed in error."""
    table = corrections.c
    missed, extra = func.sum(table.missed), func.sum(table.extra)
    query = select(table.product_id, missed, extra).where(table.shop == shop, table.day >= since)
    if lane:
        query = query.where(table.lane == lane)
    query = query.group_by(table.product_id).having(missed + extra > 0)
    return [
        tuple(row) for row in connection.execute(query.order_by((missed + extra).desc(), table.product_id).limit(most))
    ]


def keep_photo(connection: Connection, basket_id: str, jpeg: bytes, expires: float) -> None:
    connection.execute(kept_photos.delete().where(kept_photos.c.basket_id == basket_id))
    connection.execute(kept_photos.insert(), {"basket_id": basket_id, "expires": expires, "jpeg": jpeg})


def kept_photo(connection: Connection, basket_id: str) -> bytes | None:
    table = kept_photos.c
    return connection.scalar(select(table.jpeg).where(table.basket_id == basket_id, table.expires > time.time()))


def photographed_sales(connection: Connection, shop: str) -> Iterator[tuple[StoredBasket, bytes]]:
    """Each sale whose photo is still kept, oldest first."""
    query = select(baskets, kept_photos.c.jpeg).select_from(kept_photos.join(baskets))
    query = query.where(baskets.c.shop == shop, kept_photos.c.expires > time.time()).order_by(kept_photos.c.basket_id)
    for row in connection.execute(query.execution_options(yield_per=16)):
        columns = row._asdict()
        jpeg = columns.pop("jpeg")
        yield StoredBasket(**columns), jpeg


def has_expired_photos(connection: Connection) -> bool:
    return connection.scalar(select(exists().where(kept_photos.c.expires <= time.time()))) or False


def delete_expired_photos(connection: Connection) -> None:
    connection.execute(kept_photos.delete().where(kept_photos.c.expires <= time.time()))
