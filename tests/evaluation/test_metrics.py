import mmdet  # noqa: F401
import pytest
import torch
from helpers import coco, save
from mmdet.datasets import CocoDataset
from mmdet.registry import METRICS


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
