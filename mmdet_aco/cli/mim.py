"""The scripts that `mim train` and `mim test` start. mim also runs their help, so it imports nothing heavy."""

import argparse
import os
import warnings
from datetime import timedelta
from typing import Any

from .errors import run_plainly
from .options import add_device
from .process import choose_device, configure_process


def _parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("config", help="an mmdet config file")
    parser.add_argument("--data-root", help="the data set's folder, in place of every data_root in the config")
    parser.add_argument("--work-dir", help="where logs and checkpoints go (default: work_dirs/CONFIG)")
    parser.add_argument(
        "--cfg-options", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="changes to the config"
    )
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="none",
        help="what started the ranks of a distributed run (default: %(default)s)",
    )
    add_device(parser)
    parser.add_argument("--local_rank", "--local-rank", default="0", help=argparse.SUPPRESS)
    return parser


def _config(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Any:
    if bare := [option for option in args.cfg_options if "=" not in option]:
        parser.error(f"--cfg-options takes KEY=VALUE, not {bare[0]}")
    configure_process()
    choose_device(args.device)
    warnings.filterwarnings("ignore", "DeprecationWarning|pkg_resources")  # mmdet warns of its own calls.
    import torch
    from mmengine.config import DictAction

    from ..engine.training import load_config
    from ..ops.precision import on_gpu

    os.environ.setdefault("LOCAL_RANK", args.local_rank)
    args.options = None
    DictAction([], "options")(parser, args, args.cfg_options)
    config = load_config(args.config, args.data_root, args.work_dir, args.options)
    config.launcher = args.launcher
    if args.launcher == "pytorch" and not on_gpu():
        # mmengine would select a GPU, for the process group and again for DDP.
        seconds = config.get("env_cfg", {}).get("dist_cfg", {}).get("timeout", 1800)
        torch.distributed.init_process_group("gloo", timeout=timedelta(seconds=seconds))
        config.model_wrapper_cfg = {"device_ids": None, "broadcast_buffers": False}
    return config


def train_main() -> int:
    parser = _parser("Train a detector")
    parser.add_argument(
        "--resume",
        nargs="?",
        const=True,
        default=False,
        help="continue from the last checkpoint, or from this one",
    )
    parser.add_argument("--amp", action="store_true", help="mixed precision: float16 on a GPU, and else bfloat16")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate with the whole batch's size")
    args = parser.parse_args()

    def job() -> None:
        config = _config(parser, args)
        from ..engine import flags
        from ..engine.training import train

        if args.amp:
            flags.use_amp(config)
        if args.auto_scale_lr:
            flags.scale_lr(config)
        train(config, args.resume == "auto" or args.resume)

    return run_plainly(job)


def test_main() -> int:
    parser = _parser("Score a checkpoint")
    parser.add_argument("checkpoint", help="the weights to score")
    parser.add_argument("--out", metavar="PKL", help="a file for the predictions, as mmdet's analysis tools read them")
    parser.add_argument("--show-dir", metavar="DIR", help="where to draw the results, under WORK_DIR/TIMESTAMP")
    parser.add_argument("--show", action="store_true", help="show the results in a window")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds for which each is shown (default: 2)")
    parser.add_argument("--tta", action="store_true", help="test-time augmentation: by default, a mirror image too")
    args = parser.parse_args()

    def job() -> None:
        config = _config(parser, args)
        from ..engine import flags
        from ..engine.training import test

        if args.show or args.show_dir:
            flags.show_results(config, args.show_dir, args.show, args.wait_time)
        if args.tta:
            flags.use_tta(config)
        test(config, args.checkpoint, args.out)

    return run_plainly(job)
