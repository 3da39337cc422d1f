"""``nms_inter`` as a type of NMS in any detector's config.

mmcv has no registry for NMS: ``batched_nms`` looks the configured type up among the names of its own module.
"""

from importlib import import_module

from ..ops import nms_inter


def add_nms_inter() -> None:
    # The attribute mmcv.ops.nms is a function, which hides the module of that name.
    vars(import_module("mmcv.ops.nms"))["nms_inter"] = nms_inter
