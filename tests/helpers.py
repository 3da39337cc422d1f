import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mmdet_aco.cli.main import main

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
DATA = Path(os.environ.get("ACO_DATA", ROOT.parent / "shared" / "data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the real photos: set ACO_DATA")


def cli(*arguments):
    return main([str(argument) for argument in arguments])


def run(*command, **options):
    return subprocess.run([str(part) for part in command], capture_output=True, text=True, timeout=600, **options)


def random_boxes(rng, count, extent=100, largest=40):
    corners = rng.uniform(0, extent, (count, 2))
    return np.c_[corners, corners + rng.uniform(1, largest, (count, 2))]


def coco(boxes, names=("a", "b"), photos=2, **image_fields):
    """A COCO file's content, from rows of photo id, category id and bbox."""
    return {
        "images": [
            {"id": id_, "file_name": f"{id_}.jpg", "width": 100, "height": 80, **image_fields}
            for id_ in range(1, photos + 1)
        ],
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(names, 1)],
        "annotations": [
            {"id": id_, "image_id": photo, "category_id": category, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for id_, (photo, category, box) in enumerate(boxes, 1)
        ],
    }


def save(path, content):
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def load(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def tiny_rpc_options(name, work):
    """Changes that shrink an RPC config to the toy shop, and make an untrained model pass Eq. 1.

    The detector may give one box, and the counting head starts at a count of one.
    """
    import torch

    side = 96
    state = {
        "counting_head.predictor.2.weight": torch.zeros(1, 256, 1, 1),
        "counting_head.predictor.2.bias": torch.tensor([1 / (12 * 9)]),
    }
    neck = "model.detector.neck.0" if name == "libra" else "model.detector.neck"
    options = {
        "model.num_classes": 10,
        "model.detector.backbone.depth": 18,
        "model.detector.backbone.base_channels": 8,
        "model.detector.backbone.stem_channels": 8,
        "model.detector.backbone.init_cfg": None,
        f"{neck}.in_channels": [8, 16, 32, 64],
        "train_dataloader.batch_size": 2,
        "train_dataloader.num_workers": 0,
        "train_dataloader.dataset.segmenter": None,
        "train_dataloader.dataset.recipe.size": (side, side),
        "train_dataloader.dataset.recipe.scale": (0.1, 0.2),
        "train_dataloader.dataset.count": 8,
        "train_cfg.label_pipeline.0.long_side": side,
        "train_cfg.pseudo_pipeline.1.long_side": side,
        "train_cfg.rounds.count": 2,
        "train_cfg.source.iters": 10_000,
        "train_cfg.schedule_scale": 0.0002,
        "optim_wrapper.optimizer.lr": 1e-4,
        "load_from": str(work / "start.pth"),
    }
    for loader in ("val_dataloader", "test_dataloader"):
        options |= {f"{loader}.num_workers": 0, f"{loader}.dataset.pipeline.0.long_side": side}
    if name == "gfl":
        state["detector.bbox_head.gfl_cls.bias"] = torch.zeros(10)
        options |= {"model.detector.bbox_head.stacked_convs": 1, "model.detector.test_cfg.max_per_img": 1}
    else:
        options |= {
            "custom_hooks.0.score_thr": 0.001,
            "model.detector.train_cfg.rpn_proposal.max_per_img": 16,
            "model.detector.test_cfg.rpn.max_per_img": 8,
            "model.detector.test_cfg.rcnn.score_thr": 0.0,
            "model.detector.test_cfg.rcnn.max_per_img": 1,
        }
    work.mkdir(parents=True, exist_ok=True)
    torch.save(state, work / "start.pth")
    return options


def tiny_shelf_options():
    """Changes that shrink the noisy-student config to the toy shelves."""
    options = {
        "model.detector.init_cfg": None,
        "model.detector.backbone.depth": 18,
        "model.detector.backbone.base_channels": 8,
        "model.detector.backbone.stem_channels": 8,
        "model.detector.neck.in_channels": [8, 16, 32, 64],
        "model.detector.bbox_head.stacked_convs": 1,
        "train_cfg.source.iters": 2,
        "train_cfg.rounds.iters": 2,
        "train_cfg.checks": 2,
        "log_level": "WARNING",
    }
    options |= {f"{loader}_dataloader.num_workers": 0 for loader in ("train", "val")}
    loads = ("train_dataloader.dataset.pipeline.1", "train_cfg.pseudo_pipeline.1", "train_cfg.label_pipeline.0")
    options |= {f"{step}.long_side": 96 for step in (*loads, "val_dataloader.dataset.pipeline.0")}
    return options


def as_cfg_options(options):
    return ["--cfg-options", *(f"{key}={value}".replace(", ", ",") for key, value in options.items())]
