"""Building a run's source set, after the checks that should not wait for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS
from mmengine.runner import Runner

from ..datasets.labelled import in_root
from ..io.errors import InputError, listing
from ..io.exemplars import read_catalogue
from ..synthesis.generator import GAN_ITERS
from .consistency import unwrapped


def _check_products(runner: Runner, names: Sequence[str], origin: object) -> None:
    outputs = getattr(unwrapped(runner.model), "num_classes", len(names))
    if outputs != len(names):
        raise InputError(f"{origin}: has {len(names)} products, but model.num_classes is {outputs}")
    if runner.val_loop:
        scored = runner.val_loop.dataloader.dataset
        if list(scored.metainfo["classes"]) != list(names):
            odd = sorted(set(scored.metainfo["classes"]) ^ set(names)) or ["their order"]
            raise InputError(f"{origin} and {scored.ann_file} list different products: {listing(odd)}")


def build_source(runner: Runner, config: dict[str, Any], schedule_scale: float) -> Any:
    """The source data set, whose products must be the model's and the validation set's."""
    if config["type"] == "SyntheticCheckoutDataset":
        # Cutting out can take hours, so the product lists are compared first.
        origin = in_root(config.get("data_root"), config["exemplars"])
        _check_products(runner, ["item"] if config.get("agnostic") else read_catalogue(origin).names, origin)
        defaults = {"cache_dir": str(Path(runner.work_dir, "prepared")), "seed": runner.seed}
        gan_iters = max(1, round(config.get("gan_iters", GAN_ITERS) * schedule_scale))
        source = DATASETS.build(defaults | dict(config) | {"gan_iters": gan_iters})
    else:
        source = DATASETS.build(config)
        _check_products(runner, source.metainfo["classes"], config.get("ann_file", "the training set"))
    model = unwrapped(runner.model)
    if hasattr(model, "group_products"):
        model.group_products(source.metainfo.get("groups", source.metainfo["classes"]))
    return source
