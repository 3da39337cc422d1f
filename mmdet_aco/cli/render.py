"""`mmdet-aco render`."""

from argparse import ArgumentParser
from typing import Any

from . import options

SUMMARY = "train CycleGAN from scenes to real photos, and apply it"
API = "mmdet_aco.synthesis.synthesize:render"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scenes", help="a COCO file, as synthesize writes")
    parser.add_argument("--unlabelled", required=True, metavar="DIR", help="the checkout photos to imitate")
    options.add_out(parser, "the folder for the rendered scenes")
    parser.add_argument("--iters", type=options.COUNT, help="CycleGAN's training steps")
    options.add_seed(parser)


def run(**arguments: Any) -> None:
    from ..synthesis.synthesize import render

    print(render(**arguments))
