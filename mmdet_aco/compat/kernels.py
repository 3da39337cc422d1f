"""Stand-ins from torchvision for the compiled kernels that mmcv-lite lacks.

mmdet cannot be imported without ``mmcv._ext``, and mmcv's source no longer builds under current setuptools.
The signatures are those of ``mmcv._ext``, whose kernels write into an output argument.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any, NoReturn

import torch
from torch import Tensor

_AVERAGE_POOLING = 1


def _ops() -> Any:
    """Imported on first use: it takes as long as torch, and a GFL model folder never needs it."""
    return import_module("torchvision.ops")


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = boxes.float()
    if offset:
        boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
    return _ops().nms(boxes, scores.float(), iou_threshold)


def roi_align_forward(
    features: Tensor, rois: Tensor, output: Tensor, argmax_y: Tensor, argmax_x: Tensor, **pool: Any
) -> None:
    if pool["pool_mode"] != _AVERAGE_POOLING:
        _missing("roi_align with max pooling")()
    scale, ratio, aligned = pool["spatial_scale"], pool["sampling_ratio"], pool["aligned"]
    output.copy_(_ops().roi_align(features.float(), rois.float(), output.shape[2:], scale, ratio, aligned))


def roi_align_backward(
    grad: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, output: Tensor, **pool: Any
) -> None:
    scale, ratio, aligned = pool["spatial_scale"], pool["sampling_ratio"], pool["aligned"]
    output.copy_(
        torch.ops.torchvision._roi_align_backward(
            grad.float(), rois.float(), scale, *grad.shape[2:], *output.shape, ratio, aligned
        )
    )


def _focal_loss(logits: Tensor, labels: Tensor, weight: Tensor, gamma: float, alpha: float) -> Tensor:
    targets = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
    loss = _ops().sigmoid_focal_loss(logits, targets.to(logits.dtype), alpha, gamma)
    return loss * weight[labels, None] if weight.numel() else loss


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(logits, labels, weight, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    with torch.enable_grad():
        leaf = logits.detach().requires_grad_()
        output.copy_(torch.autograd.grad(_focal_loss(leaf, labels, weight, gamma, alpha).sum(), leaf)[0])


def _missing(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def kernel(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"mmcv's kernel {name} has no torchvision stand-in: replace mmcv-lite with a compiled mmcv"
        )

    return kernel


def install() -> None:
    """Supply ``mmcv._ext`` where it is absent. A compiled one is left alone."""
    if find_spec("mmcv._ext"):
        return
    module = module_from_spec(ModuleSpec("mmcv._ext", None))
    kernels = (
        nms,
        roi_align_forward,
        roi_align_backward,
        sigmoid_focal_loss_forward,
        sigmoid_focal_loss_backward,
    )
    vars(module).update({kernel.__name__: kernel for kernel in kernels}, __getattr__=_missing, stand_in=True)
    sys.modules["mmcv._ext"] = module
