"""Linear layers in float32 through oneDNN, as convolutions are. torch's own choice, MKL, is slow on AMD's CPUs."""

import torch
from torch import Tensor, nn


def _enter(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    (rows,) = inputs
    return rows.to_mkldnn() if rows.is_cpu and rows.dtype == torch.float32 and rows.numel() else rows


def _leave(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output.to_dense()


def use_onednn(network: nn.Module) -> None:
    """For a network that runs outside autocast."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear) and torch.backends.mkldnn.is_available():
            layer.register_forward_pre_hook(_enter)
            layer.register_forward_hook(_leave)
