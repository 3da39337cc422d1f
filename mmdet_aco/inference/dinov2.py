"""DINOv2 as an encoder. It is several times as fast as SigLIP, and hardly sees a pack's print."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from .crops import CROP, centre_weights

_SHAPE_KEYS = "hidden_size", "num_hidden_layers", "num_attention_heads", "mlp_ratio", "patch_size", "use_swiglu_ffn"
_POSITIONS = "embeddings.position_embeddings"


def stored_dinov2(folder: Path, config: dict[str, Any]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Its shape, and its weights for one size of crop."""
    weights = load_file(folder / "model.safetensors")
    token, grid = torch.from_numpy(weights[_POSITIONS]).split([1, weights[_POSITIONS].shape[1] - 1], 1)
    square = grid.unflatten(1, (round(grid.shape[1] ** 0.5), -1)).permute(0, 3, 1, 2)
    resized = F.interpolate(square, CROP // config["patch_size"], mode="bicubic").flatten(2).transpose(1, 2)
    weights[_POSITIONS] = torch.cat([token, resized], 1).numpy()
    return {key: config[key] for key in _SHAPE_KEYS}, {key: value.astype(np.float16) for key, value in weights.items()}


class Dinov2Graph(nn.Module):
    """From ``(N, CROP, CROP, 3)`` BGR bytes to the class token beside the centre-weighted mean of the patches."""

    mean: Tensor
    std: Tensor
    pooling: Tensor

    def __init__(self, shape: dict[str, Any], state: dict[str, Tensor], dtype: torch.dtype) -> None:
        from transformers import Dinov2Config, Dinov2Model

        super().__init__()
        config = Dinov2Config(image_size=CROP, **{key: shape[key] for key in _SHAPE_KEYS})
        self.dino = Dinov2Model.from_pretrained(None, config=config, state_dict=state, dtype=dtype)
        self.register_buffer("mean", torch.tensor([123.675, 116.28, 103.53]))
        self.register_buffer("std", torch.tensor([58.395, 57.12, 57.375]))
        self.register_buffer("pooling", torch.from_numpy(centre_weights(CROP // config.patch_size)).reshape(-1, 1))

    def forward(self, crops: Tensor) -> Tensor:
        pixels = ((crops.float().flip(3) - self.mean) / self.std).permute(0, 3, 1, 2)
        tokens = self.dino(pixels.to(self.dino.dtype)).last_hidden_state.float()
        parts = tokens[:, 0], (tokens[:, 1:] * self.pooling).sum(1)
        return torch.cat([F.normalize(part, dim=1) for part in parts], 1)
