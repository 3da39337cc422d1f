"""A detector's config as changes to one of mmdet's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mmdet
from mmengine.config import Config, ConfigDict

from ..io.errors import InputError


def _with_classes(node: Any, num_classes: int) -> Any:
    if isinstance(node, Mapping):
        return {
            key: num_classes if key == "num_classes" else _with_classes(value, num_classes)
            for key, value in node.items()
        }
    return type(node)(_with_classes(value, num_classes) for value in node) if isinstance(node, list | tuple) else node


def _merged(model: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    config = Config({"model": model})
    config.merge_from_dict({"model": changes})
    return config.model.to_dict()


def _with_cap(model: dict[str, Any], most: int, queries: int | None, num_classes: int) -> dict[str, Any]:
    """A model that gives up to so many boxes a photo. A DETR has only one for each query and class."""
    cap = {"max_per_img": min(most, (queries or model.get("num_queries", most)) * num_classes)}
    return _merged(model, {"test_cfg": {"rcnn": cap} if "roi_head" in model else cap})


def mmdet_config(name: str) -> Path:
    """The file of a path, or of a name such as ``mmdet::gfl/gfl_r50_fpn_1x_coco.py``."""
    file = Path(name.replace("mmdet::", f"{Path(mmdet.__file__).parent}/.mim/configs/"))
    if not file.is_file():
        raise InputError(f"{name}: no such detector config")
    return file


def resolve_detector(
    detector: Mapping[str, Any], num_classes: int | None = None, backbone: Mapping[str, Any] | None = None
) -> ConfigDict:
    """The whole config of a detector.

    Args:
        detector: A model config. If it has ``cfg_path``, such as ``mmdet::gfl/gfl_r50_fpn_1x_coco.py``,
            its other keys are changes to the model of that file. ``for_resnet50`` has changes to its backbone
            that are made first, and only if that is torchvision's ResNet-50. ``max_per_img`` replaces that file's
            cap on boxes, wherever the detector keeps it, unless the changes to ``test_cfg`` give one.
        num_classes: If given, it is set in every head.
        backbone: Changes to the backbone, which are made last.
    """
    changes = dict(detector)
    for_resnet50, most = changes.pop("for_resnet50", {}), changes.pop("max_per_img", None)
    if base := changes.pop("cfg_path", None):
        stock = Config.fromfile(mmdet_config(base)).model
        own = stock.backbone
        if (own.type, own.get("depth"), own.get("style", "pytorch")) == ("ResNet", 50, "pytorch"):
            stock = _merged(stock, {"backbone": for_resnet50})
        if most:
            stock = _with_cap(stock, most, changes.get("num_queries"), num_classes or 1)
        changes = _merged(stock, changes)
    if backbone:
        changes = _merged(changes, {"backbone": backbone})
    return ConfigDict(_with_classes(changes, num_classes) if num_classes else changes)


# mmengine imports and calls whatever a config's ``type`` names, and mmcv evaluates the type of an NMS.
# A model folder may therefore name these parts only. None of them opens a file.
_INERT_TYPES = frozenset(
    """
    ATSS CascadeRCNN FCOS FasterRCNN GFL MaskRCNN RetinaNet DetDataPreprocessor ResNet ResNeXt FPN PAFPN BFP BN GN
    ATSSHead BatchedGFLHead FCOSHead GFLHead RetinaHead RPNHead SampledRPNHead StandardRoIHead CascadeRoIHead
    PartialMaskRoIHead Shared2FCBBoxHead Shared4Conv1FCBBoxHead FCNMaskHead SingleRoIExtractor RoIAlign
    CellwiseRoIExtractor DualPyramidCountingHead AnchorGenerator DeltaXYWHBBoxCoder DistancePointBBoxCoder
    nms soft_nms nms_inter BalancedL1Loss CrossEntropyLoss DistributionFocalLoss FocalLoss GIoULoss IoULoss L1Loss
    QualityFocalLoss SmoothL1Loss
    """.split()  # noqa: SIM905
)
_TRAINING_KEYS = frozenset({"init_cfg", "pretrained", "_scope_"})


def inert(node: Any, origin: object) -> Any:
    """A config for prediction alone, which can run no code and read no file."""
    if isinstance(node, list):
        return [inert(value, origin) for value in node]
    if not isinstance(node, dict):
        return node
    if "cfg_path" in node or ("type" in node and str(node["type"]) not in _INERT_TYPES):
        raise InputError(f"{origin}: a model folder may not use {node.get('cfg_path', node.get('type'))!r}")
    kept = {key: value for key, value in node.items() if key not in _TRAINING_KEYS}
    if "train_cfg" in kept:
        kept["train_cfg"] = None  # Faster and Mask R-CNN require the argument.
    return {key: inert(value, origin) for key, value in kept.items()}
