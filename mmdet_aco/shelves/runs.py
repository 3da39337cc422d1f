"""The training runs behind `fit-shelves`, and how they share its time."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import config_path
from ..engine.round_state import with_variables
from ..engine.training import load_config, loader_workers, train_quietly
from ..io.annotations import Annotations
from ..io.coco import box_rows, write_coco
from ..io.files import CACHE
from ..ops.precision import on_gpu
from .scale import ITEM_RANGE, PRODUCT, best_long_side, scale_variables

GENERATIONS = 2
METRIC = "dense/AP50"
_FOLDS = ((0.0, 0.5), (0.5, 1.0))
_ITERS_PER_MINUTE = 110
_PHOTOS_PER_MINUTE = 16
# Shares of the schedule: each teacher and student of the two folds, the run's teacher, and each of its students.
FOLD_STAGE, TEACHER, STUDENT = 0.07, 0.14, 0.29


@dataclass(frozen=True)
class Outcome:
    network: Any
    card_fields: dict[str, Any]
    stages: dict[str, dict[str, Any]]
    kept: str
    measured: dict[str, float]


def _long_side(labelled: Annotations) -> int:
    lengths = np.array([max(photo.size) for photo in labelled.photos])
    return best_long_side(labelled.boxes.xyxy / lengths[labelled.boxes.photo, None])


def _as_one_class(labelled: Annotations, file: Path) -> str:
    photos = (replace(photo, name=labelled.path(i).resolve().as_posix()) for i, photo in enumerate(labelled.photos))
    boxes = labelled.boxes
    rows = (
        box_rows(boxes.xyxy[own], [PRODUCT.id] * len(own), iscrowd=boxes.crowd[own].astype(int).tolist())
        for own in labelled.rows
    )
    write_coco(file, [PRODUCT], zip(photos, rows, strict=True))
    return str(file)


class ShelfRuns:
    """``sets`` holds the labelled photos, and then the validation photos if there are any."""

    def __init__(
        self,
        folder: Path,
        sets: list[Annotations],
        deadline: float,
        minutes: float,
        start: dict[str, Any],
        options: dict[str, Any],
    ) -> None:
        self.folder, self.sets, self.deadline, self.minutes, self.options = folder, sets, deadline, minutes, options
        self.speed = 4 if on_gpu() else 1
        self.most_photos = max(100, round(_PHOTOS_PER_MINUTE * minutes * self.speed**2))
        self.share_left = 1.0
        files = [_as_one_class(one, folder / CACHE / f"labels-{index}.json") for index, one in enumerate(sets)]
        variables = scale_variables(_long_side(sets[0])) | {"labelled_side": 2 * _long_side(sets[0])}
        self.common = start | {
            "train_dataloader.num_workers": loader_workers(),
            "train_dataloader.batch_size": 6 * self.speed,
            "train_dataloader.dataset.ann_file": files[0],
            "train_cfg.variables": variables,
            "val_dataloader.dataset.ann_file": files[-1],
        }

    def _train(
        self, name: str, photos: list[Path], teacher: float, students: list[float], changes: dict[str, Any]
    ) -> tuple[Any, int]:
        """Run a teacher and some students for their shares of the schedule. Returns the loop and its long side."""
        # Labelling and scoring take about a fifth of the time.
        seconds = max(0.8 * (self.deadline - time.monotonic()) / self.share_left, 10 * self.minutes)
        self.share_left -= teacher + sum(students)

        def phase(share: float) -> dict[str, float]:
            iters = _ITERS_PER_MINUTE * self.minutes * self.speed * share
            return {"iters": max(2, round(iters)), "seconds": seconds * share}

        rounds = {"count": len(students), **phase(students[0])} if students else None
        schedule = {"source": phase(teacher), "rounds": rounds, "unlabelled": {"photos": list(map(str, photos))}}
        config = load_config(config_path("fit_shelves.py"), work_dir=str(self.folder / name), options=self.common)
        config.val_dataloader = with_variables(config.val_dataloader, {"val_side": _long_side(self.sets[-1])})
        for layer in ({"train_cfg": schedule}, changes, self.options):
            config.merge_from_dict(layer)
        loop = train_quietly(config, name.capitalize().replace("_", " ")).train_loop
        return loop, loop.state.variables["long_side"]

    @staticmethod
    def _outcome(loop: Any, long_side: int, threshold: float, student: bool, measured: dict[str, float]) -> Outcome:
        fields: dict[str, Any] = {"kind": "shelves", "products": [PRODUCT], "item_range": ITEM_RANGE}
        fields |= {"long_side": long_side, "threshold": threshold}
        return Outcome(loop.model, fields, loop.history, "student" if student else "teacher", measured)

    def with_validation(self, photos: list[Path]) -> Outcome:
        """Each stage ends on the best weights so far, so a worse student never replaces its teacher."""
        keep = {"train_cfg.keep_best": METRIC, "train_cfg.checks": 2}
        loop, long_side = self._train("training", photos, 0.2, [0.8 / GENERATIONS] * GENERATIONS, keep)
        first, *_, last = loop.history.values()
        student = last["kept"] != first["kept"]
        measured = {"teacher": first["metrics"][METRIC]} | ({"student": last["metrics"][METRIC]} if student else {})
        return self._outcome(loop, long_side, last["threshold"], student, measured)

    def _fold(self, index: int, photos: list[Path]) -> list[dict[str, Any]]:
        splits = {"train_dataloader.dataset.split": _FOLDS[index], "val_dataloader.dataset.split": _FOLDS[1 - index]}
        loop, _ = self._train(f"fold_{index + 1}", photos[index::2] or photos, FOLD_STAGE, [FOLD_STAGE], splits)
        return list(loop.history.values())

    def with_cross_validation(self, photos: list[Path]) -> Outcome:
        """Tune on two folds, then train on every labelled photo: with students only if they measured no worse."""
        if len(self.sets[0].photos) < 2:
            thresholds, measured, student = [0.4, 0.4], {}, True
        else:
            by_stage = list(zip(self._fold(0, photos), self._fold(1, photos), strict=True))
            thresholds = [float(np.mean([fold["threshold"] for fold in stage])) for stage in by_stage]
            scores = [float(np.nanmean([fold["metrics"][METRIC] for fold in stage])) for stage in by_stage]
            measured, student = dict(zip(("teacher", "student"), scores, strict=True)), scores[1] >= scores[0]
        teacher, students = (TEACHER, [STUDENT] * GENERATIONS) if student else (TEACHER + STUDENT, [])
        return replace(
            self.on_every_photo(photos, teacher, students, thresholds[0], thresholds[student]), measured=measured
        )

    def on_every_photo(
        self, photos: list[Path], teacher: float, students: list[float], labelling: float, reading: float
    ) -> Outcome:
        """Train with nothing held out, at thresholds for pseudo-labels and for the model that were tuned before."""
        fixed = dict.fromkeys(("val_cfg", "val_dataloader", "val_evaluator")) | {"custom_hooks.0.score_thr": labelling}
        loop, long_side = self._train("training", photos, teacher, students, fixed)
        return self._outcome(loop, long_side, reading, bool(students), {})
