"""Training and testing from a config: what `mim train` and `mim test` run."""

import shutil
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from mmdet.evaluation import DumpDetResults
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner
from natsort import natsorted

from ..compat.device import on_default_device
from ..io.errors import InputError
from ..io.files import PathLike, atomic, exclusive
from ..ops.precision import on_gpu
from .checkpoint import PlainCheckpointHook
from .guards import CountingHeadHook, DivergenceHook, NoBoxesHook
from .preflight import check_data, dicts_in
from .progress import ProgressHook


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
    for part in dicts_in(config._cfg_dict):
        if data_root and "data_root" in part:
            part["data_root"] = data_root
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


def _take_over_weights(checkpoint: Path, work_dir: Path) -> None:
    """A run that resumes another's checkpoint needs the first and the best weights that the loop kept there."""
    for file in checkpoint.parent.glob("rounds/[!.]*.safetensors"):
        if not (copy := work_dir / "rounds" / file.name).exists():
            with atomic(copy) as scratch:
                shutil.copyfile(file, scratch)


@on_default_device()
def train(config: Config, resume: bool | str = False, hooks: Sequence[Hook] = ()) -> Runner:
    """Train. ``resume`` continues from the work directory's last checkpoint, or from the one named."""
    resume = resume or config.get("resume", False)
    check_data([config.get(part) for part in ("train_dataloader", "train_cfg", "val_dataloader")])
    if isinstance(resume, str) and not Path(resume).is_file():
        raise InputError(f"{resume}: no such checkpoint")
    last = last_checkpoint(Path(config.work_dir))
    if last and not resume:
        raise InputError(f"{config.work_dir}: holds a run already; pass --resume or choose another --work-dir")
    # mmengine would resume from load_from, which is usually pretrained weights, in preference to the run.
    checkpoint = resume if isinstance(resume, str) else last
    config.resume = bool(checkpoint)
    config.load_from = checkpoint or config.get("load_from")
    if torch.__version__ < "2.4" and not on_gpu():
        config.optim_wrapper.get("optimizer", {}).pop("fused", None)  # It was for GPUs alone.
    runner = _build_runner(config)
    guards = [kind() for kind in (DivergenceHook, CountingHeadHook, NoBoxesHook) if kind not in map(type, runner.hooks)]
    runner.register_custom_hooks([*guards, *hooks])
    if checkpoint:
        # Scenes are seeded when the loop is built, which is before mmengine restores the run's seed.
        seed = torch.load(checkpoint, map_location="cpu", mmap=True)["meta"]["seed"]
        runner.set_randomness(**{**config.get("randomness", {}), "seed": seed})
    with exclusive(Path(config.work_dir)) if is_main_process() else nullcontext():
        if isinstance(resume, str) and is_main_process():
            _take_over_weights(Path(resume), Path(config.work_dir))
        runner.train()
    return runner


def train_quietly(config: Config, title: str = "Training") -> Runner:
    """Train or resume behind a progress bar."""
    config.merge_from_dict({"log_level": "ERROR", "default_hooks.checkpoint": {"interval": 200, "keep_stages": False}})
    # mmengine would lay the config out with yapf for every checkpoint, which takes seconds with a list of photos.
    config = Config(config.to_dict(), filename=config.filename, format_python_code=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mmdet|mmengine|mmcv|torch")
        return train(config, resume=True, hooks=[ProgressHook(title)])


@on_default_device()
def test(config: Config, checkpoint: str, out: str | None = None) -> dict[str, float]:
    """Score a checkpoint. ``out`` is a pickle file for the predictions, which mmdet's analysis tools read."""
    check_data([config.get("test_dataloader")])
    if out and not out.endswith((".pkl", ".pickle")):
        raise InputError(f"{out}: --out must end in .pkl or .pickle")
    if "://" not in checkpoint and not Path(checkpoint).is_file():
        raise InputError(f"{checkpoint}: no such checkpoint")
    config.load_from, config.resume = checkpoint, False
    runner = _build_runner(config)
    if out:
        runner.test_evaluator.metrics.append(DumpDetResults(out))
    return runner.test()


def loader_workers() -> int:
    """On a few cores, a worker only takes time from the network's own threads."""
    cores = torch.get_num_threads()
    return min(8, cores - 1) if on_gpu() else cores // 6
