"""The scripts that `mim train` and `mim test` start. mim also runs their help, so it imports nothing heavy."""

import argparse
import os
import warnings
from typing import Any

from .errors import run_plainly
from .process import configure_process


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
    parser.add_argument("--local_rank", "--local-rank", default="0", help=argparse.SUPPRESS)
    return parser


def _config(parser: argparse.ArgumentParser, args: argparse.Namespace) -> Any:
    if bare := [option for option in args.cfg_options if "=" not in option]:
        parser.error(f"--cfg-options takes KEY=VALUE, not {bare[0]}")
    configure_process()
    warnings.filterwarnings("ignore", "DeprecationWarning|pkg_resources")  # mmdet warns of its own calls.
    import torch
    from mmengine.config import DictAction

    from ..engine.training import load_config

    os.environ.setdefault("LOCAL_RANK", args.local_rank)
    args.options = None
    DictAction([], "options")(parser, args, args.cfg_options)
    config = load_config(args.config, args.data_root, args.work_dir, args.options)
    config.launcher = args.launcher
    if args.launcher == "pytorch" and not torch.cuda.is_available():
        # mmengine would select a GPU, for the process group and again for DDP.
        torch.distributed.init_process_group("gloo")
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
    args = parser.parse_args()

    def job() -> None:
        config = _config(parser, args)
        from ..engine.training import train

        train(config, args.resume)

    return run_plainly(job)


def test_main() -> int:
    parser = _parser("Score a checkpoint")
    parser.add_argument("checkpoint", help="the weights to score")
    args = parser.parse_args()

    def job() -> None:
        config = _config(parser, args)
        from ..engine.training import test

        test(config, args.checkpoint)

    return run_plainly(job)
