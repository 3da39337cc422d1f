"""Imports every module that registers something with mmdet or mmcv."""

from importlib import import_module

from .ops import nms_inter

for _module in (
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
):
    import_module(f"mmdet_aco.{_module}")

# mmcv has no registry for NMS: batched_nms looks the configured type up in its own module.
vars(import_module("mmcv.ops.nms"))["nms_inter"] = nms_inter
