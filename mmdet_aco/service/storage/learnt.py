"""The items that one shop's sales have named for one model."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, Row, select

from .tables import learnt_items

_IDS_A_QUERY = 500


@dataclass(frozen=True)
class LearntItem:
    """``arrays`` is its row of ``Crops``, and ``jpeg`` its crop."""

    product_id: int
    arrays: bytes
    jpeg: bytes


def add(connection: Connection, shop: str, model: str, basket_id: str, items: Sequence[LearntItem], keep: int) -> None:
    """Only the latest ``keep`` of each product stay."""
    table = learnt_items.c
    for item in items:
        connection.execute(learnt_items.insert(), {"shop": shop, "model": model, "basket_id": basket_id, **vars(item)})
    for product_id in {item.product_id for item in items}:
        own = select(table.id).where(table.shop == shop, table.model == model, table.product_id == product_id)
        connection.execute(learnt_items.delete().where(table.id.in_(own.order_by(table.id.desc()).offset(keep))))


def delete_of_basket(connection: Connection, basket_id: str) -> None:
    connection.execute(learnt_items.delete().where(learnt_items.c.basket_id == basket_id))


def delete(connection: Connection, id_: int) -> None:
    connection.execute(learnt_items.delete().where(learnt_items.c.id == id_))


def ids(connection: Connection, shop: str, model: str) -> list[int]:
    """Oldest first."""
    table = learnt_items.c
    return sorted(connection.scalars(select(table.id).where(table.shop == shop, table.model == model)))


def rows(connection: Connection, ids: Collection[int]) -> Iterator[Row]:
    """Each one's ``id``, ``basket_id``, ``product_id`` and ``arrays``."""
    table, wanted = learnt_items.c, list(ids)
    query = select(table.id, table.basket_id, table.product_id, table.arrays)
    for start in range(0, len(wanted), _IDS_A_QUERY):
        yield from connection.execute(query.where(table.id.in_(wanted[start : start + _IDS_A_QUERY])))


def jpeg(connection: Connection, id_: int) -> bytes | None:
    return connection.scalar(select(learnt_items.c.jpeg).where(learnt_items.c.id == id_))
