"""A detector's config as changes to one of mmdet's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mmdet
from mmengine.config import Config, ConfigDict

from ..io.errors import InputError


def _with_classes(node: Any, num_classes: int) -> Any:
    if isinstance(node, Mapping):
        return {key: num_classes if key == "num_classes" else _with_classes(value, num_classes) for key, value in node.items()}
    return type(node)(_with_classes(value, num_classes) for value in node) if isinstance(node, list | tuple) else node


def resolve_detector(detector: Mapping[str, Any], num_classes: int | None = None) -> ConfigDict:
    """The whole config of a detector.

    Args:
        detector: A model config. If it has ``cfg_path``, such as ``mmdet::gfl/gfl_r50_fpn_1x_coco.py``,
            its other keys are changes to the model of that file.
        num_classes: If given, it is set in every head.
    """
    changes = dict(detector)
    if base := changes.pop("cfg_path", None):
        file = Path(base.replace("mmdet::", f"{Path(mmdet.__file__).parent}/.mim/configs/"))
        if not file.is_file():
            raise InputError(f"{base}: no such detector config")
        merged = Config({"model": Config.fromfile(file).model})
        merged.merge_from_dict({"model": changes})
        changes = merged.model.to_dict()
    return ConfigDict(_with_classes(changes, num_classes) if num_classes else changes)
