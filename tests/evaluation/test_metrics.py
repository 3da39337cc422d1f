import mmdet  # noqa: F401
import numpy as np
import pytest
import torch
from helpers import coco, save
from mmdet.datasets import CocoDataset
from mmdet.registry import DATASETS, METRICS

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.photos import write_photo


def scored(metric, metainfo, label, **sample):
    metric = METRICS.build(metric)
    metric.dataset_meta = metainfo
    found = {
        "bboxes": torch.tensor([[10.0, 10, 30, 30]]),
        "scores": torch.tensor([0.9]),
        "labels": torch.tensor([label]),
    }
    metric.process({}, [{"img_id": 1, "pred_instances": found, **sample}])
    return metric.evaluate(1)


@pytest.mark.parametrize(("kind", "key"), [("RPCMetric", "rpc/cAcc"), ("DenseCocoMetric", "dense/AP")])
def test_labels_of_a_stock_data_set_follow_its_file_not_its_classes(tmp_path, kind, key):
    file = str(save(tmp_path / "a.json", coco([(1, 1, [10, 10, 20, 20])], names=("z", "a"), photos=1)))
    stock = CocoDataset(ann_file=file, metainfo={"classes": ("a", "z")}, data_prefix={"img": ""})
    label = stock.get_data_info(0)["instances"][0]["bbox_label"]
    metric = {"type": kind, "ann_file": file}
    assert [scored(metric, stock.metainfo, guess)[key] for guess in (label, 1 - label)] == pytest.approx([1, 0])


def test_truth_can_come_from_the_pipeline_and_the_threshold_from_the_model():
    truth = {
        "gt_instances": {"bboxes": torch.tensor([[10.0, 10, 30, 30]]), "labels": torch.tensor([0])},
        "level": "easy",
    }
    metric, metainfo = {"type": "RPCMetric", "protocols": ["strict", "rpctool"]}, {"classes": ("a",)}
    assert scored(metric, metainfo, 0, **truth)["rpc/easy/cAcc"] == 1
    strict = scored(metric, metainfo, 0, score_threshold=0.95, **truth)
    assert (strict["rpc/cAcc"], strict["rpc/rpctool/cAcc"]) == (0, 1)


def painted(file):
    """As CVAT writes items that were drawn as masks."""
    for row in file["annotations"]:
        row.update(iscrowd=1, segmentation={"size": [80, 100], "counts": [810, 20, 7170]})
    return file


@pytest.mark.parametrize("drawn", [dict, painted])
@pytest.mark.parametrize("ids", [(1, 2, 3), (9, 4, 7)])
def test_coco_metric_scores_our_data_sets_by_name(tmp_path, ids, drawn):
    content = drawn(coco([(1, ids[0], [10, 10, 20, 20])], names="zam", photos=1))
    for id_, category in zip(ids, content["categories"], strict=True):
        category["id"] = id_
    content["annotations"][0]["id"] = 0  # As Label Studio and Roboflow number them.
    write_photo(tmp_path / "1.jpg", np.zeros((80, 100, 3), np.uint8))
    file = str(save(tmp_path / "a.json", content))
    dataset = DATASETS.build({"type": "RPCDataset", "ann_file": file})
    (item,) = dataset.get_data_info(0)["instances"]
    metric = {"type": "CocoMetric", "ann_file": file, "classwise": True}
    right, wrong = (scored(metric, dataset.metainfo, label, ori_shape=(80, 100)) for label in (item["bbox_label"], 0))
    assert (item["ignore_flag"], right["coco/bbox_mAP"], right["coco/z_precision"]) == (0, 1, 1)
    assert wrong["coco/bbox_mAP"] == 0


def test_finding_nothing_is_not_right_about_painted_items(tmp_path):
    file = str(save(tmp_path / "a.json", painted(coco([(1, 1, [10, 10, 20, 20])], "a", photos=1))))
    metric, metainfo = {"type": "RPCMetric", "threshold": 0.99}, {"classes": ("a",)}
    assert scored(metric | {"ann_file": file}, metainfo, 0)["rpc/cAcc"] == 0
    # This is how mmdet's own data set hands them on.
    nothing = {"bboxes": torch.zeros(0, 4), "labels": torch.zeros(0)}
    ignored = {"bboxes": torch.tensor([[10.0, 10, 30, 30]]), "labels": torch.tensor([0])}
    with pytest.raises(InputError, match="only those marked iscrowd"):
        scored(metric, metainfo, 0, gt_instances=nothing, ignored_instances=ignored)
