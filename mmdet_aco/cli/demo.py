"""`mmdet-aco demo`."""

from argparse import ArgumentParser
from typing import Any

from . import options
from .printing import print_run

SUMMARY = "generate a toy shop, and run the whole pipeline on it offline"
API = "mmdet_aco.till.demo:demo"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", default="runs/demo", help="the folder for all that it writes (default: %(default)s)")
    parser.add_argument("--minutes", type=options.POSITIVE, help="the time allowed")
    options.add_seed(parser)


def run(**arguments: Any) -> None:
    from ..till.demo import demo

    result, receipts = demo(**arguments)
    print(*receipts, "", sep="\n\n", end="")
    print_run(result)
    before, *_, after = (stage["cAcc"] for stage in result.stages.values())
    print(f"Drawn receipts: {arguments['out']}/receipts")
    print(f"cAcc before the rounds: {before:.1%}\ncAcc after the rounds:  {after:.1%}")
