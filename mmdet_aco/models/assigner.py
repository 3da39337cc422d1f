"""Target assignment for photos with very many boxes."""

import torch
from mmdet.models.task_modules import AssignResult, ATSSAssigner
from mmdet.registry import TASK_UTILS
from mmengine.structures import InstanceData

_PAIRS = 2**23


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
