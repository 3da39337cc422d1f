"""Training and prediction beside stock mmdet, on generated photos, on the GPU if there is one.

Each side runs in a process of its own. Give the names of some benchmarks to run only those.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import torch
from common import best_time, compare, enlarged, run_named
from mmengine.hooks import Hook
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from peers import GPU, LOADER, SIDE, STOCK, demo_shop, our_config, stock_config, write_shop

import mmdet_aco
from mmdet_aco.cli.allocator import keep_freed_memory
from mmdet_aco.engine.training import train
from mmdet_aco.inference.detector import NMS_IOU
from mmdet_aco.io.photos import list_photos, photo_size
from mmdet_aco.ops.nms import nms_indices

# On a GPU, the warm-up also empties what the loader's workers had ready.
WARM_UP, STEPS = (24, 40) if GPU else (2, 4)


def apart(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


class Stopwatch(Hook):
    def __init__(self):
        self.ends = []

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        float(outputs["loss"].detach())  # Waits for a GPU.
        self.ends.append(time.perf_counter())
        if len(self.ends) == WARM_UP + STEPS:
            raise InterruptedError


def _step_time(name, folder, options):
    """The mean step, loading included: ours with these changes to the config, or with None the peer's."""
    stopwatch = Stopwatch()
    if options is not None:
        keep_freed_memory()  # As `mim train mmdet_aco` does.
    with suppress(InterruptedError):
        if options is None:
            runner = Runner.from_cfg(stock_config(name, folder))
            runner.register_hook(stopwatch)
            runner.train()
        else:
            config = our_config(name, folder)
            config.merge_from_dict(options)
            train(config, hooks=[stopwatch])
    return np.diff(stopwatch.ends)[-STEPS:].mean()


def training(folder):
    write_shop(folder)
    for name in STOCK:
        theirs = apart(_step_time, name, folder, None)
        for precision, options in {"bfloat16": {"model.bf16": True}, "float32": {"model.bf16": False}}.items():
            compare(f"step, {name}, {precision}", apart(_step_time, name, folder, options), "stock mmdet", theirs)


def counting_head(folder):
    """The head's own forward, loss and backward, against a whole step of the paper's Cascade R-CNN without it."""
    from mmdet.registry import MODELS
    from mmdet.structures import DetDataSample
    from mmengine.config import Config
    from mmengine.structures import InstanceData

    from mmdet_aco.cli.allocator import keep_freed_memory
    from mmdet_aco.ops.precision import default_device

    keep_freed_memory()
    init_default_scope("mmdet")
    batch = LOADER["batch_size"]
    with default_device():
        model = MODELS.build(Config.fromfile(mmdet_aco.config_path("dpsnet_cascade_rpc.py")).model).train()
        corners = torch.rand(12, 2) * 600
        truth = InstanceData(bboxes=torch.cat([corners, corners + 150], 1), labels=torch.arange(12))
        image, head = torch.randn(batch, 3, SIDE, SIDE), model.counting_head
    sample = DetDataSample(metainfo={"img_shape": (SIDE, SIDE), "pad_shape": (SIDE, SIDE)}, gt_instances=truth)
    with torch.no_grad():
        pyramid = [level.clone().requires_grad_() for level in model.extract_feat(image)]

    def learn(losses):
        model.parse_losses(losses)[0].backward()
        return float(image[0, 0, 0, 0])  # Waits for a GPU.

    step = best_time(lambda: learn(model.detector.loss(image, [sample] * batch)), 5)
    added = best_time(lambda: learn(head.loss(head(pyramid), [truth.bboxes] * batch, [0 * truth.labels] * batch)))
    print(f"counting head: {added:.3f} s on a step of {step:.3f} s, {added / step:.1%}")


def _stock_prediction(plain, photos):
    from mmdet.apis import DetInferencer

    peer = DetInferencer(str(plain / "config.py"), str(plain / "checkpoint.pth"), show_progress=False)
    found = peer(str(photos), batch_size=8)["predictions"]
    count = 0
    for photo in found:  # An R-CNN gives an item a box for each product that it may be, and we give it one.
        boxes, scores = np.reshape(photo["bboxes"], (-1, 4)), np.array(photo["scores"])
        count += (scores[nms_indices(boxes, scores, NMS_IOU, "union")] >= peer.cfg.score_threshold).sum()
    return min(best_time(lambda size=size: peer(str(photos), batch_size=size), 1) for size in (1, 8)), count


def _our_prediction(model, photos):
    from mmdet_aco.datasets.unlabelled import PhotoDataset
    from mmdet_aco.engine.labelling import Labeller
    from mmdet_aco.inference.batches import detect_photos
    from mmdet_aco.inference.torch_backend import load_state
    from mmdet_aco.io.model_folder import ModelFolder
    from mmdet_aco.models.dpsnet import DPSNet
    from mmdet_aco.ops.precision import default_device
    from mmdet_aco.till.reader import open_model

    reader, paths, folder = open_model(model), list_photos(photos), ModelFolder(model)
    init_default_scope("mmdet")
    teacher = DPSNet(folder.card.detector, folder.card.counting_head, bf16=True).to(default_device())
    load_state(teacher, folder.arrays("detector"), model)
    steps = [{"type": "LoadPhoto", "long_side": reader.card.long_side}, {"type": "mmdet.PackDetInputs"}]
    dataset = PhotoDataset(paths, [step | {"_scope_": "mmdet"} for step in steps])
    works = {
        "finding": lambda: sum((seen.detections.scores >= 0.5).sum() for seen in detect_photos(reader.detector, paths)),
        "labelling": lambda: list(Labeller(steps, 8, 4 if GPU else 0).predict(teacher, dataset)),
    }
    if reader.card.kind == "checkout":
        till = mmdet_aco.Till(model)
        works["receipts"] = lambda: list(till.each([(path, "") for path in paths]))
    return {name: best_time(work, 2) for name, work in works.items()}, works["finding"]()


def beside_detinferencer(model, sample, folder):
    """On folders of small photos and of those enlarged to 3840 px. Loading the model is left out on both sides."""
    from mmdet_aco.inference.export import export

    export(model, folder / "plain", "mmdet")
    for large, count in ((False, min(96, len(sample))), (True, 32)):
        scale = 3840 / max(photo_size(sample[0])) if large else 1
        photos = enlarged(sample[:count], scale, folder / str(large)) / sample[0].parent.name
        theirs, their_boxes = apart(_stock_prediction, folder / "plain", photos)
        times, our_boxes = apart(_our_prediction, model, photos)
        print(f"{count} {'large' if large else 'small'} photos: {our_boxes} boxes, and DetInferencer {their_boxes}")
        for name, ours in times.items():
            compare(f"  {name}", ours / count, "DetInferencer", theirs / count)


def prediction(folder):
    demo = demo_shop()
    beside_detinferencer(demo / "run/model", list_photos(demo / "shop/val"), folder)


if __name__ == "__main__":
    run_named(training, counting_head, prediction)
