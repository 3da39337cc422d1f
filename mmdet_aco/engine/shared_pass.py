"""Validation from the teacher's own pass, where it labels the photos that are scored, as on RPC."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.hooks import EMAHook

from ..evaluation import metrics  # Not its classes: importing it first leads here before they exist.
from ..io.pseudo_labels import PseudoLabel


def _image_steps(pipeline: Sequence[Any]) -> list[Any]:
    return [step for step in pipeline if step["type"] not in ("LoadAnnotations", "PackDetInputs")]


def sees_as_validation_does(runner: Any, label_pipeline: Sequence[Any]) -> bool:
    """Whether validation would give the teacher's boxes again, and needs nothing else."""
    own_pipeline = (runner.cfg.get("val_dataloader") or {}).get("dataset", {}).get("pipeline")
    return (
        bool(own_pipeline)
        and _image_steps(own_pipeline) == _image_steps(label_pipeline)
        and all(
            isinstance(metric, metrics.RPCMetric | metrics.DenseCocoMetric)
            for metric in runner.val_loop.evaluator.metrics
        )
        and not any(isinstance(hook, EMAHook) for hook in runner.hooks)
    )


def _instances(items: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    boxes = torch.tensor([item["bbox"] for item in items], dtype=torch.float32).reshape(-1, 4)
    return {"bboxes": boxes, "labels": torch.tensor([item["bbox_label"] for item in items], dtype=torch.int64)}


def validate_from(runner: Any, predictions: Iterable[PseudoLabel], threshold: float | None) -> dict[str, Any]:
    """What ``ValLoop.run`` returns, with its hooks for an epoch. All ranks call it. One brings the predictions."""
    dataset, evaluator = runner.val_loop.dataloader.dataset, runner.val_loop.evaluator
    runner.call_hook("before_val")
    runner.call_hook("before_val_epoch")
    found = {seen.path: seen for seen in predictions}
    for record in map(dataset.get_data_info, range(len(dataset) if found else 0)):
        seen, items = found[Path(record["img_path"]).resolve()], record["instances"]
        # A photo may have been resized since it was labelled.
        boxes = seen.boxes * np.tile(np.divide((record["width"], record["height"]), seen.size), 2)
        columns = {"bboxes": boxes, "scores": seen.scores, "labels": seen.labels}
        sample = {
            "img_id": record["img_id"],
            "level": record.get("level"),
            "score_threshold": threshold,
            "pred_instances": {name: torch.from_numpy(column) for name, column in columns.items()},
            "gt_instances": _instances([item for item in items if not item["ignore_flag"]]),
            "ignored_instances": _instances([item for item in items if item["ignore_flag"]]),
        }
        evaluator.process([sample])
    metrics = evaluator.evaluate(len(dataset))
    runner.call_hook("after_val_epoch", metrics=metrics)
    runner.call_hook("after_val")
    return metrics
