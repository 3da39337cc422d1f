import os
import shutil

import pytest
from service.grid_shop import APPLE, CODES, COLA, CORN, COUNTER, CREAM, GUM, NAMES, SOAP, TEA, TEA_BACK, photo_of
from service.running import ok, refusal

from mmdet_aco import enroll
from mmdet_aco.io.photos import decode_photo, encode_photo
from mmdet_aco.service.cutouts import Cutouts
from mmdet_aco.synthesis.toy_shop import ToyShop


def listed(service, **parameters):
    return [product["name"] for product in ok(service.get("/v1/products", params=parameters))["products"]]


def test_search_goes_by_words_and_codes_and_lookup_by_the_whole(shared):
    assert listed(shared) == NAMES
    assert listed(shared, q="LARGE co") == listed(shared, q="63813") == listed(shared, q="c-1") == [COLA]
    assert listed(shared, q="co", offset=1, limit=1) == [CORN]
    assert listed(shared, q="%") == []
    assert shared.product(CODES[COLA][1])["name"] == COLA
    assert shared.get("/v1/products/lookup?code=63813").status_code == 422
    assert decode_photo("", shared.cashier.get(shared.product(COLA)["picture"]).content, alpha=True).shape[2] == 4


@pytest.mark.parametrize("source", ["packshot", "counter"])
def test_a_new_product_is_seen_as_a_cut_out_and_then_billed(service, source):
    assert service.bill(CREAM)["needs_review"]
    if source == "packshot":
        cutout = service.cut_out(CREAM)
    else:
        cutout = ok(service.post("/v1/cutouts?on_counter=true", content=photo_of(CREAM, seed=3)))["id"]
    sprite = decode_photo("", service.get(f"/v1/cutouts/{cutout}").content, alpha=True)
    assert sprite.shape[:2] == pytest.approx((144, 144) if source == "packshot" else (72, 72), abs=4)
    assert listed(service) == NAMES

    fields = {"name": CREAM, "price": "4.50", "barcode": "5000112637922", "cutout": cutout}
    added, again = (ok(service.post("/v1/products", json=fields)) for _ in range(2))
    assert added == again
    assert (added["recognised"], len(added["photos"])) == (True, 1)
    basket = service.bill(CREAM, COLA, seed=5)
    assert (basket["counts"], basket["total"], basket["needs_review"]) == ({CREAM: 1, COLA: 1}, "6.60", False)


@pytest.mark.parametrize("seed", range(3))
def test_without_sam_a_soft_item_on_a_grained_counter_is_cut_out_whole(seed):
    toy = ToyShop(seed)
    (item,) = toy.basket(1)
    sprite = decode_photo("", Cutouts(None).make(toy.photo([item]), tuple(item.box)).png, alpha=True)
    # Its shadow may come with it.
    assert 0.9 < (sprite[..., 3] > 127).sum() / (item.sprite[..., 3] > 127).sum() < 1.4


def test_a_photo_can_be_added_and_deleted(start, database):
    service = start(database=database)
    before, path = service.bill(TEA_BACK)["items"], f"/v1/products/{service.product(TEA)['id']}/photos"
    cutout = {"cutout": service.cut_out(TEA_BACK)}
    photos = ok(service.post(path, json=cutout))["photos"]
    assert ok(service.post(path, json=cutout))["photos"] == photos
    assert service.post(f"/v1/products/{service.product(GUM)['id']}/photos", json=cutout).status_code == 409
    service = start(database=database)
    assert service.bill(TEA_BACK)["counts"] == {TEA: 1}
    assert ok(service.delete(photos[1]["path"]))["photos"] == photos[:1]
    assert service.bill(TEA_BACK)["items"] == before
    assert service.get(photos[1]["path"]).status_code == 404


def test_a_photo_without_one_product_gives_no_cut_out(shared):
    for path, photo, cause in (
        ("/v1/cutouts", encode_photo(COUNTER), "found no product"),
        ("/v1/cutouts?on_counter=true", photo_of(), "sees no things"),
        ("/v1/cutouts?on_counter=true", photo_of(CREAM, COLA), "sees 2 things"),
    ):
        status, detail = refusal(shared.post(path, content=photo))
        assert status == 422
        assert cause in detail
    assert shared.post("/v1/products", json={"name": "Late", "cutout": "0" * 32}).status_code == 404
    assert listed(shared) == NAMES


def test_a_renamed_product_keeps_its_price_its_look_and_its_old_name(start):
    service = start()
    basket = service.bill(COLA)
    assert ok(service.change(COLA, name="Cola 1 l"))["price"] == "2.10"
    assert service.sell(basket, {COLA: 1})["sale"]["corrected"] is False
    service = start()
    assert [service.bill(COLA)[key] for key in ("counts", "total")] == [{"Cola 1 l": 1}, "2.10"]

    # Once another product has the old name, the model's label must not pass to it.
    service.add(COLA)
    assert start().bill(COLA)["counts"] == {"Cola 1 l": 1}


def test_another_models_products_are_matched_by_former_name_or_barcode(start, grid, tmp_path):
    ok(start().change(GUM, name="Gum"))
    enroll(grid / "model", tmp_path / "next", remove=[APPLE], rename=[(COLA, "Big cola"), (CORN, "Cereal")])
    service = start(model=tmp_path / "next")
    assert service.bill(GUM, COLA, CORN)["counts"] == {"Gum": 1, COLA: 1, "Cereal": 1}
    assert service.product("Big cola")["name"] == COLA
    assert [service.get(service.product(name)["picture"]).status_code for name in (COLA, "Cereal")] == [200, 200]


def test_a_retired_product_is_flagged_until_it_is_brought_back(service):
    ok(service.change(GUM, retired=True))
    basket = service.bill(GUM, APPLE)
    assert {item["name"]: item["doubts"] for item in basket["items"]} == {GUM: ["retired"], APPLE: []}
    assert (basket["needs_review"], basket["total"]) == (True, None)
    assert not any(GUM in item["alternatives"] for item in basket["items"])
    assert (GUM in listed(service), listed(service, retired=True)) == (False, [GUM])
    ok(service.change(GUM, retired=False))
    assert [service.bill(GUM, APPLE)[key] for key in ("counts", "needs_review")] == [{GUM: 1, APPLE: 1}, False]
    for name in NAMES:
        ok(service.change(name, retired=True))
    assert "retired" in service.bill(GUM)["reason_codes"]


def test_a_retired_product_does_not_pass_as_its_look_alike(service):
    service.add(CREAM, CREAM, price="4.50")
    service.add("Rose cream, light", CREAM, price="5.50")
    ok(service.change(CREAM, retired=True))
    assert service.bill(CREAM)["needs_review"]


def test_a_sale_loses_no_line_and_keeps_its_prices_when_it_is_replaced(service):
    ok(service.change(COLA, barcode="96385074"))
    basket = service.bill(COLA)
    assert basket["items"][0]["barcode"] == "96385074"
    twice = f'{{"counts": {{"{COLA}": 1, "{COLA}": 2}}}}'
    refused = service.put(
        f"/v1/baskets/{basket['id']}/sale", content=twice, headers={"content-type": "application/json"}
    )
    assert (refused.status_code, "given 2 times" in refused.text) == (422, True)
    assert service.sell(basket, {COLA: 1.0, SOAP: 1})["sale"]["total"] == "3.55"
    ok(service.change(SOAP, price="9.00"))
    assert service.sell(basket, {COLA: 2, SOAP: 1})["sale"]["total"] == "5.65"


def test_the_latest_change_to_a_price_holds(start, grid, tmp_path):
    prices = tmp_path / "prices.csv"
    shutil.copy(grid / "prices.csv", prices)

    def edit_list(old, new):
        prices.write_text(prices.read_text().replace(old, new))
        os.utime(prices, (1e9, 1e9))  # Long finished, so the till need not wait for the writer.

    service = start(prices=prices)
    shown = service.bill(COLA)
    assert ok(service.change(COLA, price="2.50"))["price"] == "2.50"
    assert service.sell(shown, {COLA: 2})["sale"]["total"] == "4.20"
    edit_list("1.45", "1.55")
    service = start(prices=prices)
    assert service.bill(COLA, SOAP)["total"] == "4.05"
    for old, new in (("2.10", "2.20"), ("2.20", "2.10")):
        edit_list(old, new)
        assert service.bill(COLA)["total"] == new
    ok(service.change(COLA, price=3))
    assert ok(service.change(COLA, price=None))["price"] == "2.10"

    edit_list("name,price\n", f"name,price\n{CREAM},4.40\n")
    service.bill()
    assert service.add(CREAM)["price"] == "4.40"


def test_without_a_price_list_there_are_no_totals_until_a_price_is_set(start):
    service = start(prices=None)
    assert [service.bill(COLA)[key] for key in ("total", "needs_review")] == [None, False]
    ok(service.change(COLA, price="1E+2"))
    assert service.bill(COLA)["total"] == "100"
    assert service.bill(COLA, SOAP)["reason_codes"] == ["no_price"]


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"name": " mint  SOAP"}, 409),
        ({"sku": "s-7"}, 409),
        ({"barcode": CODES[SOAP][1][1:]}, 409),
        ({"name": " "}, 422),
        ({"name": None}, 422),
        ({"name": "a\x00b"}, 422),
        ({"name": "\x1b[2J"}, 422),
        ({"name": "x" * 201}, 422),
        ({"price": "0"}, 422),
        ({"price": "1,20"}, 422),
        ({"price": "NaN"}, 422),
        ({"price": "1e30"}, 422),
        ({"prize": "1"}, 422),
    ],
)
def test_a_bad_change_changes_nothing(shared, changes, status):
    before = shared.product(COLA)
    assert shared.change(COLA, **changes).status_code == status
    assert shared.post("/v1/products", json={"name": "New"} | changes).status_code == status
    assert (shared.product(COLA), listed(shared)) == (before, NAMES)
