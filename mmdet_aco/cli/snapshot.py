"""`mmdet-aco snapshot`."""

from argparse import ArgumentParser
from typing import Any

from . import options
from .serve import add_storage

SUMMARY = "write what a service has learnt and kept as a model and a catalogue, for fit --start"
API = None  # It needs an extra that --help must do without.


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the model that is served, or the one that it was exported from")
    add_storage(parser)
    options.add_catalogue(parser, "--exemplars")
    options.add_out(parser, "the folder to write")


def run(**arguments: Any) -> None:
    from ..service.snapshot import snapshot

    snapshot(**arguments)
