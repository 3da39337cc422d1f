import pytest
import torch
from helpers import coco, save
from mmengine.config import Config
from mmengine.hooks import CheckpointHook

from mmdet_aco.engine.training import load_config, train
from mmdet_aco.io.errors import InputError


def stock_config(shelf_photos, tmp_path):
    backbone = {"depth": 18, "base_channels": 8, "stem_channels": 8, "init_cfg": None}
    detector = {
        "cfg_path": "mmdet::retinanet/retinanet_r50_fpn_1x_coco.py",
        "backbone": backbone,
        "neck": {"in_channels": [8, 16, 32, 64], "out_channels": 8},
        "bbox_head": {"in_channels": 8, "feat_channels": 8, "stacked_convs": 1},
    }
    dataset = {
        "type": "SKU110KDataset",
        "ann_file": str(shelf_photos / "annotations/annotations_val.csv"),
        "pipeline": [{"type": "LoadImageFromFile"}, {"type": "LoadAnnotations"}, {"type": "PackDetInputs"}],
    }
    settings = {
        "default_scope": "mmdet",
        "model": {"type": "DPSNet", "detector": detector, "num_classes": 1},
        "train_dataloader": {"dataset": dataset, "sampler": {"type": "DefaultSampler"}},
        "train_cfg": {"type": "EpochBasedTrainLoop", "max_epochs": 1},
        "optim_wrapper": {"optimizer": {"type": "SGD", "lr": 1e-4}},
        "default_hooks": {"checkpoint": {"type": "CheckpointHook", "interval": 1}},
    }
    Config(settings).dump(tmp_path / "mine.py")
    return lambda **options: load_config(tmp_path / "mine.py", work_dir=str(tmp_path / "work"), options=options)


def test_a_users_checkpoint_hook_is_kept_and_its_run_resumes_at_a_new_rate(shelf_photos, tmp_path):
    config, work = stock_config(shelf_photos, tmp_path), tmp_path / "work"
    halving = {"param_scheduler": {"type": "ExponentialLR", "gamma": 0.5, "end": 9}}

    runner = train(config(**halving))
    assert [type(hook) for hook in runner.hooks if isinstance(hook, CheckpointHook)] == [CheckpointHook]
    assert "Added PlainCheckpointHook" in next(work.glob("*/*.log")).read_text()
    assert (
        torch.load(work / "epoch_1.pth", weights_only=True)["meta"]["model_config"]["detector"]["type"] == "RetinaNet"
    )

    runner = train(config(**halving, **{"train_cfg.max_epochs": 2, "optim_wrapper.optimizer.lr": 1e-5}), resume=True)
    assert runner.optim_wrapper.get_lr()["lr"] == pytest.approx([1e-5 / 4])
    assert torch.load(work / "epoch_2.pth", weights_only=True)["meta"]["iter"] == 4


def test_a_relu_head_is_refused_the_detectors_rate(shelf_photos, tmp_path):
    config = stock_config(shelf_photos, tmp_path)(**{"model.counting_head": {"type": "DualPyramidCountingHead"}})
    with pytest.raises(InputError, match="smooth=True, or the paper's rate"):
        train(config)


def test_a_stock_loop_counts_by_the_data_sets_super_categories(shelf_photos, toy_rpc, tmp_path):
    head = {"type": "DualPyramidCountingHead", "num_categories": 3, "smooth": True, "channels": (8,)}
    data = {"ann_file": str(toy_rpc / "instances_train2019.json"), "indices": 1}
    changes = {"model.counting_head": head, "model.num_classes": 10, "train_dataloader.dataset": data}
    model = train(stock_config(shelf_photos, tmp_path)(**changes)).model
    # The toy set's products have the ids 1 to 10, and their group is the id modulo 3.
    assert model.category_of_label.tolist() == [1, 2, 0, 1, 2, 0, 1, 2, 0, 1]


def test_mmdets_own_data_set_may_not_train_on_cvats_masks_as_if_there_were_no_items(shelf_photos, tmp_path):
    content = coco([(1, 1, [10, 10, 20, 20])], "a")
    content["annotations"][0]["iscrowd"] = 1
    data = {"type": "CocoDataset", "ann_file": str(save(tmp_path / "a.json", content))}
    data |= {"metainfo": {"classes": ("a",)}, "data_prefix": {"img": ""}}
    with pytest.raises(InputError, match="Read it with RPCDataset"):
        train(stock_config(shelf_photos, tmp_path)(**{"train_dataloader.dataset": data}))
