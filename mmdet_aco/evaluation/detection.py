"""COCO's average precision at any cap on detections, computed by hotcoco."""

import warnings

import numpy as np

from ..io.annotations import Boxes
from ..ops.boxes import to_xywh

MAX_DETS = 300


def _densest(true: Boxes) -> int:
    """The most boxes of one product in one photo."""
    cells = true.photo * (true.label.max(initial=0) + 1) + true.label
    return int(np.unique(cells, return_counts=True)[1].max(initial=0))


def enough_dets(true: Boxes) -> int:
    """SKU-110K's cap, unless perfect boxes could not score 1 under it. It is then twice the densest photo's boxes."""
    return MAX_DETS if (densest := _densest(true)) <= MAX_DETS else 2 * densest


def average_precision(true: Boxes, predicted: Boxes, max_dets: int | None = None) -> dict[str, float]:
    """AP, AP50, AP75 and AR. As in pycocotools, the cap applies to each product in each photo."""
    from hotcoco import COCO, COCOeval

    if true.crowd.all() or not len(predicted):
        return dict.fromkeys(("AP", "AP50", "AP75", "AR"), float("nan") if true.crowd.all() else 0.0)
    max_dets = max_dets or enough_dets(true)
    if (densest := _densest(true)) > max_dets:
        warnings.warn(
            f"a photo has {densest} true boxes but only {max_dets} detections are scored, as was asked",
            stacklevel=2,
        )
    # Ids start at 1, because COCO's evaluators take 0 to mean "unmatched".
    images = [{"id": photo + 1, "width": 1, "height": 1} for photo in np.union1d(true.photo, predicted.photo).tolist()]
    labels = [{"id": label + 1, "name": str(label)} for label in np.union1d(true.label, predicted.label).tolist()]
    truth = COCO.from_arrays(images, labels, true.photo + 1, true.label + 1, to_xywh(true.xyxy), iscrowd=true.crowd)
    rows = np.column_stack([predicted.photo + 1, to_xywh(predicted.xyxy), predicted.score, predicted.label + 1])
    evaluation = COCOeval(truth, truth.load_res(rows), "bbox")
    params = evaluation.params
    params.max_dets, params.area_rng, params.area_rng_lbl = [max_dets], [[0, 1e20]], ["all"]
    evaluation.params = params
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval is not None
    precision, recall = np.asarray(evaluation.eval["precision"]), np.asarray(evaluation.eval["recall"])
    parts = {"AP": precision, "AP50": precision[0], "AP75": precision[5], "AR": recall}
    return {name: float(values[values > -1].mean()) for name, values in parts.items()}
