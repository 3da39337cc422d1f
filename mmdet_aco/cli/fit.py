"""`mmdet-aco fit`."""

from argparse import ArgumentParser
from typing import Any

from . import options
from .printing import print_run

SUMMARY = "learn a till from catalogue photos and unlabelled checkout photos"
API = "mmdet_aco.till.fit.run:fit"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_catalogue(parser, "--exemplars", required=True)
    options.add_training(parser, "the time allowed (default: more for more catalogue photos, and less with --start)")
    parser.add_argument(
        "--backgrounds", metavar="DIR", help="photos of the empty counter (default: recovered from the others)"
    )
    parser.add_argument("--labelled", metavar="JSON", help="corrected baskets, trusted over the model's own labels")
    parser.add_argument("--start", metavar="MODEL", help="a model to continue, in a fraction of the time")
    parser.add_argument("--val", metavar="JSON", help="labelled checkout photos, for the report alone")
    options.add_sizes(parser)
    options.add_encoder(parser)


def run(**arguments: Any) -> None:
    from ..till.fit.run import fit

    print_run(fit(**arguments))
