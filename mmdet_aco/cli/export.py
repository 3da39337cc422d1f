"""`mmdet-aco export`."""

from argparse import ArgumentParser
from typing import Any

from . import options

SUMMARY = "turn a mim checkpoint into a model, or a model into ONNX or plain mmdet"
API = None


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="CHECKPOINT_OR_MODEL", help="a checkpoint of mim train, or a model's folder")
    options.add_out(parser, "the new folder")
    parser.add_argument(
        "--format",
        dest="to",
        choices=["model", "onnx", "mmdet"],
        help="what to write (default: model from a checkpoint, onnx from a model)",
    )


def run(**arguments: Any) -> None:
    from ..inference.export import export

    print(export(**arguments))
