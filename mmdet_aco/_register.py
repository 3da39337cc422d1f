"""Imports every module that registers something with mmdet or mmcv."""

from importlib import import_module

from .compat.nms_types import add_nms_inter
from .compat.update_check import no_update_check

_MODULES = (
    "evaluation.metrics",
    "datasets.labelled",
    "datasets.synthetic",
    "datasets.transforms",
    "models.assigner",
    "models.batched_gfl",
    "models.counting_head",
    "models.dpsnet",
    "models.partial_masks",
    "models.two_stage",
    "models.weights",
    "engine.checkpoint",
    "engine.consistency",
    "engine.loop",
    "engine.optimiser",
    "engine.sales_check",
)

with no_update_check():
    for _module in _MODULES:
        import_module(f"mmdet_aco.{_module}")
add_nms_inter()
