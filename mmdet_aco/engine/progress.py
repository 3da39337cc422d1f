"""A progress bar for a run that is driven from Python."""

from typing import Any

from mmengine.hooks import Hook
from tqdm import tqdm

from .round_report import describe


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
