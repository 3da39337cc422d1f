from collections import Counter
from datetime import date

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from scipy.stats import binom
from service.grid_shop import APPLE, COLA, CREAM, NAMES, SOAP, TEA, counter_with
from service.running import ok

from mmdet_aco.io.photos import encode_photo
from mmdet_aco.service.health import is_jump


def metrics(service):
    families = text_string_to_metric_families(service.cashier.get("/metrics").text)
    return {
        (one.name, *(one.labels[key] for key in sorted(one.labels))): one.value for f in families for one in f.samples
    }


def alarms(service):
    return [(alarm["lane"], alarm["kind"]) for alarm in service.report()["alarms"]]


def test_the_figures_are_those_of_a_hand_count(start, database):
    service, odd_name = start(database=database), 'Soap "x"} \\'
    service.sell(service.bill(COLA, lane="1"), {COLA: 1})
    service.sell(service.bill(COLA, SOAP, lane="1"), {COLA: 1})  # 1.45 too much.
    service.sell(service.bill(SOAP, lane="2"), {TEA: 1})  # 1.80 too little.
    flagged = service.bill(CREAM, APPLE, lane="2")
    service.sell(flagged, flagged["counts"] | {SOAP: flagged["counts"].get(SOAP, 0) + 2})
    ok(service.put(f"/v1/baskets/{service.bill(COLA, lane='2')['id']}/void"))
    ok(service.change(SOAP, name=odd_name))

    report = service.report(days=3)
    counts = {"baskets": 5, "passed": 4, "voided": 1, "sold": 4, "corrected": 3, "passed_sold": 3, "passed_wrong": 2}
    assert report["total"] == counts | {"overcharged": "1.45", "undercharged": "1.80", "caught": "2.90"}
    assert (len(report["days"]), report["days"][-1]["day"]) == (3, str(date.today()))
    assert sum(day["baskets"] for day in report["days"]) == 5
    assert [(lane["lane"], lane["baskets"]) for lane in report["lanes"]] == [("1", 2), ("2", 3)]
    corrected = [(row["name"], row["missed"], row["extra"]) for row in report["most_corrected"]]
    assert corrected == [(odd_name, 2, 2), (TEA, 1, 0)]
    assert service.report(lane="1")["total"]["undercharged"] == "0.00"

    found = metrics(service)
    assert [found["aco_baskets_total", "2"], found["aco_passed_wrong", "1"], found["aco_overcharged", "1"]] == [
        3,
        1,
        1.45,
    ]
    assert (found["aco_corrected_items", "missed", odd_name], found["aco_receipt_seconds_count",]) == (2, 5)


def test_the_sums_agree_with_the_baskets_after_any_changes(service):
    rng = np.random.default_rng(0)
    paths = [f"/v1/baskets/{service.bill(*rng.choice([*NAMES, CREAM], 2))['id']}" for _ in range(6)]
    for path in rng.choice(paths, 60):
        if rng.random() < 0.6:
            service.put(f"{path}/sale", json={"counts": Counter(rng.choice(NAMES, 2).tolist())})
        else:
            ok(service.request(rng.choice(["put", "delete", "delete"]), f"{path}/void"))
    baskets, report = [ok(service.get(path)) for path in paths], service.report()
    sales = [(Counter(one["counts"]), Counter(one["sale"]["counts"])) for one in baskets if one["sale"]]
    assert sales
    expected = [
        len(sales),
        sum(billed != sold for billed, sold in sales),
        sum(one["state"] == "void" for one in baskets),
    ]
    assert [report["total"][key] for key in ("sold", "corrected", "voided")] == expected
    missed = sum((sold - billed for billed, sold in sales), Counter())
    assert {row["name"]: row["missed"] for row in report["most_corrected"] if row["missed"]} == missed


def test_a_moved_camera_raises_an_alarm_until_it_is_put_back(service):
    turned = encode_photo(counter_with()[:, ::-1])
    for raised in ([], [], [("1", "camera_moved")]):
        ok(service.post("/v1/baskets?lane=1", content=turned))
        assert alarms(service) == raised
    assert [metrics(service)["aco_alarm", kind, "1"] for kind in ("camera_moved", "camera_lost")] == [1, 0]
    for _ in range(3):
        service.bill(COLA, lane="1")
    assert alarms(service) == []


def test_a_jump_in_reviews_raises_an_alarm_for_its_lane(service):
    for pack in [COLA] * 50:
        service.bill(pack, lane="1")
    service.bill(CREAM, lane="2")
    assert alarms(service) == []
    for _ in range(12):
        service.bill(CREAM, lane="1")
    assert alarms(service) == [("1", "review_rate")]


@pytest.mark.parametrize("rate", [0.02, 0.2, 0.5, 0.9])
def test_chance_seldom_makes_a_jump(rate):
    chance = sum(
        binom.pmf(flagged, 30, rate) for flagged in range(31) if is_jump(flagged, 30, round(rate * 1000), 1000)
    )
    assert chance < 1e-4
    assert is_jump(30, 30, round(rate * 1000), 1000) == (rate < 0.9)
    assert not is_jump(30, 30, 0, 29)
