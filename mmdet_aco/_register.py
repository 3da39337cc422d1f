"""Imports every module that registers something with mmdet or mmcv."""

from importlib import import_module

from .compat.coco_metric import match_categories_by_name
from .compat.find_loader import restore_find_loader
from .compat.inference_apis import accept_load_photo
from .compat.nms_types import add_nms_inter
from .compat.no_requests import no_requests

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
    "models.tta",
    "models.two_stage",
    "models.weights",
    "engine.checkpoint",
    "engine.consistency",
    "engine.guards",
    "engine.loop",
    "engine.optimiser",
    "engine.sales_check",
    "engine.visualisation",
)

restore_find_loader()
with no_requests():
    for _module in _MODULES:
        import_module(f"mmdet_aco.{_module}")
add_nms_inter()
match_categories_by_name()
accept_load_photo()
