"""Mask R-CNN on batches in which only some images have masks."""

from typing import Any

from mmdet.models import StandardRoIHead
from mmdet.registry import MODELS
from torch import Tensor


@MODELS.register_module()
class PartialMaskRoIHead(StandardRoIHead):
    """Learns masks from the synthetic scenes, and only boxes from pseudo-labels."""

    def mask_loss(
        self,
        x: tuple[Tensor, ...],
        sampling_results: list[Any],
        bbox_feats: Tensor,
        batch_gt_instances: list[Any],
    ) -> dict[str, Any]:
        rows = [row for row, instances in enumerate(batch_gt_instances) if "masks" in instances and len(instances)]
        if not rows:
            # DDP waits for a gradient for every parameter.
            return {"loss_mask": {"loss_mask": 0 * sum(p.sum() for p in self.mask_head.parameters())}}
        if len(rows) < len(batch_gt_instances):
            x = tuple(level[rows] for level in x)
        samples, truths = ([values[row] for row in rows] for values in (sampling_results, batch_gt_instances))
        return super().mask_loss(x, samples, bbox_feats, truths)
