"""The gallery's pretrained features: DINOv2."""

from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ..io.errors import InputError
from ..io.files import read_json
from ..io.hub import pretrained_folder
from ..models.linear import use_onednn
from ..ops.precision import default_device, fast_dtype
from .crops import CROP, Encoder, centre_weights

_SHAPE_KEYS = (
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "mlp_ratio",
    "patch_size",
    "use_swiglu_ffn",
)
_POSITIONS = "embeddings.position_embeddings"

Weights = dict[str, np.ndarray]


def pretrained_encoder(name: str) -> tuple[dict[str, Any], Weights]:
    """A DINOv2's shape and weights as a model folder stores them: for one crop size, in half precision."""
    folder = pretrained_folder(name)
    config, weights = read_json(folder / "config.json"), load_file(folder / "model.safetensors")
    if config.get("model_type") != "dinov2":
        raise InputError(f"{name}: not a DINOv2 model")
    token, grid = torch.from_numpy(weights[_POSITIONS]).split([1, weights[_POSITIONS].shape[1] - 1], 1)
    square = grid.unflatten(1, (round(grid.shape[1] ** 0.5), -1)).permute(0, 3, 1, 2)
    resized = F.interpolate(square, CROP // config["patch_size"], mode="bicubic").flatten(2).transpose(1, 2)
    weights[_POSITIONS] = torch.cat([token, resized], 1).numpy()
    return {key: config[key] for key in _SHAPE_KEYS}, {key: value.astype(np.float16) for key, value in weights.items()}


class EncoderGraph(nn.Module):
    """From ``(N, CROP, CROP, 3)`` BGR bytes to the class token beside the centre-weighted mean of the patches."""

    mean: Tensor
    std: Tensor
    pooling: Tensor

    def __init__(self, shape: dict[str, Any], weights: Weights) -> None:
        from transformers import Dinov2Config, Dinov2Model

        super().__init__()
        config = Dinov2Config(image_size=CROP, **{key: shape[key] for key in _SHAPE_KEYS})
        state = {key: torch.from_numpy(value).float() for key, value in weights.items()}
        self.dino = Dinov2Model.from_pretrained(None, config=config, state_dict=state)
        self.register_buffer("mean", torch.tensor([123.675, 116.28, 103.53]))
        self.register_buffer("std", torch.tensor([58.395, 57.12, 57.375]))
        self.register_buffer("pooling", torch.from_numpy(centre_weights(CROP // config.patch_size)).reshape(-1, 1))
        self.eval()

    def forward(self, crops: Tensor) -> Tensor:
        pixels = ((crops.float().flip(3) - self.mean) / self.std).permute(0, 3, 1, 2)
        tokens = self.dino(pixels.to(self.dino.dtype)).last_hidden_state.float()
        parts = tokens[:, 0], (tokens[:, 1:] * self.pooling).sum(1)
        return torch.cat([F.normalize(part, dim=1) for part in parts], 1)


def as_encoder(graph: EncoderGraph, fast: bool = False) -> Encoder:
    """Takes the graph over. ``fast`` allows bfloat16, in which features differ a little from machine to machine."""
    device = default_device()
    graph.to(device).dino.to(fast_dtype(device) if fast else torch.float32)
    use_onednn(graph)

    @torch.inference_mode()
    def encode(crops: np.ndarray) -> np.ndarray:
        return graph(torch.from_numpy(crops).to(device)).cpu().numpy()

    return encode
