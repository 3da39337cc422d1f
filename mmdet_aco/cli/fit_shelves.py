"""`mmdet-aco fit-shelves`."""

from argparse import ArgumentParser
from typing import Any

from . import options
from .printing import print_run

SUMMARY = "learn to find every product on shelves"
API = "mmdet_aco.shelves.fit:fit_shelves"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labelled",
        required=True,
        metavar="JSON_OR_CSV",
        help="labelled shelves: COCO, YOLO, labelme or SKU-110K labels",
    )
    options.add_photos(parser, "the labelled")
    options.add_training(parser, needs_unlabelled=False)
    parser.add_argument(
        "--val", metavar="JSON_OR_CSV", help="labelled photos on which to score the model and tune its threshold"
    )


def run(unlabelled: str | None = None, **arguments: Any) -> None:
    from ..shelves.fit import fit_shelves

    print_run(fit_shelves(unlabelled=unlabelled, **arguments))
