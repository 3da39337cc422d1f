"""Hooks against runs that go on without learning what their config says."""

from typing import Any

import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.optim import OptimWrapper

from ..io.errors import InputError
from ..models.dpsnet import DPSNet
from .consistency import unwrapped

_OVERFLOWS = 20
_TUNED = ("lr", "momentum", "weight_decay")


def diverged(what: str) -> FloatingPointError:
    return FloatingPointError(
        f"training diverged: {what} is not finite; "
        "lower the rate, as with --cfg-options optim_wrapper.optimizer.lr=..., and --resume"
    )


@HOOKS.register_module()
class DivergenceHook(Hook):
    """Stops at the first loss that is not finite, and has a resumed run take its rate from the config.

    mmengine restores the rate, the momentum and the weight decay from the checkpoint, and prints the config's.
    """

    def __init__(self) -> None:
        self.overflows = 0

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        loss = torch.as_tensor((outputs or {}).get("loss", 0))
        self.overflows = 0 if loss.isfinite() else self.overflows + 1
        # In half precision a loss may overflow now and then, and the scaler skips that step.
        if self.overflows > (_OVERFLOWS if hasattr(runner.optim_wrapper, "loss_scaler") else 0):
            raise diverged(f"the loss of iteration {runner.iter + 1}")

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        state = checkpoint.get("optimizer", {})
        # A test never builds its optimiser.
        if "param_groups" not in state or not isinstance(runner.optim_wrapper, OptimWrapper):
            return
        # mmengine logs the rate of an extra group, which it keeps beside the optimiser's own.
        saved = [*state["param_groups"], *filter(None, [state.get("base_param_settings")])]
        for index, (old, new) in enumerate(zip(saved, runner.optim_wrapper.param_groups, strict=False)):
            for name in filter(new.__contains__, _TUNED):
                # A schedule keeps the value that it started from, and goes on from the share that it has reached.
                start = f"initial_{name}"
                was, wanted = old.get(start, old.get(name)), new.get(start, new[name])
                if was == wanted:
                    continue
                old[name] = old[name] * wanted / was if was else wanted
                if start in old:
                    old[start] = wanted
                for scheduler in checkpoint.get("param_schedulers", ()):
                    if scheduler["param_name"] == name:
                        scheduler["base_values"][index] = wanted


@HOOKS.register_module()
class CountingHeadHook(Hook):
    """Tells a DPSNet the training set's super-categories, and checks its counting head's rate, under any loop."""

    def before_train(self, runner: Any) -> None:
        if isinstance(model := unwrapped(runner.model), DPSNet):
            metainfo = runner.train_dataloader.dataset.metainfo
            if groups := metainfo.get("groups"):
                model.group_products(groups)
            model.check_rate(runner.optim_wrapper)


class NoBoxesHook(Hook):
    """Refuses a training set that has only regions to ignore, which is how ``CocoDataset`` reads CVAT's masks."""

    def before_train(self, runner: Any) -> None:
        dataset, ignored = runner.train_dataloader.dataset, False
        for index in range(len(dataset) if hasattr(dataset, "get_data_info") else 0):
            items = dataset.get_data_info(index).get("instances", ())
            if not all(item.get("ignore_flag") for item in items):
                return
            ignored = ignored or bool(items)
        if ignored:
            raise InputError(
                "every box of the training set is marked iscrowd, so nothing would be learnt. "
                "Read it with RPCDataset, which takes CVAT's masks as items"
            )
