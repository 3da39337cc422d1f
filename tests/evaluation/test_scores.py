import json
import sys
from collections import Counter

import numpy as np
import pytest
from helpers import cli, coco, random_boxes, run, save
from hypothesis import given
from hypothesis import strategies as st

from mmdet_aco import evaluate
from mmdet_aco.evaluation.scoring import score_levels
from mmdet_aco.evaluation.thresholds import count_gain, threshold_from_counts
from mmdet_aco.io.annotations import Boxes

BOX = [10, 10, 20, 20]


def results(rows):
    return [{"image_id": photo, "category_id": product, "bbox": BOX, "score": score} for photo, product, score in rows]


def noisy_files(folder, seed, photos, products, most):
    rng = np.random.default_rng(seed)
    rows = [
        (photo, int(rng.integers(1, products + 1)), [x, y, right - x, bottom - y])
        for photo in range(1, photos + 1)
        for x, y, right, bottom in random_boxes(rng, rng.integers(1, most), extent=20 * most).tolist()
    ]
    truth = coco(rows, [str(product) for product in range(products)], photos)
    for image in truth["images"]:
        image["level"] = ("easy", "medium", "hard")[image["id"] % 3]
    found = [
        {"image_id": photo, "category_id": product, "bbox": abs(box + rng.normal(0, 1, 4)).tolist(), "score": score}
        for photo, product, box in rows
        for score in rng.beta(5, 1, int(rng.random() < 0.97)).tolist() + rng.beta(1, 4, rng.integers(2)).tolist()
    ]
    return save(folder / "results.json", found), save(folder / "truth.json", truth | {"info": {}})


def test_equations_3_to_6_by_hand(tmp_path, capsys):
    truth = save(tmp_path / "t.json", coco([(1, 1, BOX), (1, 1, BOX), (1, 2, BOX), (2, 2, BOX)], "abc"))
    found = save(tmp_path / "r.json", results([(1, 1, 0.9), (1, 2, 0.9), (1, 2, 0.5), (2, 2, 0.9), (2, 1, 0.49)]))
    assert cli("evaluate", found, truth, "--json") == 0
    expected = {
        "cAcc": 1 / 2,
        "ACD": 2 / 2,
        "mCCD": (1 / 2 + 1 / 2) / 2,
        "mCIoU": (1 / 2 + 2 / 3) / 2,
        "threshold": 0.5,
    }
    assert json.loads(capsys.readouterr().out) == {"averaged": pytest.approx(expected)}


def test_only_rpctool_forgives_photos_with_no_prediction(tmp_path):
    truth = save(tmp_path / "t.json", coco([(1, 1, BOX), (2, 2, BOX)]))
    found = save(tmp_path / "r.json", results([(1, 1, 0.9)]))
    assert [evaluate(found, truth, protocol=name)["averaged"]["cAcc"] for name in ("strict", "rpctool")] == [0.5, 1]
    assert evaluate(save(found, []), truth, with_map=True)["averaged"]["mmAP"] == 0


CELLS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.sampled_from([0.2, 0.5, 0.8])), max_size=10)


@given(CELLS, CELLS)
def test_strict_matches_counting_by_hand(true, found):
    def boxes(rows):
        return Boxes.of(
            *([row[column] for row in rows] for column in (0, 1)), [BOX] * len(rows), [row[2] for row in rows]
        )

    a, b = Counter(row[:2] for row in true), Counter(row[:2] for row in found if row[2] >= 0.5)
    wrong = (a - b) + (b - a)
    scores = score_levels(boxes(true), boxes(found), [None] * 4, 3)["averaged"]
    assert (scores["cAcc"], scores["ACD"]) == (1 - len({photo for photo, _ in wrong}) / 4, wrong.total() / 4)


def test_the_rpctool_protocol_agrees_with_rpctool_to_its_printed_digits(tmp_path):
    found, truth = noisy_files(tmp_path, 0, photos=150, products=6, most=8)
    # rpctool patches numpy, pandas and pycocotools on import, so it gets a process of its own.
    script = (
        "import sys; from rpctool.evaluate_v1.evaluateByBbox import evaluateByJsp as f; f(*sys.argv[1:], method='m')"
    )
    done = run(sys.executable, "-c", script, found, truth)
    assert done.returncode == 0, done.stderr
    ours = evaluate(found, truth, protocol="rpctool", with_map=True)
    theirs = json.loads((tmp_path / "resTable.json").read_text())
    assert set(theirs) == set(ours)
    for level, row in theirs.items():
        for name in ("cAcc", "mCIoU", "mAP50", "mmAP"):
            assert float(row[name].rstrip("%")) == pytest.approx(100 * ours[level][name], abs=0.00501)
        for name, key in (("ACD", "ACD"), ("mCCD", "mCCD"), ("thre", "threshold")):
            assert row[name] == pytest.approx(ours[level][key], abs=0.00506)


@pytest.mark.filterwarnings("ignore:a photo has")
@pytest.mark.parametrize("cap", [7, 100, 300])
def test_average_precision_agrees_with_pycocotools(tmp_path, cap):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    found, truth = noisy_files(tmp_path, 1, photos=4, products=1, most=260)
    labels = COCO(truth)
    peer = COCOeval(labels, labels.loadRes(str(found)), "bbox")
    peer.params.maxDets = [cap]
    peer.evaluate()
    peer.accumulate()
    precision = peer.eval["precision"][..., 0, 0]
    expected = [precision.mean(), precision[0].mean(), precision[5].mean(), peer.eval["recall"][..., 0, 0].mean()]
    ours = evaluate(found, truth, with_map=True, max_dets=cap)["averaged"]
    assert [ours[name] for name in ("mmAP", "mAP50", "AP75", "AR")] == pytest.approx(expected)


@pytest.mark.parametrize("photo", [0, "shelf"])
def test_200_perfect_boxes_score_one_and_a_low_cap_says_so(tmp_path, photo):
    truth = coco([(photo, 1, [12 * k, 0, 10, 10]) for k in range(200)], "a", photos=1)
    truth["images"][0]["id"] = photo
    for id_, row in enumerate(truth["annotations"]):
        row.update(id=id_, score=1)
    files = save(tmp_path / "r.json", truth["annotations"]), save(tmp_path / "t.json", truth)
    assert evaluate(*files, with_map=True)["averaged"]["mmAP"] == pytest.approx(1)
    with pytest.warns(UserWarning, match="200 true boxes"):
        evaluate(*files, with_map=True, max_dets=100)


def test_the_default_cap_never_holds_perfect_boxes_back(tmp_path):
    truth = coco([(1, 1, [12 * k, 0, 10, 10]) for k in range(450)], "a", photos=1)
    results = [row | {"score": 1} for row in truth["annotations"]]
    scores = evaluate(save(tmp_path / "r.json", results), save(tmp_path / "t.json", truth), with_map=True)
    assert scores["averaged"]["mmAP"] == pytest.approx(1)


def test_the_count_finds_the_gap_in_the_scores():
    assert 0.25 < threshold_from_counts([np.array([0.6, 0.5, 0.2]), np.array([0.55, 0.15])], [2.1, 0.8]) < 0.45


def test_the_count_gain_is_the_median_ratio_of_boxes_to_count():
    three, crowded = np.array([0.9, 0.8, 0.5, 0.1]), np.array([0.9, 0.9, 0.5, 0.5, 0.45, 0.45, 0.42, 0.41])
    assert count_gain([three] * 2 + [crowded] * 4, [3.75] * 2 + [10] * 4, 0.4) == pytest.approx(0.8)
    assert count_gain([three, np.zeros(0)], [3.75, 0], 0.4) == count_gain([], [], 0.4) == 1
