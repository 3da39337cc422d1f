"""The items that one shop's sales have named for one model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from .tables import learnt_items

_IDS_A_QUERY = 500


@dataclass(frozen=True)
class LearntItem:
    """``arrays`` is its row of ``Views``, and ``jpeg`` its crop."""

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


def product_ids(connection: Connection, shop: str, model: str) -> dict[int, int]:
    """Each item's product, by the item's id, oldest first."""
    table = learnt_items.c
    query = select(table.id, table.product_id).where(table.shop == shop, table.model == model)
    return dict(sorted(map(tuple, connection.execute(query))))


def arrays(connection: Connection, ids: Collection[int]) -> dict[int, bytes]:
    table, wanted, found = learnt_items.c, list(ids), {}
    for start in range(0, len(wanted), _IDS_A_QUERY):
        query = select(table.id, table.arrays).where(table.id.in_(wanted[start : start + _IDS_A_QUERY]))
        found |= {row.id: row.arrays for row in connection.execute(query)}
    return found


def jpeg(connection: Connection, id_: int) -> bytes | None:
    return connection.scalar(select(learnt_items.c.jpeg).where(learnt_items.c.id == id_))
