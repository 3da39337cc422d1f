"""DPSNet: a detection view and a counting view on one feature pyramid.

Shapes: N images, C density categories, K products.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor

from ..io.errors import InputError
from .detector_config import resolve_detector
from .linear import use_onednn
from .mixed_precision import speed_up, use_bf16

Result = TypeVar("Result")


@MODELS.register_module()
class DPSNet(BaseDetector):
    """Any FPN-based mmdet detector, plus a counting head that plain prediction does not run.

    Args:
        detector: Its config, as ``resolve_detector`` takes it.
        counting_head: The head's config. None leaves the plain detector.
        num_classes: If given, it is set in every head of the detector.
        bf16: Compute in bfloat16 where the hardware has it. Without it, an R-CNN's linear layers use oneDNN on a CPU.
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
    ) -> None:
        config = resolve_detector(detector, num_classes)
        super().__init__(data_preprocessor or config.get("data_preprocessor"), init_cfg)
        self.detector_config, self.counting_head_config = config.to_dict(), counting_head
        self.detector = MODELS.build(config)
        self.counting_head = MODELS.build(counting_head) if counting_head else None
        self.counting = self.counting_head is not None
        heads = [module for name, module in self.detector.named_modules() if "bbox_head" in name]
        self.num_classes: int = next(head.num_classes for head in heads if hasattr(head, "num_classes"))
        self.num_categories: int = self.counting_head.num_categories if self.counting_head else 1
        self.register_buffer("category_of_label", torch.arange(self.num_classes) % self.num_categories)
        # Calibrated without labels while training, and stored with the weights.
        self.register_buffer("score_threshold", torch.tensor(0.5, dtype=torch.float64))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if bf16:
            speed_up(self.detector)
            if self.counting_head:
                use_bf16(self.counting_head)
        elif hasattr(self.detector, "roi_head"):
            use_onednn(self.detector.roi_head)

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
        losses, maps = self._with_density(
            lambda: self.detector.loss(batch_inputs, batch_data_samples), batch_data_samples
        )
        truths = [sample.gt_instances for sample in batch_data_samples]
        categories = [self.category_of_label[truth.labels] for truth in truths]
        return losses | self.counting_head.loss(maps, [truth.bboxes for truth in truths], categories)

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        samples, threshold = (
            self.detector.predict(batch_inputs, batch_data_samples, rescale),
            float(self.score_threshold),
        )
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
