"""`mmdet-aco detect`."""

from argparse import ArgumentParser
from typing import Any

from . import options
from .errors import complain

SUMMARY = "write scored boxes in COCO's result format"
API = "mmdet_aco.till.detect:detect"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the model's folder")
    parser.add_argument(
        "source",
        metavar="GT_JSON_OR_DIR",
        help="an annotation file, whose ids the results then use, or a folder of photos",
    )
    options.add_out(parser, "the results file")
    options.add_photos(parser, "the annotation file's")
    parser.add_argument("--draw", metavar="DIR", help="write each photo with its boxes")


def run(**arguments: Any) -> int:
    from ..till.detect import detect

    return complain(detect(**arguments))
