"""`mmdet-aco enroll`."""

from argparse import ArgumentParser
from typing import Any

from . import options

SUMMARY = "add, replace or remove products without training"
API = "mmdet_aco.gallery.enroll:enroll"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the model's folder, which is left as it is")
    options.add_catalogue(parser, "--exemplars")
    parser.add_argument("--remove", nargs="+", metavar="NAME", help="products to drop")
    options.add_sizes(parser)
    options.add_out(parser, "the new model's folder")


def run(**arguments: Any) -> None:
    from ..gallery.enroll import enroll

    print(f"{arguments['out']}: {len(enroll(**arguments))} products")
