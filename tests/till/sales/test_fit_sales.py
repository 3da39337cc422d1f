import csv
import json
from collections import Counter

import numpy as np
import pytest
from helpers import cli, load

from mmdet_aco import InputError, Till, enroll, evaluate, fit
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.photos import read_photo
from mmdet_aco.io.sales import read_sales
from mmdet_aco.till.sales.lesson import lesson_of, with_lessons

BRIEFLY = {"steps": 4, "options": {"train_cfg.rounds.count": 1}, "segmenter": None}


def test_a_dirty_log_teaches_a_new_product_and_keeps_the_one_that_it_lacks(fitted, shop, tmp_path, capsys):
    enroll(fitted.model, tmp_path / "less", remove=["Grape gum"])
    sales = [sale for sale in read_sales(shop / "sales.csv").sales if "Mint soap" not in sale.counts]
    twice, unscanned, voided = [sale for sale in sales if len(sale.counts) > 2][:3]
    twice.counts[next(iter(twice.counts))] += 1
    del unscanned.counts[next(iter(unscanned.counts))]
    voided.counts["Apple juice"] = -1
    for sale in sales[::4]:
        sale.counts["=Bag"] = 1
    rows = [f"{sale.photo},{name},{count}\n" for sale in sales for name, count in sale.counts.items()]
    (tmp_path / "sales.csv").write_text("photo,product,quantity\n" + "".join(rows))

    given = {"sales": tmp_path / "sales.csv", "start": tmp_path / "less", "val": shop / "val.json"}
    result = fit(unlabelled=shop / "unlabelled", out=tmp_path / "run", **given, **BRIEFLY)
    assert {one.name for one in Till(result.model).reader.card.products} == set(read_coco(shop / "val.json").names)
    assert result.ready and result.sales.unseen == ["=Bag"]
    with (tmp_path / "run/set_aside.csv").open(encoding="utf-8-sig") as file:
        listed = {row["photo"] for row in csv.DictReader(file) if row["line"]}
    assert {twice.photo, unscanned.photo, voided.photo} <= listed and len(listed) < len(sales) / 4
    promise = load(tmp_path / "run/summary.json")["sales"]["promise"]
    assert promise["baskets"] > 4 and promise["caution"] >= 1 and promise["error_bound"] > 0.01

    capsys.readouterr()
    assert cli("checkout", result.model, shop / "val", "--json") == 0
    (tmp_path / "receipts.jsonl").write_text(printed := capsys.readouterr().out)
    scores = evaluate(tmp_path / "receipts.jsonl", shop / "val.json")
    assert scores["right"] == result.validation["right"] >= fitted.validation["right"] - 2
    assert scores["passed_wrong"] == 0 and scores["passed"] >= 20
    assert any("Grape gum" in json.loads(line)["counts"] for line in printed.splitlines())


@pytest.mark.slow
def test_the_toy_shop_from_sales_alone(shop, tmp_path):
    offline = {"segmenter": None, "backbone": None, "encoder": None}
    result = fit(None, shop / "unlabelled", tmp_path, sales=shop / "sales.csv", val=shop / "val.json", **offline)
    assert result.validation["right"] >= 36 and result.validation["passed_right"] == result.validation["passed"] >= 20


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("photo,sku\n0001.jpg,17\n", "sells 17, and none of"),
        ("photo,product\nother.jpg,Apple juice\n", "none of its photos, such as other.jpg"),
    ],
)
def test_a_log_of_other_products_or_photos_is_refused(shop, tmp_path, log, cause):
    (tmp_path / "sales.csv").write_text(log)
    offline = {"segmenter": None, "backbone": None, "encoder": None}
    with pytest.raises(InputError, match=rf"sales\.csv: {cause}"):
        fit(shop / "exemplars", shop / "unlabelled", tmp_path / "run", sales=tmp_path / "sales.csv", **offline)


def test_one_mistaken_sale_renames_nothing_and_two_that_agree_do(fitted, shop):
    reader, sales = Till(fitted.model).reader, read_sales(shop / "sales.csv").sales

    def read(reader, photo):
        return Counter(item.product.name for item in reader.read(photo).items)

    examples = [
        (read_photo(shop / "unlabelled" / sale.photo), sale.counts)
        for sale in sales
        if sale.counts.get("Apple juice") == 1 and "Mint soap" not in sale.counts
    ]
    clear = [(photo, counts) for photo, counts in examples if not reader.read(photo).reasons][:3]
    slips = [
        lesson_of(reader, photo, {name.replace("Apple juice", "Mint soap"): count for name, count in counts.items()})
        for photo, counts in clear
    ]
    assert all("Mint soap" in lesson.names for lesson in slips)
    assert [read(with_lessons(reader, slips[:1]), photo) for photo, _ in clear] == [counts for _, counts in clear]
    disputed = [with_lessons(reader, slips).read(photo) for photo, _ in clear]
    assert np.all(
        [basket.reasons or "Mint soap" in {item.product.name for item in basket.items} for basket in disputed]
    )
