"""SigLIP's image tower as an encoder. It sees a pack's print, and so tells flavours apart."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

_SHAPE_KEYS = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "patch_size", "image_size"


def stored_siglip(folder: Path, config: dict[str, Any]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The image tower's shape and weights, without the text tower's."""
    from transformers import SiglipVisionConfig

    tower = SiglipVisionConfig.from_dict(config.get("vision_config", config))
    with safe_open(folder / "model.safetensors", "pt") as file:
        keys = [key for key in file.keys() if not key.startswith(("text_model.", "logit_"))]  # noqa: SIM118
        weights = {key: file.get_tensor(key).half().numpy() for key in keys}
    return {"model_type": "siglip"} | {key: getattr(tower, key) for key in _SHAPE_KEYS}, weights


class SiglipGraph(nn.Module):
    """From ``(N, side, side, 3)`` BGR bytes to the pooled features."""

    def __init__(self, shape: dict[str, Any], state: dict[str, Tensor], dtype: torch.dtype) -> None:
        from transformers import SiglipVisionConfig, SiglipVisionModel

        super().__init__()
        config = SiglipVisionConfig(**{key: shape[key] for key in _SHAPE_KEYS})
        self.tower = SiglipVisionModel.from_pretrained(None, config=config, state_dict=state, dtype=dtype)

    def forward(self, crops: Tensor) -> Tensor:
        pixels = crops.float().flip(3).permute(0, 3, 1, 2) / 127.5 - 1
        # As long as DINOv2's two unit vectors, so that colour has the same weight beside either.
        return 2**0.5 * F.normalize(self.tower(pixels.to(self.tower.dtype)).pooler_output.float())
