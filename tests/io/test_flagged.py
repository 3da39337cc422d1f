import shutil
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
from helpers import load, run, save
from PIL import Image

from mmdet_aco.io.annotations import Photo
from mmdet_aco.io.coco import box_rows, read_coco, write_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.flagged import FlaggedBaskets, without_guesses
from mmdet_aco.io.photos import read_photo, write_photo
from mmdet_aco.structures import Product

PRODUCTS = [Product("a", "Cola"), Product("b", "绿茶")]
PIXELS = np.full((80, 100, 3), (200, 90, 10), np.uint8)
BOXES = np.array([[10.9, 10.9, 40.8, 30.8], [50, 40, 104, 70]])
TILL = """
import itertools, sys
import numpy as np
from mmdet_aco.io.flagged import FlaggedBaskets
from mmdet_aco.structures import Product
baskets = FlaggedBaskets(sys.argv[1], [Product(1, "Cola")])
noise = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
def add(reason):
    baskets.add(noise, [np.array([1, 2, 30, 40])], ["Cola"], [reason])
    print(reason, flush=True)
"""


def add(folder, count=1):
    baskets = FlaggedBaskets(folder, PRODUCTS)
    for _ in range(count):
        baskets.add(PIXELS, BOXES, ["Cola", "绿茶"], ["blurred"])
    return folder / "flagged.json"


def exported(content):
    """As a labelling tool writes it: its own ids and order, whole pixels, and only the fields that it knows."""
    images = [{key: image[key] for key in ("id", "file_name", "width", "height")} for image in content["images"]]
    return {
        "images": [image | {"id": image["id"] + 100} for image in images],
        "categories": [{"id": 9 - row["id"], "name": row["name"]} for row in content["categories"]],
        "annotations": [
            {"id": id_, "image_id": row["image_id"] + 100, "category_id": 9 - row["category_id"]}
            | {"bbox": list(map(int, row["bbox"]))}
            for id_, row in enumerate(reversed(content["annotations"]))
        ],
    }


def test_a_basket_is_kept_with_its_reasons_and_time(tmp_path):
    began = datetime.now().astimezone().replace(microsecond=0)
    file = add(tmp_path)
    labelled, (image,) = read_coco(file), load(file)["images"]
    assert labelled.boxes.xyxy == pytest.approx(np.array([[10.9, 10.9, 40.8, 30.8], [50, 40, 100, 70]]))
    assert [labelled.names[label] for label in labelled.boxes.label] == ["Cola", "绿茶"]
    assert np.abs(read_photo(labelled.path(0)).astype(int) - PIXELS).max() < 3
    assert image["reasons"] == ["blurred"]
    assert began <= datetime.fromisoformat(image["date_captured"]) <= datetime.now().astimezone()


@pytest.mark.parametrize("saved_by", [dict, exported])
def test_edits_stay_and_so_do_baskets_that_came_during_them(tmp_path, saved_by):
    file, baskets = add(tmp_path, 3), FlaggedBaskets(tmp_path, PRODUCTS)
    edited = load(file)
    edited["annotations"] = edited["annotations"][2:]
    del edited["images"][0]
    edited["annotations"][0]["bbox"] = [1, 2, 3, 4]
    edited["categories"].append({"id": 3, "name": "A new product"})
    edited = saved_by(edited) | {"info": {"by": "Ann"}}
    baskets.add(PIXELS, [], [], ["meanwhile"])
    save(file, edited)
    for reason in ("after", "later"):
        baskets.add(PIXELS, BOXES[:1], ["Cola"], [reason])
    now = load(file)
    assert (now["images"][:2], now["annotations"][:4]) == (edited["images"], edited["annotations"])
    assert (now["categories"], now["info"]) == (edited["categories"], edited["info"])
    assert [image["reasons"] for image in now["images"][2:]] == [["meanwhile"], ["after"], ["later"]]
    assert [len(rows) for rows in read_coco(file).rows] == [2, 2, 0, 1, 1]
    assert len({row["id"] for row in now["annotations"]}) == 6


def test_a_half_saved_list_is_left_alone_and_catches_up(tmp_path, warned):
    whole = add(tmp_path).read_text()
    (tmp_path / "flagged.json").write_text(whole[:50])
    assert add(tmp_path).read_text() == whole[:50]
    assert "not valid JSON" in warned[-1]
    (tmp_path / "flagged.json").write_text(whole)
    assert len(read_coco(add(tmp_path, 0)).photos) == 2


def test_two_tills_lose_nothing_when_one_is_killed(tmp_path):
    def till(loop):
        return subprocess.Popen([sys.executable, "-c", TILL + loop, tmp_path], stdout=subprocess.PIPE, text=True)

    edited = load(file := add(tmp_path))
    edited["annotations"][0]["bbox"] = [1, 2, 3, 4]
    save(file, edited)
    with till("for n in range(2000): add(f'a{n}')") as killed, till("for n in range(25): add(f'b{n}')") as other:
        done = [one.stdout.readline().strip() for one in (killed, other) for _ in range(8)]
        killed.kill()
        done += killed.stdout.read().split() + other.stdout.read().split()
    reasons = [image["reasons"][0] for image in load(add(tmp_path, 0))["images"]]
    assert {"b24", *done} <= set(reasons)
    assert len(reasons) == len(set(reasons)) == len(list((tmp_path / "flagged").glob("basket*")))
    assert load(file)["annotations"][0]["bbox"] == [1, 2, 3, 4]
    read_coco(file).check_photos()


@pytest.mark.skipif(sys.platform == "win32", reason="fills the disk with a limit on file size")
def test_a_full_disk_costs_neither_the_receipt_nor_the_list(tmp_path):
    before = add(tmp_path).read_text()
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); add('receipt')"
    done = run(sys.executable, "-c", TILL + full, tmp_path)
    assert (done.returncode, done.stdout) == (0, "receipt\n")
    assert "was not saved" in done.stderr
    assert ((tmp_path / "flagged.json").read_text(), len(list((tmp_path / "flagged").iterdir()))) == (before, 1)


def test_a_file_in_place_of_the_folder_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match="is a file"):
        FlaggedBaskets(add(tmp_path), PRODUCTS)


def test_a_folder_of_version_0_1_is_added_to_and_learnt_from(tmp_path, warned):
    write_photo(tmp_path / "flagged/basket_000001.jpg", PIXELS)
    old = Photo(1, "basket_000001.jpg", 100, 80)
    write_coco(tmp_path / "flagged.json", [Product(1, "Gone")], [(old, box_rows(BOXES[:1], [1]))])
    labelled = read_coco(add(tmp_path))
    labelled.check_photos()
    assert [labelled.names[label] for label in labelled.boxes.label] == ["Gone", "Cola", "绿茶"]
    assert without_guesses(labelled).photos == [old]
    assert "1 photos are from version 0.1" in warned[-1]


def swap_names(rows):
    rows[0]["category_id"], rows[1]["category_id"] = rows[1]["category_id"], rows[0]["category_id"]


CORRECTIONS = {
    "a name": lambda rows: rows[0].update(category_id=2),
    "two names swapped": swap_names,
    "a box nudged": lambda rows: rows[0].update(bbox=[15, 11, 30, 20]),
    "a box deleted": lambda rows: rows.pop(0),
    "a box added": lambda rows: rows.append(rows[0] | {"id": 99, "bbox": [0, 50, 9, 9]}),
}


@pytest.mark.parametrize("correct", CORRECTIONS.values(), ids=CORRECTIONS)
def test_only_corrected_photos_are_learnt_from_wherever_they_were_exported(tmp_path, warned, correct):
    content = load(add(tmp_path / "till", 3))
    assert without_guesses(read_coco(tmp_path / "till/flagged.json")) is None
    correct(content["annotations"])
    (tmp_path / "images").mkdir()
    for image in content["images"]:
        name = f"images/9f3c-{image['file_name']}"
        shutil.move(tmp_path / "till/flagged" / image["file_name"], tmp_path / name)
        image["file_name"] = name
    kept = without_guesses(read_coco(save(tmp_path / "result.json", exported(content))))
    assert [photo.id for photo in kept.photos] == [101]
    assert "2 of 3 photos are set aside" in warned[-1]


def test_guesses_are_known_after_a_tool_has_resized_the_photos(tmp_path):
    content = load(file := add(tmp_path, 2))
    for image in content["images"]:
        name = image["file_name"].replace(".jpg", "_jpg.rf.0a1b.jpg")
        Image.new("RGB", (50, 40)).save(tmp_path / "flagged" / name)
        image.update(file_name=name, width=50, height=40)
    for row in content["annotations"]:
        row["bbox"] = [side / 2 for side in row["bbox"]]
    content["annotations"][3]["category_id"] = 1
    assert [photo.id for photo in without_guesses(read_coco(save(file, content))).photos] == [2]


def test_a_right_guess_is_confirmed_by_its_name_even_without_a_box(tmp_path):
    baskets = FlaggedBaskets(tmp_path, PRODUCTS)
    for _ in range(2):
        baskets.add(PIXELS, [], [], ["dark"])
    labelled = read_coco(tmp_path / "flagged.json")
    (tmp_path / "confirmed.txt").write_text(f"flagged/{labelled.photos[1].name}\r\n", encoding="utf-16")
    assert without_guesses(labelled).photos == labelled.photos[1:]
