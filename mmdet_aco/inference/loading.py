"""Opening and writing model folders."""

from pathlib import Path
from typing import Any

from ..io.errors import InputError
from ..io.hub import pretrained_folder
from ..io.model_folder import ModelCard, ModelFolder, write_arrays, write_card
from .crops import Encoder
from .detector import Detector

BACKBONE = "timm/resnet18.tv_in1k"
ENCODER = "facebook/dinov2-small"
# Several times as slow, and far better at telling flavours apart.
PRINT_ENCODER = "google/siglip2-base-patch16-224"


def backbone_options(name: str | None) -> dict[str, Any]:
    """Changes to ``small_gfl.py`` that start it from these ResNet-18 weights, which are fetched now."""
    if name:
        checkpoint = f"hf://{pretrained_folder(name)}"
        from ..models.weights import require_resnet18

        require_resnet18(checkpoint)
        return {"model.detector.backbone.init_cfg.checkpoint": checkpoint}
    # With nothing to inherit, a narrower network learns more in the same time.
    return {
        "model.detector.backbone": {
            "base_channels": 16,
            "stem_channels": 16,
            "frozen_stages": -1,
            "norm_eval": False,
            "init_cfg": None,
        },
        "model.detector.neck.in_channels": [16, 32, 64, 128],
        "optim_wrapper.paramwise_cfg.custom_keys": {"_delete_": True},
    }


def pretrained_by_kind(name: str) -> Encoder:
    """A SigLIP or a DINOv2, by Hugging Face name or folder."""
    from .encoders import pretrained_encoder, torch_encoder

    return torch_encoder(*pretrained_encoder(name), fast=True)


def open_encoders(folder: ModelFolder) -> tuple[Encoder | None, Encoder | None]:
    """The gallery's encoder, and the same in bfloat16 if the hardware computes in it."""
    if (shape := folder.card.encoder) is None:
        return None, None
    if folder.card.runtime == "onnx":
        from .onnx_backend import onnx_encoder

        return onnx_encoder(folder), None
    from ..ops.precision import default_device, has_fast_bf16
    from .encoders import torch_encoder

    weights = folder.arrays("encoder")
    quick = torch_encoder(shape, weights, fast=True) if has_fast_bf16(default_device()) else None
    return torch_encoder(shape, weights), quick


def open_detector(folder: ModelFolder, kind: str | None = None) -> Detector:
    """Load a model folder's detector, importing only the runtime that it needs. ``kind`` refuses any other kind."""
    if kind and folder.card.kind != kind:
        raise InputError(f"{folder.path}: is a {folder.card.kind} model, and this command needs a {kind} model")
    if folder.card.runtime == "onnx":
        from .onnx_backend import onnx_network

        network = onnx_network(folder)
    else:
        from .torch_backend import as_network, folded, load_detector

        network = as_network(folded(load_detector(folder)))
    return Detector(network, folder.card)


def card_for(model: Any, **fields: Any) -> ModelCard:
    """A DPSNet's card. ``fields`` gives what the network does not know."""
    from .torch_backend import portable_config

    detector, head = map(portable_config, (model.detector_config, model.counting_head_config))
    return ModelCard(**{"threshold": model.threshold, "detector": detector, "counting_head": head} | fields)


def write_detector(folder: Path, model: Any, **fields: Any) -> None:
    from .torch_backend import state_arrays

    write_arrays(folder, "detector", state_arrays(model))
    write_card(folder, card_for(model, **fields))
