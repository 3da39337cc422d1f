"""Whether bfloat16 costs the paper's detectors anything: the same short training on snacks in each precision.

python benchmarks/precision.py gfl 0  # or cascade, and the seed

The model and the optimiser are the paper's, with ResNet-50, half the batch and rate, and fewer regions a scene.
"""

import sys

from common import DATA, RUNS

from mmdet_aco import config_path
from mmdet_aco.apis.training import load_config, train
from mmdet_aco.io.files import read_json
from mmdet_aco.models.detector_config import resolve_detector

ITERS = 400


def trained(name, seed, bf16):
    work, paper = RUNS / f"precision-{name}-{seed}-{bf16}", load_config(config_path(f"dpsnet_{name}_rpc.py"))
    config = load_config(config_path("dpsnet_gfl_snacks.py"), str(DATA / "snacks"), str(work))
    config.model, config.optim_wrapper = paper.model, paper.optim_wrapper
    config.model.detector = resolve_detector(paper.model.detector)
    for stage in config.model.detector.train_cfg.get("rcnn", ()):
        stage.sampler.num = 64
    backbone = {"depth": 50, "init_cfg": {"checkpoint": "hf://timm/resnet50.tv_in1k"}}
    config.merge_from_dict(
        {"model": {"num_classes": 19, "bf16": bf16, "detector": {"backbone": backbone}}, "randomness.seed": seed}
        | {"train_dataloader.batch_size": 4, "optim_wrapper.optimizer.lr": 0.005, "log_level": "ERROR"}
        | {"train_cfg.source": {"iters": ITERS, "warmup": 0.1}, "train_cfg.rounds": None, "train_cfg.instance": None}
        # Nothing trains on these. The count's error is reported for the photos that are labelled last.
        | {"train_cfg.unlabelled.photos": "val"}
        | ({"model.detector.test_cfg.rpn.max_per_img": 100} if name == "cascade" else {})
    )
    if not (work / "rounds/history.json").exists():
        train(config, resume=True)
    return read_json(work / "rounds/history.json")["source"]


if __name__ == "__main__":
    name, seed = sys.argv[1:]
    for precision in ("bfloat16", "float32"):
        record = trained(name, int(seed), precision == "bfloat16")
        scores = ", ".join(f"{key} {record['metrics'][f'rpc/{key}']:.3f}" for key in ("cAcc", "mAP50", "mmAP"))
        print(f"{name}, seed {seed}, {precision}: {scores}, count MAE {record['count_mae']:.3f}", flush=True)
