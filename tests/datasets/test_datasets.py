import shutil
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from helpers import coco, load, random_boxes, save
from hypothesis import given
from hypothesis import strategies as st
from mmdet.registry import DATASETS
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.registry import init_default_scope

from mmdet_aco.datasets import shared_cutting
from mmdet_aco.datasets.transforms import EraseDoubtful, RandomWindow
from mmdet_aco.datasets.unlabelled import MixSampler, unlabelled_photos
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import write_photo

STOCK = [{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations"}, {"type": "PackDetInputs"}]


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmdet")


def test_labels_follow_names_whatever_the_files_order(toy_rpc, tmp_path):
    file = load(toy_rpc / "instances_val2019.json")
    name = next(row["name"] for row in file["categories"] if row["id"] == file["annotations"][0]["category_id"])
    file["categories"].reverse()
    config = {
        "type": "RPCDataset",
        "ann_file": str(save(tmp_path / "a.json", file)),
        "photos": str(toy_rpc / "val2019"),
    }
    dataset = DATASETS.build(config | {"pipeline": STOCK})
    assert dataset.metainfo["classes"][0] == "Apple juice"
    assert dataset.metainfo["classes"][dataset[0]["data_samples"].gt_instances.labels[0]] == name


def test_sku110k_loads_a_cut_jpeg_with_load_photo(shelf_photos, tmp_path):
    root = shutil.copytree(shelf_photos, tmp_path / "sku")
    photo = root / "images/val_0.jpg"
    photo.write_bytes(photo.read_bytes()[:-12])
    config = {"type": "SKU110KDataset", "data_root": str(root), "ann_file": "annotations/annotations_val.csv"}
    sample = DATASETS.build(config | {"pipeline": [{"type": "LoadPhoto"}, *STOCK[1:]]})[0]
    assert (sample["inputs"].shape, len(sample["data_samples"].gt_instances)) == ((3, 232, 252), 17)


def test_a_users_image_loader_is_kept_with_its_options(shelf_photos):
    file = str(shelf_photos / "annotations/annotations_val.csv")
    grey = {"type": "LoadImageFromFile", "color_type": "grayscale", "to_float32": True}
    image = DATASETS.build({"type": "SKU110KDataset", "ann_file": file, "pipeline": [grey]})[0]["img"]
    assert (image.ndim, image.dtype) == (2, np.float32)


def test_a_split_shares_no_photo_between_its_labelled_and_unlabelled_parts(shelf_photos):
    file = str(shelf_photos / "annotations/annotations_train.csv")
    labelled = DATASETS.build({"type": "SKU110KDataset", "ann_file": file, "split": (0, 0.3)})
    first = {labelled.get_data_info(index)["img_path"] for index in range(len(labelled))}
    rest = set(map(str, unlabelled_photos(file, split=(0.3, 1))))
    assert (len(first), len(rest), first & rest) == (3, 7, set())


def test_erasing_spares_a_confident_item_under_a_weak_duplicate():
    image = np.full((40, 40, 3), 90, np.uint8)
    image[10:20, 10:30] = 255
    sample = {"img": image, "scale_factor": (0.5, 0.5), "doubtful": np.array([[20.0, 20, 60, 40]])}
    erased = EraseDoubtful()(sample | {"gt_bboxes": HorizontalBoxes([[10, 10, 20, 20]])})["img"]
    assert (erased[10:20, 10:20] == 255).all()
    assert (erased[10:20, 20:30] == 90).all()


@given(st.integers(0, 10**6), st.booleans())
def test_a_windows_boxes_stay_on_their_items(seed, tile):
    np.random.seed(seed)
    image, box = (
        np.zeros((90, 120, 3), np.uint8),
        (random_boxes(np.random.default_rng(seed), 1, 30, 30) + np.array([0, 0, 20, 20])).astype(int),
    )
    image[box[0, 1] : box[0, 3], box[0, 0] : box[0, 2]] = 255
    sample = {
        "img": image,
        "gt_bboxes": HorizontalBoxes(box),
        "gt_bboxes_labels": np.zeros(1),
        "gt_ignore_flags": np.zeros(1),
    }
    out = RandomWindow((100, 100), (0.4, 2), stretch=0.4, tile=tile, min_visible=0)(sample)
    painted = np.zeros((100, 100), bool)
    for left, top, right, bottom in out["gt_bboxes"].numpy().round().astype(int):
        painted[top:bottom, left:right] = True
    assert len(out["gt_bboxes_labels"]) == len(out["gt_bboxes"])
    assert (painted != (out["img"][..., 0] > 127)).mean() < 0.02


@pytest.mark.parametrize(
    ("real", "share", "expected"), [(0, 0.5, 0), (3, 0.25, 25), (3, 0.01, 1), (10, None, 50), (3, 0, 0)]
)
def test_the_mix_holds_its_share_and_never_spins(real, share, expected):
    assert sum(index >= 10 for index in islice(MixSampler((10, real), share, (0, 0)), 100)) == expected


def test_a_resumed_stream_continues_and_another_stage_differs():
    def stream(stage, skip=0):
        return list(islice(MixSampler((50, 9), 0.3, (0, stage), skip), 30 - skip))

    assert stream(0)[12:] == stream(0, skip=12)
    assert stream(0) != stream(1)


def test_training_leaves_out_photos_that_may_be_unlabelled_and_scoring_keeps_them(tmp_path):
    for number in (1, 2):
        write_photo(tmp_path / f"{number}.jpg", np.zeros((80, 100, 3), np.uint8))
    config = {"type": "RPCDataset", "ann_file": str(save(tmp_path / "a.json", coco([(1, 1, [1, 1, 9, 9])])))}
    ways = {}, {"filter_cfg": {"filter_empty_gt": False}}, {"test_mode": True}
    assert [len(DATASETS.build(config | way)) for way in ways] == [1, 2, 2]


def test_shares_give_the_masks_that_one_process_does(toy_rpc, tmp_path, monkeypatch):
    catalogue = read_catalogue(toy_rpc / "instances_train2019.json")
    catalogue = replace(catalogue, exemplars=catalogue.exemplars[:5])
    alone = shared_cutting.cut_out_together(catalogue, tmp_path / "alone", None)
    monkeypatch.setattr(shared_cutting, "SHARE", 2)
    (tmp_path / "shares").mkdir()  # As several ranks leave it.
    assert shared_cutting.cut_out_together(catalogue, tmp_path, None) == alone
    assert len(list(tmp_path.glob("shares/*/masks.jsonl"))) == 3
