import io
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from service.grid_shop import APPLE, CODES, COLA, CORN, SOAP, TEA, counter_with, photo_of
from service.running import eventually, ok, refusal

from mmdet_aco import Till
from mmdet_aco.io.photos import decode_photo, encode_photo, resize
from mmdet_aco.service.memory import ShortMemory
from mmdet_aco.service.photos import MAX_BYTES


def stored_pictures(data):
    """The size of every JPEG in any table."""
    with closing(sqlite3.connect(data / "till.db")) as database:
        tables = [name for (name,) in database.execute("select name from sqlite_master where type = 'table'")]
        cells = [cell for table in tables for row in database.execute(f"select * from {table}") for cell in row]
    return {Image.open(io.BytesIO(cell)).size for cell in cells if isinstance(cell, bytes) and cell[:2] == b"\xff\xd8"}


@pytest.mark.parametrize("scale", [1, 8])
def test_a_receipt_is_that_of_checkout_as_a_body_or_a_form(shared, grid, tmp_path, scale):
    data = encode_photo(resize(counter_with(COLA, COLA, SOAP), (384 * scale, 288 * scale)))
    (tmp_path / "a.jpg").write_bytes(data)
    expected = Till(grid / "model", grid / "prices.csv")(tmp_path / "a.jpg").to_json()
    assert (expected["counts"], expected["total"], expected["needs_review"]) == ({COLA: 2, SOAP: 1}, "5.65", False)
    for how in ({"content": data, "headers": {"Content-Type": "image/jpeg"}}, {"files": {"any": ("a.jpg", data)}}):
        basket = ok(shared.cashier.post("/v1/baskets", **how))
        items = [{key: item[key] for key in expected["items"][0]} for item in basket["items"]]
        assert {key: basket[key] for key in expected} | {"image": "a.jpg", "items": items} == expected
        assert (basket["state"], basket["sale"], basket["size"]) == ("open", None, [384 * scale, 288 * scale])
        assert ok(shared.get(f"/v1/baskets/{basket['id']}")) == basket


def test_a_retry_makes_no_second_basket_even_at_once_or_after_a_restart(start, database):
    def send(service, photo=photo_of(COLA), lane="1"):  # noqa: B008
        return service.post("/v1/baskets", content=photo, params={"lane": lane}, headers={"Idempotency-Key": "k 1"})

    service = start(database=database)
    with ThreadPoolExecutor(6) as pool:
        (id_,) = {ok(answer)["id"] for answer in pool.map(send, [service] * 6)}
    service = start(database=database)
    assert ok(send(service))["id"] == id_
    for other in (send(service, photo_of(SOAP)), send(service, lane="2")):
        assert refusal(other)[0] == 422
        assert "Idempotency-Key" in other.text
    assert service.report()["total"]["baskets"] == 1


def test_a_sale_goes_by_name_sku_or_barcode_and_can_be_replaced_or_taken_back(start, database):
    service = start(database=database)
    basket = service.bill(COLA, COLA, SOAP)
    sku, barcode = CODES[COLA][0], CODES[SOAP][1]
    sale = service.cashier.sell(basket, {sku: 1, "cola  LARGE": 1, barcode.lstrip("0"): 1, TEA: 0})["sale"]
    assert (sale["counts"], sale["total"], sale["corrected"]) == ({COLA: 2, SOAP: 1}, "5.65", False)
    assert service.sell(basket, {COLA: 2, SOAP: 1})["sale"] == sale

    changed = service.sell(basket, {COLA: 2})
    assert (changed["sale"]["total"], changed["sale"]["corrected"], changed["total"]) == ("4.20", True, "5.65")
    assert ok(service.get(f"/v1/baskets/{basket['id']}")) == changed
    assert ok(service.delete(f"/v1/baskets/{basket['id']}/sale")) == basket
    assert [service.report()["total"][key] for key in ("baskets", "sold", "overcharged")] == [1, 0, "0.00"]


def test_a_void_takes_back_the_sale_and_can_itself_be_taken_back(service):
    basket = service.bill(COLA)
    path = f"/v1/baskets/{basket['id']}"
    sold = service.sell(basket, {COLA: 1})
    assert ok(service.delete(f"{path}/void")) == sold
    for _ in range(2):
        assert ok(service.cashier.put(f"{path}/void")) == basket | {"state": "void"}
    assert [photo["source"] for photo in service.product(COLA)["photos"]] == ["model"]
    assert service.put(f"{path}/sale", json={"counts": {COLA: 1}}).status_code == 409
    assert [service.report()["total"][key] for key in ("voided", "sold")] == [1, 0]
    assert ok(service.delete(f"{path}/void")) == basket


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"counts": {"Caviar": 1}}', "'Caviar'"),
        (b'{"counts": {"C-1": -1}}', "greater than or equal to 0"),
        (b'{"counts": {"C-1": 1.5}}', "integer"),
        (b'{"counts": {"C-1": true}}', "integer"),
        (b'{"counts": {"C-1": NaN}}', "integer"),
        (b'{"counts": {"C-1": 1000}}', "999"),
        (b'{"counts": {"\\ud800\\u0000": 1}}', "counts"),
        (b'{"count": {}}', "counts"),
        (b"{", "JSON"),
    ],
)
def test_a_bad_sale_is_refused_and_leaves_the_basket_open(shared, body, cause):
    path = f"/v1/baskets/{shared.bill(COLA)['id']}"
    status, detail = refusal(shared.put(f"{path}/sale", content=body, headers={"Content-Type": "application/json"}))
    assert status == 422
    assert cause in detail
    assert ok(shared.get(path))["state"] == "open"


def test_baskets_are_listed_newest_first_a_page_at_a_time(shared):
    ids = [shared.bill(APPLE, lane="listed")["id"] for _ in range(3)]
    shared.bill(APPLE)
    first = ok(shared.get("/v1/baskets?lane=listed&limit=2"))["baskets"]
    second = ok(shared.get(f"/v1/baskets?lane=listed&before={first[-1]['id']}"))["baskets"]
    assert [basket["id"] for basket in first + second] == ids[::-1]
    assert shared.get("/v1/baskets/nothing").status_code == 404


def huge_png():
    Image.new("1", (9000, 9000)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        (dict, 422, "no photo"),
        (lambda: {"content": b"plain words"}, 422, "not a photo"),
        (lambda: {"headers": {"Content-Type": "image/jpeg"}, "params": {"lane": "1"}}, 422, "not a photo"),
        (lambda: {"content": photo_of(COLA)[:5000]}, 422, "damaged"),
        (lambda: {"content": huge_png()}, 413, "pixels"),
        (lambda: {"content": bytes(MAX_BYTES + 1)}, 413, "limit"),
        (lambda: {"content": (bytes(1 << 20) for _ in range(26))}, 413, "limit"),
        (lambda: {"files": {"photo": (None, "a.jpg")}}, 422, "no file"),
        (lambda: {"files": [("a", photo_of()), ("b", photo_of())]}, 422, "Too many files"),
        (lambda: {"content": b"?", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 422, "form"),
        (lambda: {"params": {"lane": "9"}}, 404, "no camera"),
        (lambda: {"content": photo_of(), "params": {"lane": "../x"}}, 422, "lane"),
    ],
)
def test_what_is_no_photo_is_refused_with_the_cause(shared, request_, status, cause):
    before = shared.report()["total"]["baskets"]
    answer = shared.post("/v1/baskets", **request_())
    assert answer.status_code == status
    assert cause in answer.json()["detail"]
    assert shared.report()["total"]["baskets"] == before


def test_a_path_is_never_opened(shared, grid):
    path = str(grid / "exemplars" / COLA / "front.jpg")
    for request in (
        {"content": path},
        {"json": {"photo": path}},
        {"params": {"lane": path}},
        {"params": {"lane": "0"}},
    ):
        for route in ("/v1/baskets", "/v1/cutouts"):
            assert shared.post(route, **request).status_code in (404, 422)


def test_overload_is_refused_at_once_and_passes(service):
    release = threading.Event()
    service.shop.reading.thread.submit(release.wait)
    with ThreadPoolExecutor(20) as pool:
        answers = [pool.submit(service.post, "/v1/baskets", content=photo_of(COLA)) for _ in range(20)]
        try:
            eventually(lambda: sum(answer.done() for answer in answers) == 4)
            assert ok(service.stranger.get("/health")) == {"status": "ok"}
        finally:
            release.set()
    refused = [answer.result() for answer in answers if not answer.result().is_success]
    assert [(answer.status_code, answer.headers["retry-after"]) for answer in refused] == [(503, "1")] * 4
    assert service.report()["total"]["baskets"] == 16


def test_only_crops_are_stored_and_the_photo_goes_with_the_sale(service, monkeypatch):
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "rollover", lambda _: pytest.fail("an upload went to disk"))
    photo = photo_of(CORN)
    basket = ok(service.post("/v1/baskets", files={"photo": photo + bytes(2 << 20) + photo[-2:]}))
    path = f"/v1/baskets/{basket['id']}/photo"
    assert np.abs(decode_photo("", service.get(path).content).astype(int) - counter_with(CORN)).mean() < 3
    assert stored_pictures(service.data) == set()
    service.sell(basket, {CORN: 1})
    assert service.get(path).status_code == 404
    assert stored_pictures(service.data) == {(140, 140)}
    assert {file.name.partition(".")[0] for file in service.data.glob("[!.]*")} == {
        "till",
        "shop",
        "manager",
        "cashier",
    }


def test_a_shop_that_opts_in_keeps_the_photos_of_sales_for_its_days(start, monkeypatch):
    service = start(keep_photos=2)
    sold, void = service.bill(COLA), service.bill(SOAP)
    for basket in (sold, void):
        service.sell(basket, basket["counts"])
    ok(service.put(f"/v1/baskets/{void['id']}/void"))
    service = start()
    assert [service.get(f"/v1/baskets/{basket['id']}/photo").status_code for basket in (sold, void)] == [200, 404]
    for days, sizes in ((1.9, {(140, 140), (384, 288)}), (2.1, {(140, 140)})):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days, now=time.time: now() + days * 86400)
            service.shop.delete_expired_photos()
        assert stored_pictures(service.data) == sizes


def test_memory_forgets_the_oldest_and_the_overdue():
    memory = ShortMemory(seconds=60, most_bytes=10)
    for key in "abcb":
        memory.put(key, key.upper(), 4)
    assert [memory.get(key) for key in "abc"] == [None, "B", "C"]
    overdue = ShortMemory(seconds=-1, most_bytes=10)
    overdue.put("a", "A", 1)
    assert overdue.get("a") is None
