"""Which locations of a dense head answer for which true boxes."""

import torch
from mmdet.models.task_modules import AssignResult, ATSSAssigner, BaseAssigner
from mmdet.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch.nn import functional as F

_PAIRS = 2**23


@TASK_UTILS.register_module()
class CentreAssigner(BaseAssigner):
    """Gives each box the ``topk`` locations inside it that are nearest its centre, in units of its own sides.

    A contested location goes to the nearer centre. ATSS would give it to the box that is more like an anchor.
    """

    def __init__(self, topk: int = 9) -> None:
        self.topk = topk

    def assign(
        self,
        pred_instances: InstanceData,
        num_level_priors: list[int],
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
    ) -> AssignResult:
        priors, boxes = pred_instances.priors, gt_instances.bboxes[:, None]
        offsets = (priors[:, :2] + priors[:, 2:] - boxes[..., :2] - boxes[..., 2:]) / (boxes[..., 2:] - boxes[..., :2])
        nearness = (offsets.abs().amax(2) < 1) / (1 + offsets.square().sum(2))
        values, nearest = nearness.topk(min(self.topk, len(priors)))
        # The first row is the background, which wins where no box has a claim.
        claims = F.pad(torch.zeros_like(nearness).scatter(1, nearest, values), (0, 0, 1, 0), value=1e-6)
        best, owner = claims.max(0)
        return AssignResult(len(boxes), owner, best, F.pad(gt_instances.labels, (1, 0), value=-1)[owner])


@TASK_UTILS.register_module()
class ChunkedATSSAssigner(ATSSAssigner):
    """ATSS over a few true boxes at a time, where mmdet holds several matrices of all priors by all boxes.

    ATSS chooses each box's candidates on their own, and gives a contested prior to the box that it
    overlaps most, so the result is the same.
    """

    def assign(
        self,
        pred_instances: InstanceData,
        num_level_priors: list[int],
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
    ) -> AssignResult:
        step = max(1, _PAIRS // max(1, len(pred_instances)))
        best = super().assign(pred_instances, num_level_priors, gt_instances[:step], gt_instances_ignore)
        for start in range(step, len(gt_instances), step):
            chunk = gt_instances[start : start + step]
            part = super().assign(pred_instances, num_level_priors, chunk, gt_instances_ignore)
            wins = part.max_overlaps > best.max_overlaps
            best = AssignResult(
                len(gt_instances),
                torch.where(wins, part.gt_inds + start, best.gt_inds),
                torch.where(wins, part.max_overlaps, best.max_overlaps),
                torch.where(wins, part.labels, best.labels),
            )
        return best


@TASK_UTILS.register_module()
class IgnoringCentreAssigner(CentreAssigner):
    """Also leaves out of the loss the locations that an ignored box would get, unless a true box has them."""

    def assign(
        self,
        pred_instances: InstanceData,
        num_level_priors: list[int],
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
    ) -> AssignResult:
        result = super().assign(pred_instances, num_level_priors, gt_instances)
        if gt_instances_ignore:
            ignored = super().assign(pred_instances, num_level_priors, gt_instances_ignore).gt_inds > 0
            result.gt_inds[ignored & (result.gt_inds == 0)] = -1
        return result
