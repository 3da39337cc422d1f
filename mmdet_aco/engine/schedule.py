"""The stages of a run, and the learning rate within them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..io.errors import InputError


@dataclass(frozen=True)
class Phase:
    """A run's source, rounds or instance phase, as a config gives it.

    Attributes:
        iters: Iterations in each stage. ``epochs`` gives them as passes over the data instead.
        count: The number of stages: rounds, or generations of students.
        lr: A factor on the optimiser's own rate.
        warmup: The fraction of the curve over which the rate rises from nothing.
        drops: The fractions of the curve at which the rate falls tenfold.
        floor: If given, the rate follows a cosine down to this share of itself.
        restart: Begin each stage from the initial weights, with a new optimiser and a curve of its own.
            Otherwise one curve spans all of the phase's stages.
        real_share: The pseudo-labelled share of each batch. None draws from both sets as from one.
        trust_from: When a smaller share of the photos than this is accepted, many passed by chance, so
            ``real_share`` shrinks with the square of their number.
        seconds: A limit on each stage's training. On a slow machine the curve is run through in fewer steps.
    """

    iters: int = 0
    epochs: float = 0
    count: int = 1
    lr: float = 1.0
    warmup: float = 0.0
    drops: tuple[float, ...] = ()
    floor: float | None = None
    restart: bool = False
    real_share: float | None = None
    trust_from: float = 0.0
    seconds: float | None = None

    def share_of(self, accepted: float) -> float | None:
        """``real_share``, given the share of the photos that was accepted."""
        if self.real_share and accepted < self.trust_from:
            return self.real_share * (accepted / self.trust_from) ** 2
        return self.real_share


@dataclass(frozen=True)
class Stage:
    """Iterations ``start`` to ``end`` of the run. It is number ``index`` of its phase, from 0."""

    kind: str
    index: int
    start: int
    end: int
    phase: Phase

    @property
    def name(self) -> str:
        return f"round_{self.index + 1:02d}" if self.kind == "rounds" else self.kind

    def lr_factor(self, iteration: int) -> float:
        phase, length = self.phase, self.end - self.start
        before, total = (0, length) if phase.restart else (self.index * length, phase.count * length)
        step = before + iteration - self.start
        factor = phase.lr * 0.1 ** sum(step >= round(drop * total) for drop in phase.drops)
        if phase.floor is not None:
            factor *= phase.floor + (1 - phase.floor) * (1 + math.cos(math.pi * step / total)) / 2
        return factor * min(1, (step + 1) / max(1, phase.warmup * total))


def plan(phases: Mapping[str, Mapping[str, Any] | None], epoch_iters: Mapping[str, float], scale: float) -> list[Stage]:
    """Lay the phases end to end, with every stage ``scale`` times as long, and at least one iteration."""
    if not scale > 0:
        raise InputError(f"train_cfg.schedule_scale must be above zero, not {scale}")
    stages: list[Stage] = []
    for kind, fields in phases.items():
        if not fields:
            continue
        phase = Phase(**fields)
        length = max(1, round((phase.iters or phase.epochs * epoch_iters[kind]) * scale))
        for index in range(phase.count):
            start = stages[-1].end if stages else 0
            stages.append(Stage(kind, index, start, start + length, phase))
    return stages
