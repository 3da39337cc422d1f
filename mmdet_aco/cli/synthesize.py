"""`mmdet-aco synthesize`."""

from argparse import ArgumentParser
from typing import Any

from . import options

SUMMARY = "compose labelled checkout scenes"
API = "mmdet_aco.synthesis.synthesize:synthesize"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_catalogue(parser, "exemplars")
    options.add_out(parser, "the folder for scenes.json and scenes/")
    parser.add_argument("--count", type=options.COUNT, required=True, help="the number of scenes")
    parser.add_argument("--size", type=options.COUNT, required=True, metavar="PX", help="the side of each square scene")
    parser.add_argument(
        "--backgrounds", metavar="DIR", help="photos of the empty counter (default: recovered from --unlabelled)"
    )
    parser.add_argument("--unlabelled", metavar="DIR", help="checkout photos, whose light and sharpness to imitate")
    parser.add_argument(
        "--scale",
        type=options.bounded(float, 0.001, 16),
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="scene px per exemplar px (default: chosen from the exemplars' sizes)",
    )
    parser.add_argument("--one-scale", action="store_true", help="one scale a scene, keeping relative sizes")
    parser.add_argument(
        "--renderers", nargs="+", choices=["plain", "photometric", "cyclegan"], help="how scenes are made to look real"
    )
    parser.add_argument("--min-pose", type=options.FRACTION, help="drop views under this share of a product's largest")
    parser.add_argument("--workers", type=options.COUNT, help="the number of threads (default: one a core)")
    options.add_seed(parser)


def run(**arguments: Any) -> None:
    from ..synthesis.synthesize import synthesize

    print(synthesize(**arguments))
