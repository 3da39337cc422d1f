"""Test-time augmentation that keeps a detector's own limits."""

from typing import Any

from mmdet.models import DetTTAModel
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.config import ConfigDict


@MODELS.register_module()
class BoxTTAModel(DetTTAModel):
    """Merges the views' boxes with the detector's own NMS and cap, and leaves masks out.

    mmdet's default stops at 100 boxes, which would cut a shelf short, and fails on masks.
    """

    def __init__(self, module: dict[str, Any]) -> None:
        super().__init__(module=module)
        own = getattr(getattr(self.module, "detector", self.module), "test_cfg", None) or {}
        own = own.get("rcnn", own)
        nms = own.get("nms", {"type": "nms", "iou_threshold": 0.5})  # A DETR has none.
        self.tta_cfg = ConfigDict(nms=nms, max_per_img=own.get("max_per_img"))

    def _merge_single_sample(self, data_samples: list[DetDataSample]) -> DetDataSample:
        for sample in data_samples:
            sample.pred_instances.pop("masks", None)
        return super()._merge_single_sample(data_samples)
