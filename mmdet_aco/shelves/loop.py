"""The training of `fit-shelves`: one student, whose teacher relabels a photo whenever its share of the time allows."""

import time
from collections.abc import Sequence
from copy import deepcopy
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner

from ..engine.checkpoint import require_finite
from ..engine.schedule import Phase, Stage
from ..io.coco import read_coco
from .pseudo_labelling import PseudoLabeller
from .teacher import MeanTeacher
from .validation import Validation, Validator

_VALIDATION_SHARE = 0.04


@LOOPS.register_module()
class ShelfTrainLoop(IterBasedTrainLoop):
    """Labelled photos alone, and then pseudo-labelled ones too, on one curve of the learning rate.

    Args:
        iters: The length of the curve.
        deadline: A value of ``time.monotonic``. The curve is run through in fewer steps if it must be to end by then.
        unlabelled: The photos' paths.
        val: A COCO file, on which the teacher is scored before it labels and at the end. The better is kept.
        warmup, floor: As in ``engine.schedule.Phase``.
        burn_in, burn_in_steps: The teacher labels after this share of the curve, and no sooner than this step. An
            immature teacher's labels do more harm than good.
        labelling_share: Of the time from then on.
        memory: The teacher is the mean of about this share of the student's steps so far.
    """

    _iter: int

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        iters: int,
        deadline: float,
        unlabelled: Sequence[str],
        val: str | None,
        warmup: float,
        floor: float,
        burn_in: float,
        burn_in_steps: int,
        labelling_share: float,
        memory: float,
    ) -> None:
        super().__init__(runner, dataloader, iters)
        self.curve = Stage("source", 0, 0, iters, Phase(warmup=warmup, floor=floor))
        self.deadline, self.photos, self.memory = deadline, list(map(Path, unlabelled)), memory
        self.burn_in, self.burn_in_steps, self.labelling_share = burn_in, burn_in_steps, labelling_share
        allowance = _VALIDATION_SHARE * (deadline - time.monotonic())
        self.validator = Validator(read_coco(val), allowance) if val else None
        self.validations: dict[str, Validation] = {}
        self.kept = "teacher"

    @property
    def steps(self) -> dict[str, int]:
        """Those without pseudo-labels and those with. They live in the checkpoint."""
        return self.runner.message_hub.get_info("steps")

    def _is_mature(self) -> bool:
        """Whether the teacher may label. Late in the curve, a student could no longer learn from it."""
        if self.steps["student"]:
            return True
        return self.steps["teacher"] >= self.burn_in_steps and self.burn_in <= self._iter / self._max_iters < 0.8

    def _step(self) -> None:
        for group in self.runner.optim_wrapper.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * self.curve.lr_factor(self._iter)
        self.steps["student" if self.dataloader.dataset.pseudo_labelled.shelves else "teacher"] += 1
        self.run_iter(next(self.dataloader_iterator))
        self.teacher.follow(1 / (1 + self.memory * sum(self.steps.values())))

    def _train(self) -> None:
        began, first = time.monotonic(), self._iter
        end = self.deadline - (self.validator.reserve() if self.validator else 0)
        photos, labelling, owed = cycle(np.random.permutation(len(self.photos))), False, 0.0
        while self._iter < self._max_iters:
            if not labelling and self.photos and self._is_mature():
                labelling = True
                if self.validator and not self.steps["student"]:
                    self.validations["teacher"] = self.validator(self.teacher)
                    self._first_weights = deepcopy(self.teacher.model.state_dict())
            start = time.monotonic()
            if labelling and owed >= 0 and start + 2 * self.labeller.slowest < end:
                self.labeller.label(self.photos[next(photos)])
                owed -= time.monotonic() - start
            else:
                self._step()
                owed += labelling * (time.monotonic() - start) * self.labelling_share / (1 - self.labelling_share)
            spent = (time.monotonic() - began) / max(end - began, 1e-3)
            self._iter = min(max(self._iter, first + int(spent * (self._max_iters - first))), self._max_iters)

    def _choose(self) -> None:
        self.kept = "student" if self.steps["student"] else "teacher"
        if self.validator:
            self.validations[self.kept] = self.validator(self.teacher)
            if (best := max(self.validations, key=lambda name: self.validations[name].ap)) != self.kept:
                self.kept = best
                self.teacher.model.load_state_dict(self._first_weights)
        require_finite(self.teacher.model.state_dict())

    def run(self) -> Any:
        runner, data = self.runner, self.dataloader.dataset
        if self.steps is None:
            runner.message_hub.update_info("steps", {"teacher": 0, "student": 0})
        self.teacher = MeanTeacher(runner.model, data.labels)
        self.labeller = PseudoLabeller(self.teacher, data.pseudo_labelled)
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        runner.model.train()
        self._train()
        self._choose()
        runner.call_hook("after_train_epoch")
        runner.call_hook("after_train")
        return self.teacher.model
