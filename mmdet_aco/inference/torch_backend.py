"""The torch networks behind a model folder."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from mmcv.cnn import fuse_conv_bn
from mmdet.models import GFLHead
from mmdet.structures import DetDataSample
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from ..io.errors import InputError
from ..io.model_folder import CARD, ModelFolder
from ..models.detector_config import inert
from ..models.dpsnet import DPSNet
from ..ops.precision import default_device
from ..structures import Detections
from .detector import Network, dense_network


def state_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in module.state_dict().items()}


def load_state(module: nn.Module, arrays: Mapping[str, np.ndarray], origin: object) -> None:
    try:
        module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    except RuntimeError:
        raise InputError(f"{origin}: its weights do not fit the network that {CARD} describes") from None


def portable_config(config: Any) -> Any:
    """A config as a model card stores it."""
    return inert(json.loads(json.dumps(config)), "the detector's config")


def load_detector(folder: ModelFolder) -> DPSNet:
    detector, head = (inert(part, folder.path / CARD) for part in (folder.card.detector, folder.card.counting_head))
    try:
        with DefaultScope.overwrite_default_scope("mmdet"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "DeprecationWarning")  # mmdet warns of its own calls.
            with torch.random.fork_rng(devices=[]):  # New layers draw random weights from the caller's generator.
                model = DPSNet(detector, head)
    except (TypeError, KeyError, ValueError, AssertionError, AttributeError) as error:
        raise InputError(f"{folder.path / CARD}: describes no valid detector ({error})") from None
    load_state(model, folder.arrays("detector"), folder.path)
    return model.eval()


def folded(model: DPSNet) -> DPSNet:
    """The model with its batch normalisation folded into the convolutions, for prediction alone."""
    fuse_conv_bn(model.detector if has_graph(model) else model.detector.backbone)
    return model


class GflGraph(nn.Module):
    """A GFL from ``(N, H, W, 3)`` BGR bytes to each location's box and scores.

    With a counting head it adds the density map, and patch features: the backbone's first two stages, at stride 8.
    """

    def __init__(self, model: DPSNet) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        prepare, head = self.model.data_preprocessor, self.model.detector.bbox_head
        pixels = images.flip(3).permute(0, 3, 1, 2).float()
        stages = self.model.detector.backbone((pixels - prepare.mean) / prepare.std)
        pyramid = self.model.detector.neck(stages)
        boxes, scores = [], []
        for logits, sides, (stride, _) in zip(*head(pyramid), head.prior_generator.strides, strict=True):
            ones = torch.ones_like(logits[0, 0])
            centres = torch.stack([ones.cumsum(1) - 1, ones.cumsum(0) - 1], 2).reshape(-1, 2)
            reach = head.integral(sides.permute(0, 2, 3, 1)).reshape(-1, centres.shape[0], 4)
            boxes.append(torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], 2) * stride)
            scores.append(logits.flatten(2).transpose(1, 2).sigmoid())
        if not self.model.counting_head:
            return torch.cat(boxes, 1), torch.cat(scores, 1)
        patches = torch.cat([nn.functional.avg_pool2d(stages[0].float(), 2), stages[1].float()], 1)
        return torch.cat(boxes, 1), torch.cat(scores, 1), self.model.counting_head(pyramid), patches


def has_graph(model: DPSNet) -> bool:
    """Whether ``GflGraph`` computes what this model does."""
    return (
        isinstance(getattr(model.detector, "bbox_head", None), GFLHead) and model.data_preprocessor._channel_conversion
    )


def as_network(model: DPSNet) -> Network:
    device = default_device()
    model = model.to(device).eval()
    if has_graph(model):
        graph = GflGraph(model)

        @torch.inference_mode()
        def forward(images: np.ndarray) -> list[np.ndarray]:
            return [output.cpu().numpy() for output in graph(torch.from_numpy(images).to(device))]

        return dense_network(forward)

    def found_in(result: DetDataSample) -> Detections:
        found = result.pred_instances.numpy()
        count = float(result.pred_counts.sum()) if "pred_counts" in result else None
        return Detections.of(found.bboxes, found.scores, found.labels, count)

    @torch.inference_mode()
    def network(images: Sequence[np.ndarray]) -> list[Detections]:
        about = {"img_shape": images[0].shape[:2], "ori_shape": images[0].shape[:2], "scale_factor": (1.0, 1.0)}
        pixels = [torch.from_numpy(image.transpose(2, 0, 1).copy()) for image in images]
        samples = [DetDataSample(metainfo=about) for _ in images]
        return list(map(found_in, model.count_step({"inputs": pixels, "data_samples": samples})))

    return network
