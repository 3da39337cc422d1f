"""Driving a run from Python: its first weights, a progress bar, and steps between its stages."""

from collections.abc import Callable
from typing import Any

from mmengine.hooks import Hook
from tqdm import tqdm

from .round_report import describe


class StartFromHook(Hook):
    """Gives a run that is not being resumed these weights to start from."""

    def __init__(self, load: Callable[[Any], None]) -> None:
        self.load = load

    def before_train(self, runner: Any) -> None:
        if runner.iter == 0:
            self.load(runner.train_loop.model)


class BeforeRoundHook(Hook):
    """Calls ``prepare(runner)`` before each stage but the first."""

    def __init__(self, prepare: Callable[[Any], None]) -> None:
        self.prepare = prepare

    def before_stage(self, runner: Any, stage: Any) -> None:
        if stage.kind != "source":
            self.prepare(runner)


class AfterStageHook(Hook):
    """Adds what ``measure(runner)`` returns to each stage's record."""

    def __init__(self, measure: Callable[[Any], dict[str, Any]]) -> None:
        self.measure = measure

    def after_stage(self, runner: Any) -> None:
        runner.train_loop.history[runner.train_loop.stage.name].update(self.measure(runner))


class ProgressHook(Hook):
    def __init__(self, title: str = "Training") -> None:
        self.title = title

    def before_train(self, runner: Any) -> None:
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, about {remaining} left"
        self.bar = tqdm(total=runner.max_iters, initial=runner.iter, bar_format=layout, mininterval=2, smoothing=0)

    def before_stage(self, runner: Any, stage: Any) -> None:
        self.bar.set_description_str(f"{self.title}, {stage.name.replace('_0', ' ')}")

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        self.bar.update(runner.iter + 1 - self.bar.n)

    def after_stage(self, runner: Any) -> None:
        name = runner.train_loop.stage.name
        if "accepted" in (record := runner.train_loop.history[name]):
            self.bar.write(f"After {name.replace('_0', ' ')}: {describe(record)}", self.bar.fp)

    def after_train(self, runner: Any) -> None:
        self.bar.update(self.bar.total - self.bar.n)
        self.bar.close()
