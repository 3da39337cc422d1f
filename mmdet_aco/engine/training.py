"""Training and testing from a config: what `mim train` and `mim test` run."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner
from natsort import natsorted

from ..io.errors import InputError
from ..io.files import PathLike, exclusive
from .checkpoint import PlainCheckpointHook
from .progress import ProgressHook


def _set_data_root(node: Any, data_root: str) -> None:
    if isinstance(node, dict):
        if "data_root" in node:
            node["data_root"] = data_root
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            _set_data_root(child, data_root)


def load_config(
    path: PathLike,
    data_root: str | None = None,
    work_dir: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Config:
    """A config with its overrides. ``data_root`` replaces every key of that name."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such config")
    config = Config.fromfile(str(path))
    if data_root:
        _set_data_root(config._cfg_dict, data_root)
    config.merge_from_dict(dict(options or {}))
    config.work_dir = work_dir or config.get("work_dir") or str(Path("work_dirs", Path(path).stem))
    return config


def _build_runner(config: Config) -> Runner:
    runner = Runner.from_cfg(config)
    has_stock_saver = any(type(hook) is CheckpointHook for hook in runner.hooks)
    if has_stock_saver and not any(isinstance(hook, PlainCheckpointHook) for hook in runner.hooks):
        runner.register_hook(PlainCheckpointHook())
        runner.logger.info("Added PlainCheckpointHook beside CheckpointHook, whose files torch.load would refuse")
    return runner


def last_checkpoint(work_dir: Path) -> str | None:
    """The one that mmengine noted, or the highest: a kill or a full disk can leave its note empty."""
    note = work_dir / "last_checkpoint"
    noted = [work_dir / Path(note.read_text().strip()).name] if note.exists() else []
    saved = natsorted([*work_dir.glob("iter_*.pth"), *work_dir.glob("epoch_*.pth")], reverse=True)
    return next((str(file) for file in (*noted, *saved) if file.is_file()), None)


def train(config: Config, resume: bool | str = False, hooks: Sequence[Hook] = ()) -> Runner:
    """Train. ``resume`` continues from the work directory's last checkpoint, or from the one named."""
    resume = resume or config.get("resume", False)
    last = last_checkpoint(Path(config.work_dir))
    if last and not resume:
        raise InputError(f"{config.work_dir}: holds a run already; pass --resume or choose another --work-dir")
    # mmengine would resume from load_from, which is usually pretrained weights, in preference to the run.
    checkpoint = resume if isinstance(resume, str) else last
    config.resume = bool(checkpoint)
    config.load_from = checkpoint or config.get("load_from")
    if torch.__version__ < "2.4" and not torch.cuda.is_available():
        config.optim_wrapper.get("optimizer", {}).pop("fused", None)  # It was for GPUs alone.
    runner = _build_runner(config)
    runner.register_custom_hooks(list(hooks))
    if checkpoint:
        # Scenes are seeded when the loop is built, which is before mmengine restores the run's seed.
        seed = torch.load(checkpoint, map_location="cpu", mmap=True)["meta"]["seed"]
        runner.set_randomness(**{**config.get("randomness", {}), "seed": seed})
    with exclusive(Path(config.work_dir)) if is_main_process() else nullcontext():
        runner.train()
    return runner


def train_quietly(config: Config, title: str = "Training") -> Runner:
    """Train or resume behind a progress bar."""
    config.merge_from_dict({"log_level": "ERROR", "default_hooks.checkpoint.interval": 200})
    # mmengine would lay the config out with yapf for every checkpoint, which takes seconds with a list of photos.
    config = Config(config.to_dict(), filename=config.filename, format_python_code=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mmdet|mmengine|mmcv|torch")
        return train(config, resume=True, hooks=[ProgressHook(title)])


def test(config: Config, checkpoint: str) -> dict[str, float]:
    if "://" not in checkpoint and not Path(checkpoint).is_file():
        raise InputError(f"{checkpoint}: no such checkpoint")
    config.load_from, config.resume = checkpoint, False
    return _build_runner(config).test()


def loader_workers() -> int:
    """On a few cores, a worker only takes time from the network's own threads."""
    cores = torch.get_num_threads()
    return min(8, cores - 1) if torch.cuda.is_available() else cores // 6
