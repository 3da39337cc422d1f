"""DPSNet: a detection view and a counting view on one feature pyramid.

Shapes: N images, C density categories, K products.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor, nn

from ..compat.nms_types import unsplit
from ..io.errors import InputError
from .counting_head import REMEDY
from .detector_config import resolve_detector
from .linear import use_onednn
from .mixed_precision import speed_up, use_bf16

Result = TypeVar("Result")

_PROBE_SIDE = 64


def _breaks_channels_last(layer: nn.Module) -> bool:
    """On AVX-512, torch 2.14 corrupts memory in the gradient of a strided 1x1 convolution of so few channels."""
    return isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1) != layer.stride and layer.in_channels <= 8


def _fitted_to(detector: BaseDetector, head: dict[str, Any]) -> dict[str, Any]:
    """A counting head's config, with what it leaves out of its width and its levels measured on the pyramid."""
    if head["type"] != "DualPyramidCountingHead" or {"in_channels", "levels", "fuse_at"} <= set(head):
        return head
    with torch.no_grad():
        pyramid = detector.eval().extract_feat(torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE))
    detector.train()
    strides, stride = [_PROBE_SIDE // level.shape[2] for level in pyramid], head.get("stride", 8)
    if "fuse_at" not in head and stride not in strides:
        raise InputError(f"counting_head.stride is {stride}, but the neck's outputs have the strides {strides}")
    fuse_at = head["fuse_at"] if "fuse_at" in head else strides.index(stride)
    levels = tuple(range(min(5, len(pyramid))))
    return {"in_channels": pyramid[fuse_at].shape[1], "levels": levels, "fuse_at": fuse_at, **head}


@MODELS.register_module()
class DPSNet(BaseDetector):
    """Any mmdet detector with a feature pyramid, plus a counting head that plain prediction does not run.

    Args:
        detector: Its config, as ``resolve_detector`` takes it.
        counting_head: The head's config. None leaves the plain detector. Its ``in_channels``, ``levels`` and
            ``fuse_at`` default to what suits the detector's neck.
        num_classes: If given, it is set in every head of the detector.
        bf16: Compute in bfloat16 where the hardware has it. Without it, an R-CNN's linear layers use oneDNN on a CPU.
        backbone: Changes to the detector's backbone. mmdet's ``init_detector`` needs a config to have this key.
    """

    category_of_label: Tensor
    score_threshold: Tensor

    def __init__(
        self,
        detector: dict[str, Any],
        counting_head: dict[str, Any] | None = None,
        num_classes: int | None = None,
        bf16: bool = False,
        data_preprocessor: dict[str, Any] | None = None,
        init_cfg: dict[str, Any] | None = None,
        backbone: dict[str, Any] | None = None,
    ) -> None:
        config = resolve_detector(detector, num_classes, backbone)
        if "data_preprocessor" in config:
            # RTMDet leaves padding to its own pipelines, and its neck needs it.
            config.data_preprocessor.setdefault("pad_size_divisor", 32)
        super().__init__(data_preprocessor or config.get("data_preprocessor"), init_cfg)
        self.detector_config, self.counting_head_config = config.to_dict(), counting_head
        self.detector = MODELS.build(unsplit(config))
        self.counting_head = MODELS.build(_fitted_to(self.detector, counting_head)) if counting_head else None
        self.counting = self.counting_head is not None
        heads = [module for name, module in self.detector.named_modules() if "bbox_head" in name]
        self.num_classes: int = next(head.num_classes for head in heads if hasattr(head, "num_classes"))
        self.num_categories: int = self.counting_head.num_categories if self.counting_head else 1
        # Super-categories come from the data set, so they are unknown (-1) until ``group_products``.
        categories = torch.arange(self.num_classes) % self.num_categories
        is_grouped = self.num_categories in (1, self.num_classes)
        self.register_buffer("category_of_label", categories if is_grouped else torch.full_like(categories, -1))
        self._rate_is_checked = False
        # Calibrated without labels while training, and stored with the weights.
        self.register_buffer("score_threshold", torch.tensor(0.5))
        if not any(map(_breaks_channels_last, self.modules())):
            self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if bf16:
            speed_up(self.detector)
            if self.counting_head:
                use_bf16(self.counting_head)
        elif hasattr(self.detector, "roi_head"):
            use_onednn(self.detector.roi_head)

    @property
    def threshold(self) -> float:
        """``score_threshold`` without the error of float32, in which it is kept since MPS has no float64."""
        return round(float(self.score_threshold), 6)

    def check_rate(self, optim_wrapper: Any) -> None:
        """Refuse to train the paper's head as fast as the detector: its last ReLU dies, and it counts 0 for ever."""
        self._rate_is_checked = True
        if getattr(self.counting_head, "smooth", True) or not hasattr(optim_wrapper, "optimizer"):
            return

        def top_rate(part: Any) -> float:
            own = set(map(id, part.parameters()))
            groups = [one for one in optim_wrapper.optimizer.param_groups if own.intersection(map(id, one["params"]))]
            return max((group.get("initial_lr", group["lr"]) for group in groups), default=0)

        if top_rate(self.counting_head) >= top_rate(self.detector) > 0:
            raise InputError(f"the counting head's ReLU dies at the detector's rate. {REMEDY}")

    def train_step(self, data: Any, optim_wrapper: Any) -> dict[str, Tensor]:
        if not self._rate_is_checked:
            self.check_rate(optim_wrapper)
        return super().train_step(data, optim_wrapper)

    def group_products(self, groups: Sequence[str]) -> None:
        """Given each product's super-category, count by those if C is neither 1 nor K."""
        if self.num_categories in (1, self.num_classes):
            return
        names = sorted(set(groups))
        if len(names) != self.num_categories:
            raise InputError(
                f"counting_head.num_categories is {self.num_categories}, but must be 1, "
                f"the {len(names)} super-categories or the {self.num_classes} products"
            )
        self.category_of_label.copy_(torch.tensor([names.index(group) for group in groups]))

    def _with_density(self, run: Callable[[], Result], samples: SampleList) -> tuple[Result, list[Tensor]]:
        """Run the detector its own way, and count on the pyramid that it computed."""
        assert self.counting_head is not None
        pyramids = []
        with self.detector.neck.register_forward_hook(lambda module, inputs, output: pyramids.append(output)):
            result = run()
        maps = self.counting_head(pyramids[0])
        return result, self.counting_head.unpadded(maps, [sample.img_shape[:2] for sample in samples])

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        if self.counting_head is None or not self.counting:
            losses = self.detector.loss(batch_inputs, batch_data_samples)
            if self.counting_head is not None:
                # The instance stage removes the head, yet DDP waits for a gradient for every parameter.
                losses["loss_density"] = 0 * sum(p.sum() for p in self.counting_head.parameters())
            return losses
        if self.num_categories not in (1, self.num_classes) and self.category_of_label[0] < 0:
            raise InputError(
                f"counting_head.num_categories is {self.num_categories}, and the products' super-categories are "
                "unknown. Train with CountingHeadHook, on a data set whose metainfo has groups, as RPCDataset's does"
            )
        losses, maps = self._with_density(
            lambda: self.detector.loss(batch_inputs, batch_data_samples), batch_data_samples
        )
        truths = [sample.gt_instances for sample in batch_data_samples]
        categories = [self.category_of_label[truth.labels] for truth in truths]
        return losses | self.counting_head.loss(maps, [truth.bboxes for truth in truths], categories)

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        samples, threshold = self.detector.predict(batch_inputs, batch_data_samples, rescale), self.threshold
        for sample in samples:
            sample.set_metainfo({"score_threshold": threshold})
        return samples

    def count_step(self, data: dict[str, Any]) -> SampleList:
        """``test_step``, which also gives each sample its ``(C,)`` ``pred_counts`` if there is a head."""
        if self.counting_head is None:
            return self.test_step(data)
        batch = self.data_preprocessor(data, False)
        samples, maps = self._with_density(
            lambda: self.predict(batch["inputs"], batch["data_samples"]), batch["data_samples"]
        )
        for sample, one in zip(samples, maps, strict=True):
            sample.pred_counts = one.sum((1, 2))
        return samples

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        return self.detector.extract_feat(batch_inputs)

    def _forward(self, batch_inputs: Tensor, batch_data_samples: SampleList | None = None) -> Any:
        return self.detector._forward(batch_inputs, batch_data_samples)
