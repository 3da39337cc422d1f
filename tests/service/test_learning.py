from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from helpers import cli, load
from openpyxl import load_workbook
from service.grid_shop import APPLE, COLA, CORN, CREAM, GUM, NAMES, SOAP, TEA, TEA_BACK, counter_with
from service.running import ok

from mmdet_aco import Till
from mmdet_aco.inference.crops import Encoder
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.model_folder import ModelFolder, write_card
from mmdet_aco.io.sales import read_sales
from mmdet_aco.service.learning import remembering


def read_as(service, *packs, seed=99):
    basket = service.bill(*packs, seed=seed)
    return basket["counts"], basket["needs_review"]


def teach_the_teas_back(service, sales=3):
    baskets = [service.bill(TEA_BACK, COLA, seed=seed) for seed in range(sales)]
    return [service.cashier.sell(basket, {TEA: 1, COLA: 1}) for basket in baskets]


def test_sales_teach_a_side_that_the_catalogue_lacks_and_a_restart_keeps_it(start, database, grid):
    files = {file: file.read_bytes() for file in (grid / "model").iterdir()}
    service = start(database=database)
    counts, flagged = read_as(service, TEA_BACK)
    assert flagged
    assert TEA not in counts
    assert [sold["sale"]["learnt"] for sold in teach_the_teas_back(service)] == [2, 2, 2]
    assert read_as(service, TEA_BACK, SOAP) == ({TEA: 1, SOAP: 1}, False)

    restarted = start(database=database)
    assert np.array_equal(*(one.shop.till.now.reader.gallery.prototypes for one in (service, restarted)))
    assert {file: file.read_bytes() for file in (grid / "model").iterdir()} == files


def test_taking_sales_back_leaves_the_gallery_exactly_as_it_was(service):
    before = service.shop.till.now.reader.gallery.prototypes
    for basket in teach_the_teas_back(service):
        assert len(service.shop.till.now.reader.gallery.prototypes) > len(before)
        ok(service.cashier.delete(f"/v1/baskets/{basket['id']}/sale"))
    assert np.array_equal(service.shop.till.now.reader.gallery.prototypes, before)


@pytest.mark.parametrize("earlier_sales", [0, 2])
def test_one_mistaken_correction_does_not_spoil_a_product(service, earlier_sales):
    for seed in range(earlier_sales):
        service.sell(service.bill(COLA, seed=seed), {COLA: 1})
    assert service.sell(service.bill(COLA, seed=7), {SOAP: 1})["sale"]["corrected"]
    for seed in (7, 8, 9):
        assert read_as(service, COLA, SOAP, seed=seed)[0] == {COLA: 1, SOAP: 1}
    service.sell(service.bill(COLA, seed=10), {COLA: 1})
    assert read_as(service, COLA, SOAP) == ({COLA: 1, SOAP: 1}, False)


def test_a_sale_that_is_put_right_teaches_the_right_name_alone(service):
    basket = service.bill(TEA_BACK)
    assert service.sell(basket, {GUM: 1})["sale"]["learnt"] == 1
    ok(service.delete(f"/v1/baskets/{basket['id']}/sale"))
    assert service.sell(basket, {TEA: 1})["sale"]["learnt"] == 1
    sources = {name: [photo["source"] for photo in service.product(name)["photos"]] for name in (GUM, TEA)}
    assert sources == {GUM: ["model"], TEA: ["model", "learnt"]}

    crop = service.product(TEA)["photos"][-1]["path"]
    assert service.get(crop).headers["content-type"] == "image/jpeg"
    assert len(ok(service.delete(crop))["photos"]) == 1
    assert service.shop.till.now.reader.gallery is service.shop.till.model.reader.gallery


def test_a_sale_that_teaches_nothing_is_recorded_with_the_reason(start):
    service = start()
    service.add("Carrier bag", price="0.10")
    sale = service.sell(service.bill(COLA), {COLA: 1, "Carrier bag": 1})["sale"]
    assert (sale["total"], sale["learnt"]) == ("2.20", 0)
    assert "Carrier bag" in sale["not_learnt"]
    basket = service.bill(COLA)
    sale = start().sell(basket, {COLA: 1})["sale"]
    assert (sale["counts"], sale["learnt"], sale["not_learnt"]) == ({COLA: 1}, 0, "its photo is no longer in memory")


def test_a_model_without_a_gallery_bills_and_records_and_learns_nothing(start, grid, tmp_path):
    folder = ModelFolder(grid / "model")
    folder.copy_parts(tmp_path / "plain", without=("gallery", "views", "crops", "camera", "pictures"))
    write_card(tmp_path / "plain", replace(folder.card, has_gallery=False, products=folder.card.products[:1]))
    service = start(model=tmp_path / "plain")
    ok(service.change(APPLE, name="Juice"))
    basket = service.bill(APPLE, APPLE)
    assert (basket["counts"], basket["total"]) == ({"Juice": 2}, "3.60")
    assert service.sell(basket, {"Juice": 1})["sale"]["not_learnt"] == "this model has no gallery"
    assert service.post("/v1/products", json={"name": CREAM, "cutout": service.cut_out(CREAM)}).status_code == 422
    assert ok(service.get("/v1/products"))["total"] == 1


def test_sales_that_come_together_are_all_learnt(service):
    baskets = [service.bill(COLA, SOAP, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert [sold["sale"]["learnt"] for sold in pool.map(service.sell, baskets, [{COLA: 1, SOAP: 1}] * 8)] == [2] * 8
    assert [len(ids) for ids in service.shop.till.now.learnt.values()] == [8, 8]


def test_only_the_latest_items_of_a_product_are_kept(service, monkeypatch):
    monkeypatch.setattr("mmdet_aco.service.checkout.MOST_ITEMS", 3)
    for seed in range(3):
        service.sell(service.bill(COLA, COLA, SOAP, seed=seed), {COLA: 2, SOAP: 1})
    assert [len(service.product(name)["photos"]) for name in (COLA, SOAP)] == [1 + 3, 1 + 3]


def test_a_sale_describes_only_the_crops_that_its_receipt_did_not(grid):
    described = []

    def encoder(crops):
        described.append(len(crops))
        return crops.mean((1, 2))

    crops, features = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8), {}
    reader = replace(Till(grid / "model").reader, encoder=Encoder(encoder, 8, "means"))
    remembering(reader, features).encoder(crops[:2])
    assert np.array_equal(remembering(reader, features).encoder(crops[::-1].copy()), crops[::-1].mean((1, 2)))
    assert described == [2, 1]


def test_a_snapshot_holds_all_that_was_learnt_in_the_files_that_fit_takes(start, grid, tmp_path):
    service, formula, out = start(keep_photos=1), "=1+1/../x", tmp_path / "snapshot"
    teach_the_teas_back(service)
    service.add(formula, CREAM, sku="R-9")
    service.sell(service.bill(CREAM), {formula: 1})
    ok(service.change(COLA, name="Cola 1 l"))
    ok(service.change(GUM, retired=True))
    given = "--data", service.data, "--exemplars", grid / "exemplars", "--coarse"
    assert cli("snapshot", grid / "model", *given, "--out", out) == 0

    names = [APPLE, TEA, "Cola 1 l", CORN, SOAP, formula]
    assert [product["name"] for product in load(out / "model/model.json")["products"]] == names
    assert Till(out / "model")(counter_with(TEA_BACK, CREAM, COLA)).counts == {TEA: 1, formula: 1, "Cola 1 l": 1}
    catalogue = read_catalogue(out / "exemplars.json")
    assert sorted(catalogue.names[label] for label in catalogue.labels) == sorted(names)
    assert catalogue.products[catalogue.names.index(formula)].sku == "R-9"
    sales = read_sales(out / "sales.xlsx", catalogue.products).sales
    assert [sale.counts for sale in sales] == [{TEA: 1, "Cola 1 l": 1}] * 3 + [{formula: 1}]
    assert sorted(sale.photo for sale in sales) == sorted(file.name for file in (out / "photos").iterdir())
    assert {cell.data_type for cell in load_workbook(out / "sales.xlsx").active["B"]} == {"s"}

    # The new model takes the old one's place, and nothing is in it twice.
    service = start(model=out / "model")
    assert ok(service.get("/v1/products"))["total"] == len(NAMES)
    assert len(service.shop.till.all_views().label) == len(service.shop.till.model.views.label)
    assert read_as(service, TEA_BACK, COLA) == ({TEA: 1, "Cola 1 l": 1}, False)


def test_a_snapshot_needs_the_services_own_data_and_model(service, grid, tmp_path, capsys):
    assert cli("enroll", grid / "model", "--remove", GUM, "--out", tmp_path / "other") == 0
    for model, data, cause in (("other", service.data, "has not been served"), (grid / "model", "no", "no service")):
        assert cli("snapshot", tmp_path / model, "--data", tmp_path / data, "--out", tmp_path / "out") == 2
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
