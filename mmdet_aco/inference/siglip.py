"""Pretrained features that see a pack's print: SigLIP's image tower."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from ..models.linear import use_onednn
from ..ops.precision import default_device, fast_dtype
from .crops import Encoder


def siglip_encoder(folder: Path) -> tuple[Encoder, int]:
    """The encoder, and the side of the crops that it takes."""
    from transformers import SiglipVisionModel

    device = default_device()
    model = SiglipVisionModel.from_pretrained(folder).to(device, fast_dtype(device)).eval()
    use_onednn(model)

    @torch.inference_mode()
    def encode(crops: np.ndarray) -> np.ndarray:
        pixels = torch.from_numpy(crops).to(device).flip(3).permute(0, 3, 1, 2) / 127.5 - 1
        # As long as DINOv2's two unit vectors, so that colour has the same weight beside either.
        return (2**0.5 * F.normalize(model(pixels.to(model.dtype)).pooler_output.float())).cpu().numpy()

    return encode, model.config.image_size
