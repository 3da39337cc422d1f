"""The gallery's pretrained encoders in torch. A model folder stores one as its shape and half-precision weights."""

import hashlib
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import nn

from ..io.errors import InputError
from ..io.files import read_json
from ..io.hub import pretrained_folder
from ..models.linear import use_onednn
from ..ops.precision import default_device, fast_dtype
from .crops import Encoder, stored_side
from .dinov2 import Dinov2Graph, stored_dinov2
from .siglip import SiglipGraph, stored_siglip

Weights = dict[str, np.ndarray]
# So many values of each tensor tell one set of weights from another.
_SAMPLED = 1024
# transformers builds a network by changing torch's default dtype, which all threads share.
_BUILDING = Lock()


def pretrained_encoder(name: str) -> tuple[dict[str, Any], Weights]:
    """The shape and weights of a SigLIP or a DINOv2, by Hugging Face name or folder."""
    folder = pretrained_folder(name)
    config = read_json(folder / "config.json")
    if (kind := config.get("model_type")) in ("siglip", "siglip_vision_model"):
        return stored_siglip(folder, config)
    if kind != "dinov2":
        raise InputError(f"{name}: is a {kind} model, and not a SigLIP of one resolution or a DINOv2")
    return stored_dinov2(folder, config)


def encoder_graph(shape: dict[str, Any], weights: Weights, dtype: torch.dtype = torch.float32) -> nn.Module:
    kind = SiglipGraph if shape.get("model_type") == "siglip" else Dinov2Graph
    return kind(shape, {key: torch.from_numpy(value).to(dtype) for key, value in weights.items()}, dtype).eval()


def torch_encoder(shape: dict[str, Any], weights: Weights, fast: bool = False) -> Encoder:
    """The network is built when it is first used.

    ``fast`` allows bfloat16, in which features differ a little from machine to machine.
    """
    device = default_device()

    @cache
    def network() -> nn.Module:
        graph = encoder_graph(shape, weights, fast_dtype(device) if fast else torch.float32).to(device)
        use_onednn(graph)
        return graph

    def encode(crops: np.ndarray) -> np.ndarray:
        with _BUILDING:
            graph = network()
        with torch.inference_mode():
            return graph(torch.from_numpy(crops).to(device)).cpu().numpy()

    samples = b"".join(weights[key].reshape(-1)[:_SAMPLED].tobytes() for key in sorted(weights))
    return Encoder(encode, stored_side(shape), hashlib.sha256(samples).hexdigest()[:16])
