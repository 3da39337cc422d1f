"""`mmdet-aco frames`."""

from argparse import ArgumentParser
from typing import Any

from . import options

SUMMARY = "pick sharp, distinct frames from video"
API = "mmdet_aco.inference.frames:frames"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("videos", nargs="+", help="video files")
    options.add_out(parser, "the folder for the frames")
    parser.add_argument("--every", type=options.POSITIVE, metavar="SECONDS", help="keep at most one frame in this time")
    parser.add_argument("--teacher", metavar="MODEL", help="keep only frames in which this model sees enough products")
    parser.add_argument("--min-items", type=options.COUNT, help="how many products are enough for --teacher")


def run(**arguments: Any) -> None:
    from ..inference.frames import frames

    print(f"{arguments['out']}: {frames(**arguments)} frames")
