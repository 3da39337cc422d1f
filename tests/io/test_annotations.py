import copy
import json

import numpy as np
import pytest
from helpers import DATA, coco, needs_data, save
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mmdet_aco.io import masks
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import write_photo
from mmdet_aco.io.results import read_results
from mmdet_aco.io.rpc_names import parse_rpc_name
from mmdet_aco.io.sku110k import read_sku110k

CLEAN = coco([(1, 1, [10, 10, 20, 20]), (1, 2, [90, 70, 30, 30])], names=("可乐", "tea"))
EXPECTED = [("1.jpg", "可乐", [10, 10, 30, 30]), ("1.jpg", "tea", [90, 70, 100, 80])]
FUZZ = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
JUNK = st.sampled_from([None, "x", "", -1, 0, 1e400, float("nan"), 10**30, [], {}, [[1]], [1, 2], True, [None] * 4])


def contents(labelled):
    boxes = labelled.boxes
    rows = zip(boxes.photo, boxes.label, boxes.xyxy.tolist(), strict=True)
    return [(labelled.photos[photo].name, labelled.names[label], box) for photo, label, box in rows]


def ids_from_zero(file):
    for row in file["images"] + file["categories"] + file["annotations"]:
        row.update({key: (row[key] - 1) * 7 for key in ("id", "image_id", "category_id") if key in row})


def roboflow(file):
    file["categories"] = [{"id": 0, "name": "shop"}] + [row | {"supercategory": "shop"} for row in file["categories"]]


VARIANTS = {
    "whole ids with a point": lambda file: file["images"][0].update(id=1.0),
    "clean": lambda file: None,
    "ids from 0 with gaps": ids_from_zero,
    "categories reversed": lambda file: file["categories"].reverse(),
    "roboflow's parent": roboflow,
    "windows path": lambda file: file["images"][0].update(file_name="C:\\shop\\1.jpg"),
    "ids as text": lambda file: file["annotations"][0].update(image_id="1"),
}


@pytest.mark.parametrize("change", VARIANTS.values(), ids=VARIANTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_coco_as_people_save_it(tmp_path, change, encoding):
    change(file := copy.deepcopy(CLEAN))
    (tmp_path / "a.json").write_text(json.dumps(file, ensure_ascii=False), encoding=encoding)
    labelled = read_coco(tmp_path / "a.json")
    assert (contents(labelled), labelled.names, len(labelled.rows[1])) == (EXPECTED, ["tea", "可乐"], 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.pop("images"), "'images' is missing"),
        (lambda file: file["annotations"][0].update(category_id=9), "unknown category id: 9"),
        (lambda file: file["annotations"][0].update(bbox=[1, 2, 3]), "four numbers"),
        (lambda file: file["images"][1].update(id=1), "repeats the image id 1"),
        (lambda file: file["categories"][0].update(name="tea"), "repeats the product name tea"),
        (lambda file: file["categories"][0].update(name=None), "has no name"),
        (lambda file: file["annotations"][0].update(image_id=1.5), "unknown image id: 1.5"),
        (lambda file: file.update(format_version=3), "format version 3"),
    ],
)
def test_bad_coco_names_the_file_and_the_cause(tmp_path, change, message):
    change(file := copy.deepcopy(CLEAN))
    with pytest.raises(InputError, match=rf"a\.json.*{message}"):
        read_coco(save(tmp_path / "a.json", file))


@FUZZ
@given(st.data())
def test_fuzzed_coco_and_results_give_only_clear_errors(tmp_path, data):
    file = copy.deepcopy(CLEAN)
    results = [row | {"score": 1} for row in file["annotations"]]
    row = data.draw(st.sampled_from([file, *file["images"], *file["categories"], *file["annotations"], *results]))
    row[data.draw(st.sampled_from([*row, "size_mm", "level"]))] = data.draw(JUNK)
    try:
        assert len(read_results(save(tmp_path / "r.json", results), read_coco(save(tmp_path / "a.json", file)))) == 2
    except InputError as error:
        assert ".json" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg,10,20,30,40,object,100,80\na.jpg,-5,70,120,90,object,100,80\n",
        "\ufeffShelf labels\r\n\r\nNAME;X1;Y1;X2;Y2;CLASS;W;H\r\na.jpg;10,0;20;30;40;object;100;80\r\n;;;\r\n"
        "a.jpg; -5; 70; 120; 90; Object; 100; 80",
        "a.jpg\t10\t20\t30\t40\tobject\t100\t80\n\na.jpg\t-5\t70\t120\t90\tobject\t100\t80\n",
    ],
)
def test_sku110k_is_clipped_however_it_is_saved(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    expected = [("a.jpg", "object", [10, 20, 30, 40]), ("a.jpg", "object", [0, 70, 100, 80])]
    assert contents(read_sku110k(tmp_path / "a.csv")) == expected


@FUZZ
@given(st.text('a.,;"\n\t-0189e\0', max_size=40))
def test_fuzzed_sku110k_gives_only_clear_errors(tmp_path, junk):
    (tmp_path / "a.csv").write_text("a.jpg,10,20,30,40,object,100,80\n" + junk)
    try:
        assert read_sku110k(tmp_path / "a.csv").boxes.xyxy[0].tolist() == [10, 20, 30, 40]
    except InputError as error:
        assert "a.csv" in str(error)


@pytest.mark.parametrize(
    ("row", "box"),
    [
        ('a.jpg,"1,300","1,030","1,460","1,410",object,"2,448","3,264"', [1300, 1030, 1460, 1410]),
        ("a.jpg;1.300;30;1.460;410;object;2.448;3.264", [1300, 30, 1460, 410]),
        ('a.jpg,"1,300.5",30,"1,460",410,object,2448,3264', [1300.5, 30, 1460, 410]),
        ("a.jpg,1.300,1e-01,14.625,410,object,2448,3264", [1.3, 0.1, 14.625, 410]),
        ("a.jpg;1,300;30,5;14,625;410;object;2448;3264", [1.3, 30.5, 14.625, 410]),
    ],
)
def test_sku110k_tells_thousands_from_decimals(tmp_path, row, box):
    (tmp_path / "a.csv").write_text(row)
    labelled = read_sku110k(tmp_path / "a.csv")
    assert (labelled.boxes.xyxy.tolist(), labelled.photos[0].size) == ([box], (2448, 3264))


@pytest.mark.parametrize("mark", ",.")
def test_sku110k_refuses_a_mark_that_may_be_either(tmp_path, mark):
    (tmp_path / "a.csv").write_text(f'a.jpg,"1{mark}300",30,"1{mark}460",410,object,2448,3264')
    with pytest.raises(InputError, match=f"line 1: 1{mark}300 may hold thousands or decimals"):
        read_sku110k(tmp_path / "a.csv")


def test_a_labelled_set_loses_a_damaged_or_removed_photo_with_its_boxes(tmp_path):
    file = save(tmp_path / "a.json", coco([(1, 1, [0, 0, 5, 5]), (3, 2, [1, 2, 3, 4])], photos=3))
    for number in (2, 3):
        write_photo(tmp_path / f"{number}.jpg", np.zeros((80, 100, 3), np.uint8))
    assert contents(read_coco(file).readable()) == [("3.jpg", "b", [1, 2, 4, 6])]
    (tmp_path / "1.jpg").write_bytes(b"")
    assert [photo.name for photo in read_coco(file).readable().photos] == ["2.jpg", "3.jpg"]


@given(st.integers(0, 2**16), st.integers(0, 3), st.integers(0, 3), st.sampled_from([0, 0.5, 1]))
def test_a_patch_encodes_like_the_whole_mask(seed, left, top, fill):
    patch, whole = np.random.default_rng(seed).random((5, 4)) < fill, np.zeros((5 + top, 7), np.uint8)
    whole[top:, left : left + 4] = patch
    assert (masks.decode(masks.encode_patch(patch, left, top, (7, 5 + top))) == whole).all()


@needs_data
def test_every_real_rpc_name_parses_and_barcodes_keep_their_zero():
    import gzip

    names = gzip.decompress((DATA / "rpc-mini/train2019_all_file_names.txt.gz").read_bytes()).decode().split()
    views = [parse_rpc_name(name) for name in names]
    assert all(views)
    assert (len(views), len({view.barcode for view in views})) == (53_739, 200)
    assert sum(view.back for view in views) == sum("back" in name for name in names)
    assert "038900004095" in {p.sku for p in read_catalogue(DATA / "rpc-mini/instances_train2019.json").products}
