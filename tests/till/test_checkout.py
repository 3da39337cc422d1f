import json
import pickle
import shutil
import sys
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import cv2
import numpy as np
import pytest
from helpers import cli, load, run, save

from mmdet_aco import Till, evaluate
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.model_folder import ModelFolder, write_card
from mmdet_aco.io.photos import read_photo, write_photo
from mmdet_aco.ops.boxes import match, overlaps
from mmdet_aco.synthesis.toy_shop import RANGE, Placed, ToyShop
from mmdet_aco.till import review


@pytest.fixture(scope="module")
def till(fitted, shop):
    return Till(fitted.model, shop / "prices.csv")


@pytest.fixture(scope="module")
def clean(till, shop):
    """A photo that passes without review, and its receipt."""
    paths = sorted((shop / "val").iterdir())[:3]
    passed = [(read_photo(path), receipt) for path in paths if not (receipt := till(path)).needs_review]
    assert passed, "none of the first three baskets passes review"
    return passed[0]


def test_json_lines_follow_the_contract_and_a_bad_photo_does_not_stop_them(fitted, shop, tmp_path, capsys):
    folder = shutil.copytree(shop / "val", tmp_path / "photos")
    (folder / "0000.jpg").write_text("no photo")
    assert (
        cli("checkout", fitted.model, folder, "--prices", shop / "prices.csv", "--json", "--draw", tmp_path / "d") == 1
    )
    output = capsys.readouterr()
    assert "0000.jpg" in output.err
    lines, prices = list(map(json.loads, output.out.splitlines())), {row[0]: Decimal(row[-1]) for row in RANGE}
    assert len(lines) == len(list((tmp_path / "d").iterdir())) == 40
    for line in lines:
        assert set(line) == {
            "image",
            "items",
            "counts",
            "total",
            "needs_review",
            "reasons",
            "reason_codes",
            "unexplained",
            "model",
        }
        assert all(
            set(item) == {"name", "box", "score", "sku", "unit_price", "alternatives", "doubts"}
            for item in line["items"]
        )
        assert line["counts"] == Counter(item["name"] for item in line["items"])
        assert Decimal(line["total"]) == sum(prices[item["name"]] for item in line["items"])


def test_a_product_without_a_price_has_no_total(fitted, clean, tmp_path):
    photo, receipt = clean
    missing = next(iter(receipt.counts))
    (tmp_path / "p.csv").write_text("".join(f"{row[0]},{row[-1]}\n" for row in RANGE if row[0] != missing))
    line = Till(fitted.model, tmp_path / "p.csv")(photo).to_json()
    assert (line["total"], line["reasons"]) == (None, [f"{missing} has no price"])


def test_an_empty_counter_is_an_empty_basket(till):
    for light in range(8):
        receipt = till(ToyShop(0).photo([], np.random.default_rng(light)))
        assert (receipt.counts, receipt.total, receipt.reasons) == ({}, 0, [])


def test_another_resolution_gives_the_same_basket_in_its_own_pixels(till, shop, tmp_path):
    compared = 0
    for path in sorted((shop / "val").iterdir())[:16]:
        write_photo(tmp_path / path.name, cv2.resize(read_photo(path), None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC))
        small, large = till(path), till(tmp_path / path.name)
        if not (small.needs_review or large.needs_review):
            boxes = [np.array([item.box for item in receipt.basket.items]) for receipt in (small, large)]
            assert large.counts == small.counts
            assert (match(boxes[0], boxes[1] / 5, 0.7) >= 0).all()
            compared += 1
    assert compared >= 6


def test_a_folder_of_mixed_shapes_gives_the_receipts_of_its_photos_one_by_one(till, shop, tmp_path):
    for number, path in enumerate(sorted((shop / "val").iterdir())[:11]):
        write_photo(tmp_path / path.name, np.rot90(read_photo(path), number % 3 == 0).copy())
    photos = [(path, path.name) for path in sorted(tmp_path.iterdir())]
    together = list(till.each([*photos[:4], (tmp_path / "absent.jpg", ""), *photos[4:]]))
    assert "absent.jpg" in str(together.pop(4))
    assert [(one.image, one.counts) for one in together] == [(name, till(path).counts) for path, name in photos]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda photo: photo // 4, review.DARK),
        (lambda photo: photo * (np.arange(len(photo)) < 170)[:, None, None].astype(np.uint8), review.WASHED_OUT),
        (lambda photo: cv2.resize(photo, (4000, 2)), review.BLURRED),
        (lambda photo: cv2.blur(photo, (13, 13)), review.BLURRED),
        (lambda photo: photo * 0 + 255, review.WASHED_OUT),
    ],
)
def test_a_bad_photo_needs_review(till, clean, spoil, reason):
    assert reason.text in till(spoil(clean[0])).reasons


def test_an_item_cut_by_the_frame_needs_review(till):
    toy = ToyShop(0)
    (item,) = toy.basket(1)
    shift = np.float32([[1, 0, -(item.box[0] + 0.4 * (item.box[2] - item.box[0]))], [0, 1, 0]])
    photo = toy.photo([item])
    assert (
        review.CUT.text
        in till(cv2.warpAffine(photo, shift, photo.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)).reasons
    )


@pytest.mark.parametrize(("gain", "haze"), [((0.7, 0.9, 1.15), 0), ((1.3, 1, 0.75), 0), (0.6, 0), (0.6, 80)])
def test_changed_light_is_no_error(till, shop, gain, haze):
    truth, right, right_in_usual_light = read_coco(shop / "val.json"), 0, 0
    for index, rows in enumerate(truth.rows[:20]):
        photo, counts = read_photo(truth.path(index)), Counter(truth.names[label] for label in truth.boxes.label[rows])
        receipt = till((photo * np.array(gain) + haze).clip(0, 255).astype(np.uint8))
        assert receipt.counts == counts or receipt.needs_review
        right += receipt.counts == counts
        right_in_usual_light += till(photo).counts == counts
    assert right >= right_in_usual_light - 2 >= 14


def test_a_small_thing_that_is_no_product_is_pointed_out(till):
    toy = ToyShop(0)
    thing = np.dstack(
        [np.kron(np.random.default_rng(0).integers(256, size=(6, 6, 3)), np.ones((6, 6, 1))), np.full((36, 36), 255)]
    )
    box = np.array([170.0, 120, 206, 156])
    receipt = till(toy.photo([Placed(0, thing.astype(np.uint8), box)])).to_json()
    pointed_out = receipt["unexplained"] + [item["box"] for item in receipt["items"] if item["doubts"]]
    assert overlaps(box[None], np.array(pointed_out, float), "smaller").max() > 0.5


def test_the_next_receipt_has_the_new_prices(fitted, clean, tmp_path):
    photo, items = clean[0], len(clean[1].basket.items)
    (tmp_path / "p.csv").write_text("".join(f"{row[0]},1.00\n" for row in RANGE))
    till = Till(fitted.model, tmp_path / "p.csv")
    assert till(photo).total == items
    (tmp_path / "p.csv").write_text("".join(f"{row[0]},20.00\n" for row in RANGE))
    assert till(photo).total == 20 * items


def test_a_region_reports_boxes_in_the_whole_frame(fitted, clean, tmp_path):
    photo, receipt = clean
    frame = np.pad(photo, ((50, 9), (100, 7), (0, 0)))
    write_photo(tmp_path / "frame.png", frame)
    for source in (frame, tmp_path / "frame.png"):
        inside = Till(fitted.model, region=(100, 50, 484, 338))(source)
        assert np.allclose(inside.basket.items[0].box - (100, 50, 100, 50), receipt.basket.items[0].box)
        with pytest.raises(InputError, match="outside its 491x347 frame"):
            Till(fitted.model, region=(100, 50, 600, 338))(source)


def test_a_receipt_waits_for_no_library_that_it_does_not_use(fitted, shop):
    script = """
import sys
from mmdet_aco.cli.main import main
assert main() == 0
assert not {"albumentations", "seaborn", "transformers"} & set(sys.modules)
import albumentations
"""
    done = run(sys.executable, "-c", script, "checkout", fitted.model, shop / "val/0001.jpg")
    assert done.returncode == 0, done.stderr


def test_detect_then_evaluate_scores_the_receipts(fitted, shop, tmp_path):
    for name, source in (("a.json", shop / "val.json"), ("b.json", shop / "val")):
        assert cli("detect", fitted.model, source, "--out", tmp_path / name) == 0
        assert evaluate(tmp_path / name, shop / "val.json")["averaged"]["cAcc"] == fitted.validation["right"] / 40
    assert load(tmp_path / "b.json")[0]["file_name"] == "0001.jpg"


def test_onnx_gives_the_same_receipts_without_torch(fitted, shop, till, tmp_path):
    pytest.importorskip("onnxruntime")
    assert cli("export", fitted.model, "--out", tmp_path / "onnx") == 0
    script = "import sys; sys.modules['torch'] = None; from mmdet_aco.cli.main import main; sys.exit(main())"
    done = run(sys.executable, "-c", script, "checkout", tmp_path / "onnx", shop / "val", "--json")
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert len(lines) == 40, done.stderr
    for line in lines:
        receipt = till(shop / "val" / line["image"])
        assert (line["counts"], line["reasons"]) == (receipt.counts, receipt.reasons)


class Planted:
    def __reduce__(self):
        return open, ("planted", "w")


def doctor_card(change):
    def doctor(model):
        change(card := load(model / "model.json"))
        save(model / "model.json", card)

    return doctor


def link_out(model):
    (model / "gallery.safetensors").rename(model.parent / "outside")
    (model / "gallery.safetensors").symlink_to(model.parent / "outside")


@pytest.mark.parametrize(
    ("doctor", "message"),
    [
        (
            doctor_card(lambda card: card["detector"].update(neck={"type": "io.open", "file": "planted", "mode": "w"})),
            "may not use",
        ),
        (
            doctor_card(lambda card: card["detector"]["test_cfg"]["nms"].update(type="open('planted', 'w')")),
            "may not use",
        ),
        (doctor_card(lambda card: card["detector"].update(cfg_path="evil.py")), "may not use"),
        (doctor_card(lambda card: card.update(format_version=3)), "format version 3"),
        (doctor_card(lambda card: card.update(long_side=10**6)), "damaged"),
        (lambda model: (model / "detector.safetensors").write_bytes(pickle.dumps(Planted())), "damaged"),
        (doctor_card(lambda card: card.update(has_gallery=False)), "damaged"),
        (doctor_card(lambda card: card.pop("review")), "damaged"),
        (doctor_card(lambda card: card["review"].update(count_tolerance=None)), "count_tolerance cannot be None"),
        (doctor_card(lambda card: card["products"][0].update(name="Tea")), "not the ones it was written with"),
        (link_out, "leads out of the model folder"),
    ],
)
def test_a_doctored_model_runs_no_code(fitted, tmp_path, monkeypatch, doctor, message):
    monkeypatch.chdir(tmp_path)
    doctor(shutil.copytree(fitted.model, tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        Till(tmp_path / "model")
    assert not (tmp_path / "planted").exists()


def test_a_drawing_stays_in_its_folder_whatever_the_names(fitted, clean, tmp_path):
    model = shutil.copytree(fitted.model, tmp_path / "model")
    card = ModelFolder(model).card
    write_card(model, replace(card, products=[replace(one, name=f"../Чай\n{one.id}") for one in card.products]))
    write_photo(tmp_path / "in/a b/货.png", clean[0])
    assert cli("checkout", model, tmp_path / "in", "--draw", tmp_path / "out") == 0
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["a b__货.png.jpg"]
