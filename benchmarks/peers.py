"""The same detectors on the same generated scenes, as stock mmdet configs and as ours."""

from functools import cache

import torch
from common import RUNS
from mmengine.config import Config

import mmdet_aco
from mmdet_aco.engine.training import load_config
from mmdet_aco.models.detector_config import mmdet_config, resolve_detector
from mmdet_aco.synthesis.cutout_folder import cutout
from mmdet_aco.synthesis.synthesize import synthesize
from mmdet_aco.synthesis.toy_shop import ToyShop
from mmdet_aco.till.demo import demo

STOCK = {"gfl": "mmdet::gfl/gfl_r50_fpn_1x_coco.py", "cascade": "mmdet::cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py"}
SIDE = 800
GPU = torch.cuda.is_available()
LOADER = {"batch_size": 8, "num_workers": 8} if GPU else {"batch_size": 1, "num_workers": 0}
NO_VAL = dict.fromkeys(("val_cfg", "val_dataloader", "val_evaluator"))


@cache
def demo_shop():
    """The demo's folder. It is made once."""
    demo(RUNS / "demo")
    return RUNS / "demo"


def write_shop(folder):
    """The toy shop, with scenes of RPC's size on disk for the peer."""
    ToyShop(0).write(folder, unlabelled=2, val=4)
    cutout(folder / "exemplars", folder / "cut", segmenter=None)
    synthesize(folder / "cut/cutouts.json", folder / "made", 16, 1815, folder / "backgrounds", scale=(1.5, 2))


def stock_config(name, folder):
    """With mixed precision on a GPU. mmengine refuses it on a CPU."""
    config = Config.fromfile(mmdet_config(STOCK[name]))
    config.model = resolve_detector(config.model, 10)
    scenes = {"data_root": str(folder / "made"), "ann_file": "scenes.json", "data_prefix": {"img": "scenes"}}
    scenes |= {"metainfo": {"classes": [product.name for product in ToyShop().products]}}
    sampler = {"sampler": {"type": "InfiniteSampler"}, "persistent_workers": False}
    config.merge_from_dict(
        NO_VAL
        | {"train_dataloader": LOADER | sampler | {"dataset": scenes}, "test_dataloader.dataset": scenes}
        | {"train_dataloader.dataset.pipeline.2.scale": (SIDE, SIDE), "model.backbone.init_cfg": None}
        | {"test_dataloader.dataset.pipeline.1.scale": (SIDE, SIDE)}
        | {"test_evaluator.ann_file": str(folder / "made/scenes.json"), "param_scheduler": None}
        | {"train_cfg": {"_delete_": True, "type": "IterBasedTrainLoop", "max_iters": 1000}}
        | {"optim_wrapper": {"type": "AmpOptimWrapper" if GPU else "OptimWrapper", "optimizer": {"lr": 1e-5}}}
        | {"env_cfg.cudnn_benchmark": True, "default_hooks.checkpoint": {"by_epoch": False, "interval": 1000}}
        # The peer needs the stand-ins for mmcv's kernels too.
        | {"custom_imports": {"imports": ["mmdet_aco"]}, "log_level": "ERROR", "work_dir": str(folder / "stock")}
    )
    return config


def our_config(name, folder):
    """The paper's config without the counting head, which is timed on its own."""
    scenes = {"exemplars": "cut/cutouts.json", "unlabelled": "unlabelled", "renderers": ["photometric"]}
    scenes["recipe"] = {"scale": (1.5 * SIDE / 1815, 2 * SIDE / 1815)}
    changes = NO_VAL | {"model.detector.backbone": {"depth": 50, "init_cfg": None}, "log_level": "ERROR"}
    changes |= {"model.num_classes": 10, "model.counting_head": None, "custom_hooks.0.score_thr": 0.5}
    changes |= {"train_dataloader": LOADER | {"dataset": scenes}, "train_cfg.unlabelled.photos": "unlabelled"}
    changes |= {"test_dataloader.dataset.ann_file": "made/scenes.json", "optim_wrapper.optimizer.lr": 1e-5}
    return load_config(mmdet_aco.config_path(f"dpsnet_{name}_rpc.py"), str(folder), str(folder / "ours"), changes)
