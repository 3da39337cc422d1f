"""One labelled set, as each tool lays it out."""

import copy

import numpy as np
import pytest
from helpers import coco, load, save
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from mmdet_aco import evaluate, fit_shelves
from mmdet_aco.io import masks
from mmdet_aco.io.annotations import Photo
from mmdet_aco.io.coco import CocoDocument, box_rows, write_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.labels import read_labels
from mmdet_aco.io.results import read_results
from mmdet_aco.structures import Product

CLEAN = coco([(1, 1, [10, 20, 30, 40]), (2, 2, [50, 8, 20, 16])], names=("tea", "007"))
EXPECTED = [("1.jpg", "tea", [10, 20, 40, 60]), ("2.jpg", "007", [50, 8, 70, 24])]
YOLO = {"1": "0 0.25 0.5 0.3 0.5\n", "2": "1 0.5 0.1 0.7 0.1 0.7 0.2 0.7 0.3 0.5 0.3\r\n\r\n"}
FUZZ = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str):
        return save(path, content)
    path.write_bytes(content.encode())
    return path


def photos(folder, names=("1.jpg", "2.jpg")):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.new("RGB", (100, 80)).save(folder / name)


def named(pattern):
    return CLEAN | {"images": [row | {"file_name": pattern.format(row["file_name"])} for row in CLEAN["images"]]}


def contents(labelled):
    labelled.check_photos()
    rows = zip(labelled.boxes.photo, labelled.boxes.label, labelled.boxes.xyxy.round(6).tolist(), strict=True)
    return [(labelled.path(photo).name, labelled.names[label], box) for photo, label, box in rows]


def shapes(photo, *drawn):
    listed = [dict(zip(("label", "shape_type", "points", "group_id"), shape, strict=False)) for shape in drawn]
    return {"imagePath": f"..\\pictures\\{photo}", "imageWidth": 100, "imageHeight": 80, "shapes": listed}


def yolo(folder):
    return {f"{folder}/{stem}.txt": text for stem, text in YOLO.items()}


BACKGROUND = {"categories": [{"id": 0, "name": "_background_"}, *CLEAN["categories"]]}
# The photos' folder, and the files. The first is the one that a user would name.
LAYOUTS = {
    "CVAT": ("images/default", {"annotations/instances_default.json": CLEAN}),
    "older CVAT": ("images", {"annotations/instances_default.json": CLEAN}),
    "COCO's own": ("val2017", {"annotations/instances_val2017.json": CLEAN}),
    "Roboflow": ("train", {"train/_annotations.coco.json": CLEAN}),
    "Label Studio's storage": ("images", {"result.json": named("..\\..\\label-studio\\media\\upload\\7\\{}")}),
    "Label Studio's URLs": ("images", {"result.json": named("/data/local-files/?d=shop%2F{}")}),
    "Label Studio's prefixes": ("images", {"result.json": named("/data/upload/7/9f3c01ab-{}")}),
    "labelme2coco": ("JPEGImages", {"annotations.json": named("JPEGImages/{}") | BACKGROUND}),
    "Ultralytics": (
        "images/train",
        {"data.yaml": "path: /moved\ntrain: images/train\nnames:\n  1: 007\n  0: tea\n", **yolo("labels/train")},
    ),
    "Roboflow's YOLO": (
        "train/images",
        {"data.yaml": "\ufefftrain: ../train/images\nnc: 2\nnames: ['tea', '007']\n", **yolo("train/labels")},
    ),
    "CVAT's Ultralytics": (
        "images/train",
        {
            "data.yaml": "path: .\ntrain: train.txt\nnames: [tea, 007]\n",
            "train.txt": "data/images/train/1.jpg\ndata/images/train/2.jpg\n",
            **yolo("labels/train"),
        },
    ),
    "moved from Colab": (
        "train/images",
        {"data.yaml": "train: /content/set/train/images\nval: null\nnames: [tea, 007]\n", **yolo("train/labels")},
    ),
    "moved from Windows": (
        "images",
        {"data.yaml": "train: train.txt\nnames: [tea, 007]\n", **yolo("labels")}
        | {"train.txt": "D:\\set\\images\\1.jpg\nD:\\set\\images\\2.jpg\n"},
    ),
    "Roboflow's darknet": ("train", {"train/_darknet.labels": "tea\n007", **yolo("train")}),
    "a repeated line": ("images", {"classes.txt": "tea\n007", **yolo("labels"), "labels/1.txt": YOLO["1"] * 2}),
    "CVAT's darknet": ("obj_train_data", {"obj.names": "tea\n007\n", **yolo("obj_train_data")}),
    "Label Studio's YOLO": ("images", {"classes.txt": "tea\r\n007\r\n\r\n", "notes.json": {}, **yolo("labels")}),
}


@pytest.mark.parametrize(("folder", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_is_read_from_its_file_or_its_folder_and_as_a_catalogue(tmp_path, folder, files):
    photos(tmp_path / folder)
    first, *_ = (write(tmp_path / name, content) for name, content in files.items())
    for source in (first, tmp_path):
        labelled = read_labels(source)
        assert contents(labelled) == contents(read_labels(labelled.source)) == EXPECTED
        assert set(labelled.files) >= {first, *tmp_path.rglob("[12].txt")}
        catalogue = read_catalogue(source)
        assert (catalogue.names, catalogue.labels.tolist()) == (["007", "tea"], [1, 0])


def test_labelmes_own_files(tmp_path):
    photos(tmp_path, ["1.jpg", "2.jpg", "3.jpg"])
    write(tmp_path / "1.json", shapes("1.jpg", ("tea", "rectangle", [[40, 60], [10, 20]])))
    halves = [("007", "polygon", [[x, 8], [x + 5, 8], [x + 5, 24], [x, 24]], 1) for x in (50, 65)]
    write(tmp_path / "2.json", shapes("2.jpg", *halves, ("__ignore__", "polygon", [[0, 0], [5, 0], [5, 5]])))
    assert contents(read_labels(tmp_path)) == EXPECTED
    box, parts = read_catalogue(tmp_path).exemplars
    assert (box.mask, masks.area(parts.mask)) == (None, 2 * 5 * 16)
    write(tmp_path / "3.json", shapes("3.jpg", ("tea", "circle", [[50, 40], [53, 44]])))
    assert contents(read_labels(tmp_path / "3.json")) == [("3.jpg", "tea", [45, 35, 55, 45])]
    write(tmp_path / "3.json", shapes("3.jpg", ("tea", "point", [[50, 40]])))
    with pytest.raises(InputError, match=r"3\.json: tea is marked by a point"):
        read_labels(tmp_path)


def test_labelme_files_in_subfolders_keep_to_their_split_and_their_namesake(tmp_path):
    for folder in ("train/monday", "train/tuesday", "val", "train/.trash"):
        photos(tmp_path / folder)
        # The second is a copy of the first, as people make for a fixed camera.
        for stem in "12":
            write(tmp_path / folder / f"{stem}.json", shapes("1.jpg", ("tea", "rectangle", [[4, 6], [10, 20]])))
    names = [[photo.name for photo in read_labels(tmp_path, split=split).photos] for split in ("train", "val")]
    assert names[0] == [f"train/{day}/{stem}.jpg" for day in ("monday", "tuesday") for stem in "12"]
    assert names[1] == ["val/1.jpg", "val/2.jpg"]
    (tmp_path / "val/2.jpg").unlink()
    with pytest.raises(InputError, match=r"repeats the photo val/1\.jpg"):
        read_labels(tmp_path)


def test_labelmes_output_folder_is_a_catalogue(tmp_path):
    photos(tmp_path / "pictures")
    write(tmp_path / "labels/1.json", shapes("1.jpg", ("tea", "rectangle", [[40, 60], [10, 20]])))
    assert [view.box for view in read_catalogue(tmp_path / "labels").exemplars] == [(10, 20, 40, 60)]


@pytest.mark.parametrize("folders", [["train/cola", "valid/cola"], ["images"], ["train2019", "val2019"]])
def test_the_folders_of_a_set_whose_labels_are_not_read_are_no_products(tmp_path, folders):
    for folder in folders:
        photos(tmp_path / folder)
    with pytest.raises(InputError, match="parts of a data set, not products"):
        read_catalogue(tmp_path)


@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_training_and_scoring_take_their_own_splits(tmp_path, kind):
    for split in ("train", "valid", "test"):
        photos(tmp_path / split / "images")
        files = yolo("labels") if kind == "yolo" else {"_annotations.coco.json": CLEAN}
        for name, content in files.items():
            write(tmp_path / split / name, content)
    if kind == "yolo":
        write(tmp_path / "data.yaml", "train: ../train/images\nval: ../valid/images\nnames: [tea, 007]")
    sets = read_labels(tmp_path, split="train"), read_labels(tmp_path), read_labels(tmp_path / "test")
    assert [one.root.parent.name for one in sets] == ["train", "valid", "test"]
    assert [contents(read_labels(one.source, split="train")) for one in sets] == [EXPECTED] * 3


def test_namesakes_in_two_folders_are_not_taken_for_one_photo(tmp_path):
    photos(tmp_path)
    file = copy.deepcopy(CLEAN)
    file["images"][0]["file_name"], file["images"][1]["file_name"] = "monday/1.jpg", "tuesday/1.jpg"
    with pytest.raises(InputError, match=r"monday/1\.jpg: no such file"):
        read_labels(save(tmp_path / "a.json", file)).check_photos()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels/1.txt", "0 25 40 30 40", r"1\.txt, line 1: .* fractions"),
        ("labels/1.txt", "\n2 0.5 0.5 0.1 0.1", "line 2: class 2 is not one of the 2"),
        ("labels/1.txt", "0 0,5 0,5 0,1 0,1", "line 1: expected a class"),
        ("labels/1.txt", "0 0.5 0.5 0.1 0.1 0.93", "line 1: expected a class"),
        ("labels/1.txt", "0 0.5 nan 0.1 0.1", "fractions"),
        ("data.yaml", "train: images\nnames: [a, b", "not valid YAML"),
        ("data.yaml", "train: images\nnames: {0: a, 2: b}", "with no gap"),
        ("data.yaml", "train: images\nnames: [a, a]", "repeats the product name a"),
        ("data.yaml", "train: absent\nnames: [a, b]", "names absent, and there is no such"),
        ("data.yaml", "val: /old/valid/images\nnames: [a, b]", "names /old/valid/images, and there is no such"),
        ("data.yaml", "train: other\nnames: [a, b]", "no photo in .* has a text file"),
    ],
)
def test_bad_yolo_names_the_file_and_the_cause(tmp_path, name, content, message):
    photos(tmp_path / "images")
    photos(tmp_path / "other")
    for file, text in {"data.yaml": "train: images\nnames: [a, b]", **yolo("labels"), name: content}.items():
        write(tmp_path / file, text)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "data.yaml")


@pytest.mark.parametrize(("name", "message"), [("a.zip", "unpack"), ("a.xml", "COCO or YOLO"), ("a.json", "is a list")])
def test_other_exports_say_what_to_give(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_labels(save(tmp_path / name, []))


@FUZZ
@given(st.text("01 .-e\nn:[", max_size=30), st.sampled_from(["data.yaml", "labels/1.txt"]))
def test_fuzzed_yolo_gives_only_clear_errors(tmp_path, junk, name):
    photos(tmp_path / "images")
    for file, text in {"data.yaml": "train: images\nnames: [tea, 007]\n", **yolo("labels")}.items():
        write(tmp_path / file, text + junk * (file == name))
    try:
        assert contents(read_labels(tmp_path))[0] == EXPECTED[0]
    except InputError as error:
        assert str(tmp_path) in str(error)


@FUZZ
@given(st.floats(-360, 360), st.floats(1, 50), st.floats(1, 50))
def test_a_rotated_box_is_the_extent_of_its_corners(tmp_path, degrees, width, height):
    file = coco([(1, 1, [20, 30, width, height])])
    file["annotations"][0]["attributes"] = {"occluded": False, "rotation": degrees}
    offsets = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    corners = (offsets.real * width + 1j * offsets.imag * height) / 2 * np.exp(1j * np.radians(degrees))
    corners += 20 + width / 2 + 1j * (30 + height / 2)
    expected = [corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()]
    assert read_labels(save(tmp_path / "a.json", file), clip=False).boxes.xyxy[0] == pytest.approx(expected, abs=1e-5)


PAINTED = {"iscrowd": 1, "segmentation": {"size": [80, 100], "counts": [810, 20, 7170]}}


@pytest.mark.parametrize(
    ("first", "second", "crowd"),
    [
        (PAINTED, PAINTED, [False, False]),
        (PAINTED | {"attributes": {"occluded": False}}, {}, [False, False]),
        (PAINTED, {}, [True, False]),  # As in COCO itself.
    ],
)
def test_cvats_masks_are_items_and_cocos_crowds_are_not(tmp_path, first, second, crowd):
    rows = [row | change for row, change in zip(CLEAN["annotations"], (first, second), strict=True)]
    assert read_labels(save(tmp_path / "a.json", CLEAN | {"annotations": rows})).boxes.crowd.tolist() == crowd


def test_a_file_of_regions_to_ignore_is_refused(tmp_path):
    rows = [row | {"iscrowd": 1} for row in CLEAN["annotations"]]
    with pytest.raises(InputError, match="every box has iscrowd=1"):
        read_labels(save(tmp_path / "a.json", CLEAN | {"annotations": rows})).to_score()


@pytest.mark.parametrize(
    ("name", "header", "learnt", "scored"),
    [
        ("a.json", {}, 1, 3),
        ("a.json", {"format_version": 2}, 3, 3),
        ("result.json", {}, 1, 1),
        ("a.json", {"info": {"contributor": "Label Studio"}}, 1, 1),
    ],
)
def test_photos_without_boxes(tmp_path, warned, name, header, learnt, scored):
    labelled = read_labels(save(tmp_path / name, coco([(2, 1, [1, 1, 9, 9])], photos=3) | header))
    assert (len(labelled.to_train_on().photos), len(labelled.to_score().photos)) == (learnt, scored)
    assert ["2 of 3 photos have no boxes" in line for line in warned] == [True] * ((learnt == 1) + (scored == 1))


def test_boxes_found_in_unfinished_photos_are_no_mistakes(tmp_path):
    truth = coco([(2, 1, [1, 1, 9, 9])], photos=3)
    truth["images"][2].update(width=None, height=None)
    results = [truth["annotations"][0] | {"image_id": photo, "score": 1} for photo in (1, 2, 3)]
    scores = evaluate(save(tmp_path / "r.json", results), save(tmp_path / "a.json", truth), with_map=True)["averaged"]
    assert (scores["cAcc"], scores["mmAP"]) == pytest.approx((1, 1))


def test_fit_shelves_learns_from_no_shelf_without_boxes(tmp_path):
    with pytest.raises(InputError, match="has no boxes"):
        fit_shelves(save(tmp_path / "a.json", coco([]) | {"format_version": 2}), tmp_path, tmp_path / "run")


def test_a_null_size_is_read_from_the_photo_or_the_photo_is_named(tmp_path):
    file = save(tmp_path / "a.json", CLEAN | {"images": [row | {"width": None} for row in CLEAN["images"]]})
    with pytest.raises(InputError, match=r"gives no size for 1\.jpg"):
        read_labels(file)
    photos(tmp_path)
    assert contents(read_labels(file)) == EXPECTED


@pytest.mark.parametrize(("name", "top", "is_read"), [("result.json", 10, 1), ("a.json", 75, 1), ("a.json", 10, 0)])
def test_a_portrait_photo_with_its_stored_size(tmp_path, name, top, is_read):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 80)).save(tmp_path / "1.jpg", exif=exif)
    labelled = read_labels(save(tmp_path / name, coco([(1, 1, [5, top, 20, 20])], photos=1)))
    if is_read:
        assert contents(labelled) == [("1.jpg", "a", [5, top, 25, top + 20])]
    else:  # The box may have been drawn on the photo either way up.
        with pytest.raises(InputError, match="80x100 when upright"):
            labelled.check_photos()


def results_for(tmp_path, names, rows, first_category=1):
    truth = coco([], photos=len(names))
    for image, name in zip(truth["images"], names, strict=True):
        image["file_name"] = name
    for id_, category in enumerate(truth["categories"], first_category):
        category["id"] = id_
    rows = [{"category_id": 1, "bbox": [1, 1, 5, 5], "score": 1} | row for row in rows]
    return read_results(save(tmp_path / "r.json", rows), read_labels(save(tmp_path / "a.json", truth)))


@pytest.mark.parametrize(
    ("names", "row", "photo"),
    [
        (["0002.jpg", "0003.jpg"], {"image_id": 2, "file_name": "0002.jpg"}, 0),
        (["val/a.jpg", "val/b.jpg"], {"image_id": "b", "file_name": "b.jpg"}, 1),
        (["a.jpg", "b.jpg"], {"image_id": "b", "category_id": 2}, 1),
        (["0002.jpg", "0003.jpg"], {"image_id": 2}, 1),
        (["x/a.jpg", "y/a.jpg"], {"image_id": 1, "file_name": "C:\\shop\\y\\a.jpg"}, 1),
        (["x/a.jpg", "y/a.jpg"], {"image_id": 2, "file_name": "a.jpg"}, 1),
    ],
)
def test_results_find_their_photo(tmp_path, names, row, photo):
    assert results_for(tmp_path, names, [row]).photo.tolist() == [photo]


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        (["x/1.jpg", "y/1.jpg"], ["1.jpg"], "may be any of"),
        (["1.jpg"], ["2.jpg"], "unknown file_name"),
        (["1.jpg"], ["x/1.jpg", "y/1.jpg"], "differ in their folder alone"),
    ],
)
def test_results_for_no_one_photo_are_refused(tmp_path, names, given, message):
    with pytest.raises(InputError, match=message):
        results_for(tmp_path, names, [{"image_id": 1, "file_name": name} for name in given])


@pytest.mark.parametrize(("first", "image_id", "label"), [(1, "a", 0), (0, "a", 0), (0, 1, 1)])
def test_ultralytics_first_class_is_the_truths_first_category(tmp_path, first, image_id, label):
    found = results_for(tmp_path, ["a.jpg"], [{"image_id": image_id, "file_name": "a.jpg"}], first)
    assert found.label.tolist() == [label]


@pytest.mark.parametrize("first", [0, 1])
def test_older_ultralytics_results_must_show_where_their_classes_start(tmp_path, first):
    for classes in ([0, 1], [1, 2]):
        rows = [{"image_id": "a", "category_id": id_} for id_ in classes]
        assert results_for(tmp_path, ["a.jpg"], rows, first).label.tolist() == [0, 1]
    with pytest.raises(InputError, match="could be either"):
        results_for(tmp_path, ["a.jpg"], [{"image_id": "a"}], first)


def test_a_file_name_is_never_ignored(tmp_path):
    with pytest.raises(InputError, match="'file_name' is missing"):
        results_for(tmp_path, ["2.jpg", "1.jpg"], [{"image_id": 1}, {"image_id": 1, "file_name": "1.jpg"}])


def test_what_is_written_has_the_fields_that_importers_need(tmp_path):
    box = np.array([[1, 1, 5, 5]])
    write_coco(tmp_path / "a.json", [Product(1, "tea")], [(Photo("1.jpg", "1.jpg", 100, 80), box_rows(box, [1]))])
    document = CocoDocument(tmp_path / "b.json")
    document.add_photo(tmp_path / "1.jpg", (100, 80), box, ["tea"])
    document.save()
    for file in map(load, (tmp_path / "a.json", tmp_path / "b.json")):
        assert {"info", "licenses"} <= set(file)
        ids = {"id": 1, "image_id": file["images"][0]["id"], "category_id": 1}
        assert file["annotations"] == [ids | {"bbox": [1, 1, 4, 4], "area": 16, "iscrowd": 0, "segmentation": []}]
        assert ids["image_id"] == 1
