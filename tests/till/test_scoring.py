import json

import numpy as np
import pytest
from helpers import cli, coco, save
from scipy.stats import binomtest

from mmdet_aco import InputError, evaluate
from mmdet_aco.evaluation.bounds import upper_bound

PRICES = {"Cola": "1.20", "Big cola": "2.00", "Gum": "0.50"}
SOLD = """photo,product,quantity
1.jpg,Cola,2
2.jpg,Big cola,1
3.jpg,Cola,1
4.jpg,Big cola,1
5.jpg,Cola,-1
9.jpg,Gum,1
"""


def receipt(image, flagged=False, **fields):
    counts = fields.pop("counts")
    items = [{"name": name, "sku": None, "unit_price": PRICES[name]} for name in counts]
    return json.dumps({"image": image, "items": items, "counts": counts, "needs_review": flagged, **fields}) + "\n"


@pytest.fixture
def files(tmp_path):
    lines = [
        receipt("1.jpg", counts={"Cola": 2}),
        receipt("2.jpg", counts={"Cola": 1}),
        receipt("3.jpg", counts={"Cola": 1, "Gum": 1}),
        receipt("4.jpg", True, counts={"Cola": 1}),
        receipt("5.jpg", counts={}),
        receipt("6.jpg", counts={"Big cola": 1}),
    ]
    (tmp_path / "r.jsonl").write_text("".join(lines))
    (tmp_path / "sales.csv").write_text(SOLD)
    return tmp_path / "r.jsonl", tmp_path / "sales.csv"


def test_receipts_against_a_sales_log(files, capsys):
    assert cli("evaluate", *files, "--json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores == evaluate(*files)
    del scores["error_bound"]
    assert scores == {
        "baskets": 4,
        "right": 1,
        "passed": 3,
        "passed_wrong": 2,
        "overcharged": "0.50",
        "undercharged": "0.80",
        "unpriced": 0,
        "confused": [{"sold": "Big cola", "billed": "Cola", "times": 2}, {"sold": None, "billed": "Gum", "times": 1}],
        "passed_wrong_images": ["2.jpg", "3.jpg"],
        "set_aside": 1,
        "receipts_without_sale": 1,
        "sales_without_receipt": 1,
    }
    assert cli("evaluate", *files) == 0
    assert "2 x Big cola, billed as Cola" in capsys.readouterr().out


def test_receipts_against_labels_as_powershell_saves_them(files, tmp_path):
    files[0].write_text(files[0].read_text(), "utf-16")
    truth = save(tmp_path / "val.json", coco([(1, 1, [0, 0, 9, 9])] * 2 + [(2, 2, [0, 0, 9, 9])], ("cola", "Tea")))
    scores = evaluate(files[0], truth)
    assert [scores[key] for key in ("baskets", "right", "passed_wrong", "unpriced")] == [2, 1, 1, 1]
    (tmp_path / "prices.csv").write_text("name,price\nTea,3.00\n")
    assert evaluate(files[0], truth, prices=tmp_path / "prices.csv")["undercharged"] == "1.80"


def test_a_cameras_receipts_find_their_sales_by_time(tmp_path):
    rng = np.random.default_rng(0)
    times, counts = (20 + rng.exponential(30, 50)).cumsum(), rng.integers(1, 6, 50).tolist()
    lines = [
        receipt(f"0#{number}", counts={"Cola": count if closed else 9}, time=time, closed=closed)
        for number, (time, count) in enumerate(zip(times, counts, strict=True), 1)
        for closed in (False, True)
    ]
    (tmp_path / "r.jsonl").write_text("".join(lines))
    counts[7] += 1
    rows = [f"{1.8e9 + time:.0f},Cola,{count}\n" for time, count in zip(times, counts, strict=True)]
    (tmp_path / "sales.csv").write_text("time,product,qty\n" + "".join(rows))
    scores = evaluate(tmp_path / "r.jsonl", tmp_path / "sales.csv")
    assert (scores["baskets"], scores["passed_wrong_images"]) == (50, ["0#8"])


def test_bad_input_names_the_file_and_the_cause(files):
    receipts, sales = files
    sales.write_text(SOLD.replace(".jpg", "b.jpg"))
    with pytest.raises(InputError, match=r"sales\.csv: names none of the receipts' photos"):
        evaluate(*files)
    receipts.write_text(receipts.read_text() + '{"image": "7.jpg", "cou')
    with pytest.raises(InputError, match=r"r\.jsonl, line 7: not a receipt"):
        evaluate(*files)


@pytest.mark.parametrize(("wrong", "baskets"), [(0, 10), (3, 500), (5, 5)])
def test_the_bound_is_scipys_exact_one(wrong, baskets):
    assert upper_bound(wrong, baskets) == pytest.approx(
        binomtest(wrong, baskets, alternative="less").proportion_ci().high
    )
