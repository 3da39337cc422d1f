"""``nms_inter`` as a type of NMS in any detector's config.

mmcv has no registry for NMS: ``batched_nms`` looks the configured type up among the names of its own module. From
10,000 boxes it also works class by class, even where it is told to ignore classes.
"""

import sys
from functools import wraps
from importlib import import_module
from typing import Any

from ..ops import nms_inter


def unsplit(node: Any) -> Any:
    """A config in which class-agnostic suppression stays so for any number of boxes, unless it sets ``split_thr``."""
    if isinstance(node, list | tuple):
        return type(node)(map(unsplit, node))
    if not isinstance(node, dict):
        return node
    is_agnostic_nms = node.get("class_agnostic") and "iou_threshold" in node
    default = {"split_thr": 2**31} if is_agnostic_nms else {}
    return type(node)(default | {key: unsplit(value) for key, value in node.items()})


def add_nms_inter() -> None:
    # The attribute mmcv.ops.nms is a function, which hides the module of that name.
    module = import_module("mmcv.ops.nms")
    vars(module)["nms_inter"] = nms_inter
    stock = module.batched_nms

    @wraps(stock)
    def batched_nms(boxes: Any, scores: Any, idxs: Any, nms_cfg: Any, class_agnostic: bool = False) -> Any:
        if nms_cfg and nms_cfg.get("type") == "nms_inter":
            nms_cfg = unsplit({"class_agnostic": class_agnostic, **nms_cfg})
        return stock(boxes, scores, idxs, nms_cfg, class_agnostic)

    # mmdet's heads have imported it by name.
    for name, user in list(sys.modules.items()):
        if name.startswith(("mmcv.ops", "mmdet.")) and getattr(user, "__dict__", {}).get("batched_nms") is stock:
            vars(user)["batched_nms"] = batched_nms
