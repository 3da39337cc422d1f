"""Training and prediction beside stock mmdet, on generated photos, on the GPU if there is one.

Each side runs in a process of its own. Give the names of some benchmarks to run only those.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cv2
import numpy as np
from common import best_time, compare, run_named

import mmdet_aco
from mmdet_aco.io.photos import list_photos, read_photo, write_photo
from mmdet_aco.synthesis.toy_shop import ToyShop

STOCK = {"gfl": "mmdet::gfl/gfl_r50_fpn_1x_coco.py", "cascade": "mmdet::cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py"}
SIDE, STEPS = 800, 3


def apart(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _write_shop(folder):
    """The toy shop, with scenes of RPC's size on disk for the peer."""
    from mmdet_aco.apis.cutout import cutout
    from mmdet_aco.apis.synthesize import synthesize

    ToyShop(0).write(folder, unlabelled=4, val=1)
    cutout(folder / "exemplars", folder / "cut", segmenter=None)
    synthesize(folder / "cut/cutouts.json", folder / "made", 16, 1815, folder / "backgrounds", scale=(1.5, 2))


def _step_time(start):
    """The shortest step, loading included, of a run that ``start(hook)`` begins."""
    import torch
    from mmengine.hooks import Hook

    ends, steps = [], STEPS * (10 if torch.cuda.is_available() else 1)

    class Stopwatch(Hook):
        def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
            float(outputs["loss"].detach())
            ends.append(time.perf_counter())
            if len(ends) == steps:
                raise InterruptedError

    try:
        start(Stopwatch())
    except InterruptedError:
        return np.diff(ends).min()


def _loader():
    import torch

    return {"batch_size": 8, "num_workers": 4} if torch.cuda.is_available() else {"batch_size": 1, "num_workers": 0}


def _stock_step(name, folder):
    import torch
    from mmengine.config import Config
    from mmengine.runner import Runner

    from mmdet_aco.models.detector_config import mmdet_config, resolve_detector

    config = Config.fromfile(mmdet_config(STOCK[name]))
    config.model = resolve_detector(config.model, 10)
    dataset = {"data_root": str(folder / "made"), "ann_file": "scenes.json", "data_prefix": {"img": "scenes"}}
    dataset |= {"metainfo": {"classes": [product.name for product in ToyShop().products]}}
    config.merge_from_dict(
        dict.fromkeys(("val_cfg", "val_dataloader", "val_evaluator", "model.backbone.init_cfg"))
        | {"train_dataloader": _loader() | {"dataset": dataset, "persistent_workers": False}}
        | {"train_dataloader.dataset.pipeline.2.scale": (SIDE, SIDE), "work_dir": str(folder / "stock")}
        | {"optim_wrapper.type": "AmpOptimWrapper" if torch.cuda.is_available() else "OptimWrapper"}
        | {"log_level": "ERROR", "default_hooks.checkpoint": None}
    )

    def start(stopwatch):
        runner = Runner.from_cfg(config)
        runner.register_hook(stopwatch)
        runner.train()

    return _step_time(start)


def _our_step(name, folder, options):
    from mmdet_aco.apis.training import load_config, train

    dataset = {"exemplars": "cut/cutouts.json", "unlabelled": "unlabelled", "renderers": ["photometric"]}
    dataset["recipe"] = {"scale": (1.5 * SIDE / 1815, 2 * SIDE / 1815)}
    changes = dict.fromkeys(("val_cfg", "val_dataloader", "val_evaluator", "model.detector.backbone.init_cfg"))
    changes |= {"model.num_classes": 10, "model.detector.backbone.depth": 50, "log_level": "ERROR"}
    changes |= {"train_dataloader": _loader() | {"dataset": dataset}, "train_cfg.unlabelled.photos": "unlabelled"}
    config = load_config(mmdet_aco.config_path(f"dpsnet_{name}_rpc.py"), str(folder), str(folder / "ours"), changes)
    config.merge_from_dict({"model.counting_head": None, "custom_hooks.0.score_thr": 0.5} | options)
    return _step_time(lambda stopwatch: train(config, hooks=[stopwatch]))


def training(folder):
    _write_shop(folder)
    for name in STOCK:
        theirs = apart(_stock_step, name, folder)
        for precision, options in {"float32": {}, "bfloat16": {"model.bf16": True}}.items():
            compare(f"step, {name}, {precision}", apart(_our_step, name, folder, options), "stock mmdet", theirs)


def counting_head(folder):
    """The head's own forward, loss and backward, against a whole step of the paper's Cascade R-CNN without it."""
    import torch
    from mmdet.registry import MODELS
    from mmdet.structures import DetDataSample
    from mmengine.config import Config
    from mmengine.registry import init_default_scope
    from mmengine.structures import InstanceData

    from mmdet_aco.ops.precision import default_device

    init_default_scope("mmdet")
    with default_device():
        model = MODELS.build(Config.fromfile(mmdet_aco.config_path("dpsnet_cascade_rpc.py")).model).train()
        corners = torch.rand(12, 2) * 600
        truth = InstanceData(bboxes=torch.cat([corners, corners + 150], 1), labels=torch.arange(12))
        image, head = torch.randn(1, 3, SIDE, SIDE), model.counting_head
    sample = DetDataSample(metainfo={"img_shape": (SIDE, SIDE), "pad_shape": (SIDE, SIDE)}, gt_instances=truth)
    with torch.no_grad():
        pyramid = [level.clone().requires_grad_() for level in model.extract_feat(image)]

    def learn(losses):
        model.parse_losses(losses)[0].backward()
        return float(image[0, 0, 0, 0])  # Waits for a GPU.

    step = best_time(lambda: learn(model.detector.loss(image, [sample])), 2)
    added = best_time(lambda: learn(head.loss(head(pyramid), [truth.bboxes], [0 * truth.labels])))
    print(f"counting head: {added:.3f} s on a step of {step:.3f} s, {added / step:.1%}")


def _stock_prediction(plain, photos):
    from mmdet.apis import DetInferencer

    peer = DetInferencer(str(plain / "config.py"), str(plain / "checkpoint.pth"), show_progress=False)
    found = peer(str(photos), batch_size=8)["predictions"]
    count = sum(score >= peer.cfg.score_threshold for photo in found for score in photo["scores"])
    return min(best_time(lambda size=size: peer(str(photos), batch_size=size), 1) for size in (1, 8)), count


def _our_prediction(model, onnx, photos):
    from mmdet_aco.apis.models import open_model
    from mmdet_aco.datasets.unlabelled import PhotoDataset
    from mmdet_aco.engine.labelling import Labeller
    from mmdet_aco.io.model_folder import ModelFolder
    from mmdet_aco.models.networks import load_detector

    reader, exported, paths = open_model(model), open_model(onnx), list_photos(photos)
    network = load_detector(ModelFolder(model), bf16=True)
    steps = [{"type": "LoadPhoto", "long_side": reader.card.long_side}, {"type": "mmdet.PackDetInputs"}]
    dataset = PhotoDataset(paths, [step | {"_scope_": "mmdet"} for step in steps])
    works = {
        "finding": lambda: sum((reader.finder(reader.load(path)[0]).scores >= 0.5).sum() for path in paths),
        "checkout": lambda: [reader.read(reader.load(path)[0]) for path in paths],
        "checkout, ONNX": lambda: [exported.read(exported.load(path)[0]) for path in paths],
        "labelling": lambda: list(Labeller(steps).predict(network, dataset)),
    }
    return {name: best_time(work, 2) for name, work in works.items()}, works["finding"]()


def prediction(folder):
    """The demo's model on folders of small and of 12-megapixel photos. Loading the model is left out on both sides."""
    from mmdet_aco.apis.demo import demo
    from mmdet_aco.apis.export import export

    model = demo("runs/demo")[0].model
    export(model, folder / "plain", "mmdet")
    export(model, folder / "onnx")
    for scale, count in ((1, 100), (10, 16)):
        photos = folder / str(scale)
        for path in list_photos("runs/demo/shop/val")[:count]:
            write_photo(photos / path.name, cv2.resize(read_photo(path), None, fx=scale, fy=scale))
        theirs, their_boxes = apart(_stock_prediction, folder / "plain", photos)
        times, our_boxes = apart(_our_prediction, model, folder / "onnx", photos)
        print(f"{count} photos of {384 * scale} px: {our_boxes} boxes, and DetInferencer {their_boxes}")
        for name, ours in times.items():
            compare(f"  {name}", ours / count, "DetInferencer", theirs / count)


if __name__ == "__main__":
    run_named(training, counting_head, prediction)
