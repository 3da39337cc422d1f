"""Checkpoints that appear whole, hold finite weights, and open with torch.load's safe default."""

import json
from typing import Any

import numpy as np
from mmdet.registry import HOOKS
from mmengine.hooks import CheckpointHook, Hook

from ..compat.atomic_checkpoints import atomic_checkpoints
from ..io.errors import InputError, listing
from ..io.files import FORMAT_VERSION, check_version
from ..models.dpsnet import DPSNet
from .consistency import unwrapped
from .guards import diverged
from .round_state import with_variables


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda odd: np.asarray(odd).tolist()))


def require_finite(state: dict[str, Any]) -> None:
    if broken := [name for name, tensor in state.items() if not tensor.isfinite().all()]:
        raise diverged(broken[0])


@HOOKS.register_module()
class PlainCheckpointHook(Hook):
    """Makes what any checkpoint hook saves hold plain values, and what `export` needs. It saves nothing itself.

    mmengine pickles its log buffers into a checkpoint, which torch 2.6 and later refuse to load.
    """

    priority = "VERY_LOW"  # After the hooks that add to a checkpoint.

    def before_save_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        require_finite(checkpoint["state_dict"])
        checkpoint["meta"] = _plain(checkpoint["meta"]) | {"format_version": FORMAT_VERSION}
        if isinstance(model := unwrapped(runner.model), DPSNet):
            # `export` reads this, since the config that mmengine stores is code.
            steps = runner.cfg.train_cfg.get("label_pipeline", ())
            if steps:
                steps = with_variables(steps, runner.train_loop.state.variables)
            long_side = next((step["long_side"] for step in steps if step.get("long_side")), 800)
            parts = {"detector": model.detector_config, "counting_head": model.counting_head_config}
            checkpoint["meta"]["model_config"] = _plain(parts | {"long_side": long_side, "counting": model.counting})
        hub = checkpoint["message_hub"]
        hub.update(log_scalars={}, runtime_info=_plain(hub["runtime_info"]), resumed_keys=dict(hub["resumed_keys"]))

    def after_load_checkpoint(self, runner: Any, checkpoint: dict[str, Any]) -> None:
        meta = checkpoint.get("meta", {})
        if "format_version" in meta:
            check_version(runner.cfg.get("load_from") or runner.work_dir, meta["format_version"])
            self._trained_on = meta.get("dataset_meta", {}).get("classes")
        for group in checkpoint.get("optimizer", {}).get("param_groups", ()):
            if group.get("fused"):  # The run may be resumed on a torch that cannot fuse.
                group["fused"] = runner.cfg.optim_wrapper.optimizer.get("fused")

    def before_test(self, runner: Any) -> None:
        trained_on, scored = (
            getattr(self, "_trained_on", None),
            runner.test_dataloader.dataset.metainfo["classes"],
        )
        if trained_on and list(trained_on) != list(scored):
            odd = sorted(set(trained_on) ^ set(scored)) or ["their order"]
            raise InputError(f"{runner.cfg.load_from}: its products and the test set's differ in {listing(odd)}")


@HOOKS.register_module()
class StageCheckpointHook(PlainCheckpointHook, CheckpointHook):
    """CheckpointHook whose files are plain and appear whole. It also saves after each stage of the loop.

    Args:
        keep_stages: Exempt those from ``max_keep_ckpts``, since ablations start from them.
        **kwargs: CheckpointHook's.
    """

    max_keep_ckpts: int

    def __init__(self, keep_stages: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keep_stages = keep_stages

    def after_stage(self, runner: Any) -> None:
        limit = self.max_keep_ckpts
        if self.keep_stages and limit > 0:
            if runner.iter in self.keep_ckpt_ids:
                self.keep_ckpt_ids.remove(runner.iter)
            runner.message_hub.update_info("keep_ckpt_ids", list(self.keep_ckpt_ids))
            self.max_keep_ckpts = -1
        self._save_checkpoint_with_step(runner, runner.iter, {"epoch": runner.epoch, "iter": runner.iter})
        self.max_keep_ckpts = limit

    def _save_checkpoint_with_step(self, runner: Any, step: int, meta: dict[str, Any]) -> None:
        # A stage's last iteration may be saved twice. A kill must not find the first copy half overwritten.
        with atomic_checkpoints(runner):
            super()._save_checkpoint_with_step(runner, step, meta)
