"""bfloat16 for a detector's layers, while its box arithmetic and losses stay in float32."""

from typing import Any

import torch
from mmdet.models import SingleStageDetector
from mmdet.models.dense_heads.base_dense_head import BaseDenseHead
from mmdet.models.roi_heads import BBoxHead, FCNMaskHead
from mmengine.utils import apply_to
from torch import Tensor, nn

from ..ops.precision import has_fast_bf16


class _Autocast:
    """Forward hooks, rather than a wrapped method, so that a deep copy of the model still works."""

    def __init__(self, to_float: bool) -> None:
        self.to_float = to_float
        self.contexts: list[torch.autocast] = []

    def enter(self, module: nn.Module, inputs: Any) -> None:
        device = next(module.parameters()).device
        self.contexts.append(torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)))
        self.contexts[-1].__enter__()

    def leave(self, module: nn.Module, inputs: Any, outputs: Any) -> Any:
        self.contexts.pop().__exit__(None, None, None)
        return apply_to(outputs, lambda value: self.to_float and isinstance(value, Tensor), Tensor.float)


def use_bf16(module: nn.Module, to_float: bool = True) -> None:
    """Run ``module.forward`` in bfloat16 wherever the hardware computes in it."""
    hooks = _Autocast(to_float)
    module.register_forward_pre_hook(hooks.enter)
    module.register_forward_hook(hooks.leave, always_call=True)


def speed_up(detector: nn.Module) -> None:
    """bfloat16 in the backbone, the neck and every head."""
    use_bf16(detector.get_submodule("backbone"), to_float=False)
    # RoIAlign wants features and boxes of one type, and a DETR's transformer stays in float32.
    use_bf16(detector.get_submodule("neck"), to_float=not isinstance(detector, SingleStageDetector))
    for module in detector.modules():
        if isinstance(module, BaseDenseHead | BBoxHead | FCNMaskHead):
            use_bf16(module)
