"""Pictures and figures for mmengine's visualiser, and so for TensorBoard and its other back ends."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.engine.hooks import DetVisualizationHook
from mmdet.registry import HOOKS
from mmdet.structures import DetDataSample
from mmengine.hooks import Hook

from ..io.drawing import AMBER, GREEN, draw_boxes
from ..io.photos import evenly, read_photo, with_long_side
from ..io.pseudo_labels import PseudoLabel, PseudoLabelFile

_SIDE = 720


def _picture(label: PseudoLabel, names: Sequence[str]) -> np.ndarray:
    """In RGB: the photo with its labels, its doubtful boxes in amber, and the verdict."""
    photo = read_photo(label.path, with_long_side(label.size, _SIDE))
    boxes = np.concatenate([label.boxes, label.doubtful]) * _SIDE / max(label.size)
    captions = [names[product] for product in label.labels] if len(names) > 1 else []
    count = f", count {label.counts.sum():.1f}" if len(label.counts) else ""
    footer = [label.path.name, f"{len(label.boxes)} boxes{count}", label.rejected or "accepted"]
    colours = [GREEN] * len(label.boxes) + [AMBER] * len(label.doubtful)
    return draw_boxes(photo, boxes, captions, colours, footer)[..., ::-1].copy()


@HOOKS.register_module()
class RoundVisualizationHook(Hook):
    """Gives the visualiser each round's statistics, as ``rounds/NAME``, and some of its pseudo-labelled photos.

    Args:
        pictures: How many accepted photos to show, and how many rejected ones.
    """

    def __init__(self, pictures: int = 4) -> None:
        self.pictures = pictures

    def after_labelling(self, runner: Any, labels: PseudoLabelFile, record: dict[str, Any]) -> None:
        figures = record | {"rejected": sum(record["rejected"].values())}
        scalars = {f"rounds/{name}": value for name, value in figures.items() if isinstance(value, int | float)}
        runner.visualizer.add_scalars(scalars, step=runner.iter)
        rows: dict[str, list[int]] = {"accepted": [], "rejected": []}
        for row, label in enumerate(labels):
            rows["rejected" if label.rejected else "accepted"].append(row)
        for verdict, alike in rows.items():
            for number, row in enumerate(evenly(alike, self.pictures), 1):
                picture = _picture(labels[row], runner.visualizer.dataset_meta["classes"])
                runner.visualizer.add_image(f"{verdict}_{number}", picture, step=runner.iter)


@HOOKS.register_module()
class PhotoVisualizationHook(DetVisualizationHook):
    """DetVisualizationHook for a test, which reads photos as ``LoadPhoto`` does, at their labelled size."""

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Sequence[DetDataSample]) -> None:
        for sample in outputs if self.draw else ():
            self._test_index += 1
            path, file = Path(sample.img_path), None
            if self.test_out_dir:
                name = path.name if path.suffix.lower() in (".jpg", ".jpeg", ".png") else f"{path.name}.jpg"
                file = str(Path(runner.work_dir, runner.timestamp, self.test_out_dir, name))
            runner.visualizer.add_datasample(
                path.name if self.show else "test_img",
                read_photo(path, sample.ori_shape[::-1])[..., ::-1].copy(),
                data_sample=sample,
                show=self.show,
                wait_time=self.wait_time,
                pred_score_thr=self.score_thr,
                out_file=file,
                step=self._test_index,
            )
