"""Where networks run, and in what precision."""

import os

import torch


def default_device() -> torch.device:
    """The one that ``MMDET_ACO_DEVICE`` names, as ``--device`` sets it. Otherwise CUDA if there is any, or the CPU."""
    return torch.device(os.environ.get("MMDET_ACO_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu"))


def on_gpu() -> bool:
    return default_device().type == "cuda"


def has_fast_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def fast_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_fast_bf16(device) else torch.float32
