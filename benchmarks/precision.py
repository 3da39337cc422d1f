"""Whether bfloat16 costs the paper's detectors anything: the same short training on snacks in each precision.

python benchmarks/precision.py gfl 0  # or cascade, and the seed

The model and the optimiser are the paper's, with ResNet-50, half the batch and rate, and fewer regions a scene.
"""

import sys
from pathlib import Path

import torch
from common import DATA, RUNS
from mmdet.registry import DATASETS, MODELS
from mmengine.dataset import pseudo_collate

from mmdet_aco import config_path
from mmdet_aco.engine.training import load_config, test, train
from mmdet_aco.io.files import read_json
from mmdet_aco.models.detector_config import resolve_detector

ITERS, BATCH = 400, 4


def short_config(name, seed, bf16):
    work, paper = RUNS / f"precision-{name}-{seed}-{bf16}", load_config(config_path(f"dpsnet_{name}_rpc.py"))
    config = load_config(config_path("dpsnet_gfl_snacks.py"), str(DATA / "snacks"), str(work))
    config.model, config.optim_wrapper = paper.model, paper.optim_wrapper
    config.model.detector = resolve_detector(paper.model.detector)
    for stage in config.model.detector.train_cfg.get("rcnn", ()):
        stage.sampler.num = 64
    backbone = {"depth": 50, "init_cfg": {"checkpoint": "hf://timm/resnet50.tv_in1k"}}
    config.merge_from_dict(
        {"model": {"num_classes": 19, "bf16": bf16, "detector": {"backbone": backbone}}, "randomness.seed": seed}
        | {"train_dataloader.batch_size": BATCH, "optim_wrapper.optimizer.lr": 0.005, "log_level": "ERROR"}
        | {"train_cfg.source": {"iters": ITERS, "warmup": 0.1}, "train_cfg.rounds": None, "train_cfg.instance": None}
        # Nothing trains on these. The count's error is reported for the photos that are labelled last.
        | {"train_cfg.unlabelled.photos": "val"}
        | ({"model.detector.test_cfg.rpn.max_per_img": 100} if name == "cascade" else {})
    )
    return config


def trained(config):
    """The run's record, and its checkpoint."""
    work = Path(config.work_dir)
    if not (work / "rounds/history.json").exists():
        train(config, resume=True)
    return read_json(work / "rounds/history.json")["source"], str(work / f"iter_{ITERS}.pth")


def gradients(config, checkpoint, draw=0):
    """The gradient at these weights, for each of some new batches. ``draw`` seeds the regions."""
    model, rows = MODELS.build(config.model).train(), []
    model.load_state_dict(torch.load(checkpoint)["state_dict"])
    scenes = DATASETS.build(config.train_dataloader.dataset | {"cache_dir": config.work_dir, "seed": 1000})
    for start in range(0, 8 * BATCH, BATCH):
        torch.manual_seed(start + draw)
        batch = model.data_preprocessor(pseudo_collate([scenes[start + k] for k in range(BATCH)]), True)
        loss = model.parse_losses(model(**batch, mode="loss"))[0]
        parts = torch.autograd.grad(loss, [part for part in model.detector.parameters() if part.requires_grad])
        rows.append(torch.cat([part.flatten() for part in parts]))
    return torch.stack(rows)


if __name__ == "__main__":
    name, seed = sys.argv[1:]
    fast, exact = (short_config(name, int(seed), bf16) for bf16 in (True, False))
    for precision, config in (("bfloat16", fast), ("float32", exact)):
        record, checkpoint = trained(config)
        scores = ", ".join(f"{key} {record['metrics'][f'rpc/{key}']:.3f}" for key in ("cAcc", "mAP50", "mmAP"))
        print(f"{name}, seed {seed}, {precision}: {scores}, count MAE {record['count_mae']:.3f}", flush=True)
    print(f"the float32 weights, read in bfloat16: mmAP {test(fast, checkpoint)['rpc/mmAP']:.3f}")
    true = gradients(exact, checkpoint)
    for change, config, draw in (("bfloat16", fast, 0), ("another draw of regions", exact, 1)):
        share = (gradients(config, checkpoint, draw) - true).square().mean() / true.var(0).mean()
        print(f"at those weights, {change} moves a gradient by {share:.1%} of its variance from batch to batch")
