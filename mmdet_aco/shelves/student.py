"""The student of `fit-shelves`."""

from typing import Any

from mmdet.models.utils import unpack_gt_instances
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor

from ..models.dpsnet import DPSNet


@MODELS.register_module()
class ShelfStudent(DPSNet):
    """A dense detector that trusts pseudo-labels less than labels.

    Args:
        pseudo_weights: A factor on each of the head's losses, for the pseudo-labelled windows.
    """

    def __init__(self, pseudo_weights: dict[str, float], **network: Any) -> None:
        super().__init__(**network)
        self.pseudo_weights = pseudo_weights

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        head = self.detector.bbox_head
        scores, sides = head(self.extract_feat(batch_inputs))

        def losses(is_pseudo: bool) -> dict[str, Any]:
            rows = [row for row, sample in enumerate(batch_data_samples) if sample.is_pseudo == is_pseudo]
            if not rows:
                return {}
            truths, ignored, about = unpack_gt_instances([batch_data_samples[row] for row in rows])
            levels = [level[rows] for level in scores], [level[rows] for level in sides]
            return {name: sum(values) for name, values in head.loss_by_feat(*levels, truths, about, ignored).items()}

        pseudo = {f"pseudo_{name}": self.pseudo_weights[name] * loss for name, loss in losses(True).items()}
        return losses(False) | pseudo
