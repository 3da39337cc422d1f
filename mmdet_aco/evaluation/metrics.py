"""mmengine evaluators over this package's metric arithmetic."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from ..io.annotations import Boxes
from ..io.errors import InputError
from ..io.files import read_json
from ..io.labels import read_labels
from .baskets import DEFAULT_THRESHOLD
from .detection import average_precision, enough_dets
from .scoring import score_levels, table


def _boxes(instances: dict[str, Any]) -> Boxes:
    corners = getattr(instances["bboxes"], "tensor", instances["bboxes"]).float().cpu().numpy()
    scores = instances["scores"].float().cpu().numpy() if "scores" in instances else None
    return Boxes.of(np.zeros(len(corners)), instances["labels"].cpu().numpy(), corners, scores)


def _by_photo(parts: list[Boxes]) -> Boxes:
    return Boxes.join([replace(part, photo=part.photo + index) for index, part in enumerate(parts)])


class _BoxMetric(BaseMetric):
    """Collects boxes. The truth comes from ``ann_file``, or without one from the pipeline's annotations."""

    def __init__(self, ann_file: str | None, collect_device: str, prefix: str | None) -> None:
        super().__init__(collect_device, prefix)
        self.ann_file = ann_file
        self.truth = read_labels(ann_file, clip=False).to_score() if ann_file else None

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            record = {key: sample.get(key) for key in ("img_id", "level", "score_threshold")}
            record["predicted"] = _boxes(sample["pred_instances"])
            if self.truth is None:
                if "bboxes" not in sample.get("gt_instances", {}):
                    raise InputError(f"{type(self).__name__} needs ann_file, or LoadAnnotations in the pipeline")
                true = _boxes(sample["gt_instances"])
                if "bboxes" in sample.get("ignored_instances", {}):
                    ignored = _boxes(sample["ignored_instances"])
                    true = Boxes.join([true, replace(ignored, crowd=np.ones(len(ignored), bool))])
                record["true"] = true
            self.results.append(record)

    def _label_names(self) -> list[str]:
        """The product that each predicted label stands for."""
        classes = list(self.dataset_meta["classes"])
        if self.dataset_meta.get("labels_follow_classes") or not self.ann_file:
            return classes
        # mmdet's CocoDataset numbers its labels in the file's order, whatever the order of `classes`.
        return [row["name"] for row in read_json(self.ann_file)["categories"] if row["name"] in classes]

    def _gather(self, results: list[dict[str, Any]]) -> tuple[Boxes, Boxes, list[str | None], int]:
        """True boxes, predicted boxes, each photo's level, and the number of products."""
        if self.truth and self.truth.set_aside:
            unlabelled = {str(photo.id) for photo in self.truth.set_aside}
            results = [record for record in results if str(record["img_id"]) not in unlabelled]
        predicted, names = _by_photo([record["predicted"] for record in results]), self._label_names()
        if self.truth is None:
            true = _by_photo([record["true"] for record in results])
            if true.crowd.all():  # A model that finds nothing would be right about every basket.
                raise InputError(
                    f"{type(self).__name__}: the data set gives no true box, or only those marked iscrowd. "
                    "Check its classes, or read it with RPCDataset, which takes CVAT's masks as items"
                )
            count = max(len(names), predicted.label.max(initial=-1) + 1)
            return true, predicted, [record["level"] for record in results], count
        position = {str(photo.id): index for index, photo in enumerate(self.truth.photos)}
        truth = self.truth.subset([position[str(record["img_id"])] for record in results])
        names = [*names, *(name for name in truth.names if name not in set(names))]
        true = replace(truth.boxes, label=truth.labels_in(names))
        count = max(len(names), predicted.label.max(initial=-1) + 1)
        return true, predicted, [photo.level for photo in truth.photos], count


@METRICS.register_module()
class RPCMetric(_BoxMetric):
    """cAcc, ACD, mCCD and mCIoU by level, with mAP50 and mmAP.

    Keys are such as ``rpc/cAcc`` and ``rpc/easy/cAcc`` for the first protocol, and ``rpc/rpctool/cAcc``.

    Args:
        threshold: The strict protocol's. By default, the one that a DPSNet calibrated without labels
            while it trained, or else 0.5.
        protocols: ``strict``, ``rpctool`` or both.
    """

    default_prefix = "rpc"

    def __init__(
        self,
        ann_file: str | None = None,
        threshold: float | None = None,
        protocols: Sequence[str] = ("strict",),
        with_map: bool = True,
        collect_device: str = "cpu",
        prefix: str | None = None,
    ) -> None:
        super().__init__(ann_file, collect_device, prefix)
        self.threshold, self.with_map = threshold, with_map
        self.protocols = [protocols] if isinstance(protocols, str) else list(protocols)

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        gathered, metrics = self._gather(results), dict[str, float]()
        threshold = self.threshold
        if threshold is None:
            threshold = results[0]["score_threshold"] or DEFAULT_THRESHOLD
        for protocol in self.protocols:
            first = protocol == self.protocols[0]
            max_dets = enough_dets(gathered[0]) if self.with_map and first else None
            scores = score_levels(*gathered, protocol, threshold, max_dets)
            print_log("\n" + table(scores, protocol), "current")
            for level, row in scores.items():
                stem = ("" if first else f"{protocol}/") + ("" if level == "averaged" else f"{level}/")
                metrics |= {stem + name: value for name, value in row.items()}
        return metrics


@METRICS.register_module()
class DenseCocoMetric(_BoxMetric):
    """AP, AP50, AP75 and AR at ``max_dets`` detections a photo, where CocoMetric stops at 100.

    By default that is 300, or more if a photo has more true boxes.
    """

    default_prefix = "dense"

    def __init__(
        self,
        ann_file: str | None = None,
        max_dets: int | None = None,
        collect_device: str = "cpu",
        prefix: str | None = None,
    ) -> None:
        super().__init__(ann_file, collect_device, prefix)
        self.max_dets = max_dets

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        true, predicted, levels, _ = self._gather(results)
        found, present = (np.bincount(boxes.photo, minlength=len(levels)) for boxes in (predicted, true))
        max_dets = self.max_dets or enough_dets(true)
        if cut := int(((found == found.max()) & (found > 0) & (found < np.minimum(present, max_dets))).sum()):
            message = f"{cut} dense photos stop at {found.max()} detections: check test_cfg.max_per_img"
            print_log(message, "current", logging.WARNING)
        return average_precision(true, predicted, max_dets)
