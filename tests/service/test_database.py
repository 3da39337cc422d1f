import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from helpers import cli
from service.grid_shop import APPLE, COLA, CREAM, GUM, NAMES, SOAP, TEA, TEA_BACK, photo_of
from service.running import eventually, ok
from sqlalchemy import text

from mmdet_aco import InputError
from mmdet_aco.service.storage.database import Database
from mmdet_aco.service.storage.tables import metadata


def test_the_migrations_give_todays_tables_and_a_newer_database_is_refused(database, tmp_path):
    url = database or f"sqlite:///{tmp_path}/till.db"
    with closing(Database(url)) as opened, opened.writing() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.execute(text("update alembic_version set version_num = '9999'"))
    with pytest.raises(InputError, match="newer mmdet_aco"):
        Database(url)


def test_a_database_that_cannot_be_used_is_named_without_its_password(tmp_path):
    (tmp_path / "notes.db").write_text("Not a database, though it is long enough to have had the header of one.")
    for url, cause in (
        (f"postgresql://till:secret@/chain?host={tmp_path}", "cannot be used"),
        (f"sqlite:///{tmp_path}/notes.db", "not a database"),
        ("mysql://till:secret@/chain", "must be postgresql"),
        ("till:secret", "must be postgresql"),
    ):
        with pytest.raises(InputError, match=cause) as raised:
            Database(url)
        assert "secret" not in str(raised.value)


def test_shops_share_products_and_keep_their_own_models_and_baskets(start, postgres, grid, tmp_path):
    assert cli("enroll", grid / "model", "--remove", APPLE, "--out", tmp_path / "smaller") == 0
    shutil.copy(grid / "prices.csv", dearer := tmp_path / "dearer.csv")
    dearer.write_text(dearer.read_text().replace("1.45", "1.95"))
    url = postgres.new_database()
    town, station = start("town", database=url), start("station", tmp_path / "smaller", database=url, prices=dearer)
    assert [product["name"] for product in ok(station.get("/v1/products"))["products"]] == NAMES
    assert [shop.product(APPLE)["recognised"] for shop in (town, station)] == [True, False]

    added = town.add(CREAM, CREAM, price="4.50")
    ok(station.change(COLA, name="Cola 1 l"))
    ok(town.change(GUM, retired=True))
    eventually(lambda: not station.product(GUM)["recognised"] and added["id"] in station.shop.till.now.labels)
    for shop, total in ((town, "8.05"), (station, "8.55")):
        basket = shop.bill(CREAM, COLA, SOAP)
        assert (basket["counts"], basket["total"]) == ({CREAM: 1, "Cola 1 l": 1, SOAP: 1}, total)

    assert town.get(f"/v1/baskets/{basket['id']}").status_code == 404
    station.sell(station.bill(TEA_BACK), {TEA: 1})
    assert [len(shop.product(TEA)["photos"]) for shop in (town, station)] == [1, 2]
    assert [shop.report()["total"]["baskets"] for shop in (town, station)] == [1, 2]

    with ThreadPoolExecutor() as pool:
        answers = pool.map(
            lambda shop, name: shop.post("/v1/products", json={"name": name}), (town, station), ("Tuna", "TUNA")
        )
        assert sorted(answer.status_code for answer in answers) == [201, 409]


def test_a_shop_answers_503_while_the_database_is_away_and_then_recovers(start, postgres):
    service = start(database=postgres.new_database())
    basket = service.bill(COLA)
    postgres.stop()
    try:
        answers = service.post("/v1/baskets", content=photo_of(COLA)), service.stranger.get("/health")
    finally:
        postgres.start()
    assert [answer.status_code for answer in answers] == [503, 503]
    assert service.sell(basket, {COLA: 1})["sale"]["learnt"] == 1
    assert service.report()["total"]["baskets"] == 1
