import torch
from mmengine.config import Config
from mmengine.hooks import CheckpointHook

from mmdet_aco.engine.training import load_config, train


def test_a_users_checkpoint_hook_is_kept_and_its_run_resumes(shelf_photos, tmp_path):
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
    work = tmp_path / "work"

    runner = train(load_config(tmp_path / "mine.py", work_dir=str(work)))
    assert [type(hook) for hook in runner.hooks if isinstance(hook, CheckpointHook)] == [CheckpointHook]
    assert "Added PlainCheckpointHook" in next(work.glob("*/*.log")).read_text()
    assert (
        torch.load(work / "epoch_1.pth", weights_only=True)["meta"]["model_config"]["detector"]["type"] == "RetinaNet"
    )

    train(load_config(tmp_path / "mine.py", work_dir=str(work), options={"train_cfg.max_epochs": 2}), resume=True)
    assert torch.load(work / "epoch_2.pth", weights_only=True)["meta"]["iter"] == 4
