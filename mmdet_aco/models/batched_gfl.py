"""GFL's own losses, for a whole batch at once.

mmdet assigns image by image and scores level by level, and a GPU spends most of a step waiting for that.

Shapes: N images, G true boxes in the fullest of them, A anchors on all levels.
"""

from itertools import accumulate
from typing import Any

import torch
from mmdet.models import GFLHead
from mmdet.models.task_modules import ATSSAssigner
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from mmdet.utils import InstanceList, reduce_mean
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

_MOST_PAIRS = 2**25


def _centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def atss_owners(anchors: Tensor, per_level: list[int], valid: Tensor, boxes: Tensor, topk: int) -> Tensor:
    """ATSS: each anchor's true box as ``(N, A)`` indices from 1, or 0 for the background.

    Args:
        valid: ``(N, A)``, false for the anchors in an image's padding.
        boxes: ``(N, G, 4)``, padded with boxes that have no area.
    """
    distances = (_centres(boxes)[:, :, None] - _centres(anchors)).square().sum(3)
    levels = distances.masked_fill(~valid[:, None], torch.inf).split(per_level, 2)
    starts = accumulate(per_level, initial=0)
    nearest = [level.topk(min(topk, level.shape[2]), largest=False)[1] + next(starts) for level in levels]
    rows = torch.cat(nearest, 2)
    chosen, truths = anchors[rows], boxes[:, :, None].expand(-1, -1, rows.shape[2], -1)
    counted = valid.gather(1, rows.flatten(1)).view_as(rows)
    iou = bbox_overlaps(chosen, truths, is_aligned=True).masked_fill(~counted, torch.nan)
    mean = iou.nanmean(2, keepdim=True)
    spread = ((iou - mean).square().nansum(2, keepdim=True) / (counted.sum(2, keepdim=True) - 1)).sqrt()
    margins = torch.minimum(_centres(chosen) - truths[..., :2], truths[..., 2:] - _centres(chosen))
    positive = (iou >= mean + spread) & (margins.amin(3) > 0.01)
    claims = torch.zeros_like(distances).scatter(2, rows, torch.where(positive, iou, 0))
    return F.pad(claims, (0, 0, 1, 0), value=1e-12).argmax(1)


@MODELS.register_module()
class BatchedGFLHead(GFLHead):
    """GFLHead that takes a batch at once where the result is the same, and N by G by A numbers are not too many."""

    def _can_batch(self, cls_scores: list[Tensor], truths: InstanceList, ignored: InstanceList | None) -> bool:
        assigner, anchors = self.assigner, sum(level[0, 0].numel() for level in cls_scores)
        return (
            isinstance(assigner, ATSSAssigner)
            and assigner.alpha is None
            and not (assigner.ignore_iof_thr > 0 and any(map(len, filter(None, ignored or ()))))
            and self.train_cfg["allowed_border"] < 0
            and self.train_cfg["pos_weight"] <= 0
            and len(truths) * max(map(len, truths)) * anchors <= _MOST_PAIRS
        )

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        batch_gt_instances: InstanceList,
        batch_img_metas: list[dict[str, Any]],
        batch_gt_instances_ignore: InstanceList | None = None,
    ) -> dict[str, Tensor]:
        if not self._can_batch(cls_scores, batch_gt_instances, batch_gt_instances_ignore):
            return super().loss_by_feat(
                cls_scores, bbox_preds, batch_gt_instances, batch_img_metas, batch_gt_instances_ignore
            )
        levels = self.prior_generator.grid_priors(
            [level.shape[2:] for level in cls_scores], device=cls_scores[0].device
        )
        steps = self.prior_generator.strides
        strides = torch.cat([torch.full_like(level[:, :1], x) for level, (x, _) in zip(levels, steps, strict=True)])
        anchors, sizes = torch.cat(levels), torch.tensor([meta["pad_shape"][1::-1] for meta in batch_img_metas])
        valid = (_centres(anchors) < sizes.to(anchors.device, non_blocking=True)[:, None]).all(2)
        boxes = pad_sequence([truth.bboxes for truth in batch_gt_instances], batch_first=True)
        labels = pad_sequence([truth.labels for truth in batch_gt_instances], batch_first=True)
        owners = atss_owners(anchors, list(map(len, levels)), valid, boxes, self.assigner.topk)

        # In units of their own strides, all levels are one.
        targets = F.pad(boxes, (0, 0, 1, 0)).gather(1, owners[..., None].expand(-1, -1, 4)) / strides
        scores, sides = (torch.cat([one.flatten(2) for one in maps], 2)[..., None] for maps in (cls_scores, bbox_preds))
        classes = F.pad(labels, (1, 0), value=self.num_classes).gather(1, owners)
        positives = reduce_mean((owners > 0).sum(1).clamp(min=1).sum().float())
        loss_cls, loss_bbox, loss_dfl, weight = self.loss_by_feat_single(
            (anchors / strides).expand_as(targets), scores, sides, classes, valid.float(), targets, (1, 1), positives
        )
        weight = reduce_mean(weight).clamp(min=1)
        return {"loss_cls": loss_cls, "loss_bbox": loss_bbox / weight, "loss_dfl": loss_dfl / weight}
