"""`mmdet-aco fit`."""

from argparse import ArgumentParser
from typing import Any

from . import options
from .printing import print_run

SUMMARY = "learn a till from unlabelled checkout photos, with catalogue photos or a sales log"
API = "mmdet_aco.till.fit.run:fit"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_catalogue(parser, "--exemplars")
    parser.add_argument("--sales", metavar="FILE", help="the till's log of those baskets, as CSV or .xlsx")
    parser.add_argument(
        "--max-error",
        type=options.bounded(float, 0.0001, 0.5),
        metavar="SHARE",
        help="with --sales, the share of passed baskets that may be wrong",
    )
    options.add_training(parser, "a limit on the time (default: none)")
    parser.add_argument(
        "--steps",
        type=options.COUNT,
        help="training steps (default: more for fuller baskets and many products, and fewer with --start)",
    )
    parser.add_argument(
        "--item-size",
        type=options.bounded(float, 0.01, 1),
        metavar="SHARE",
        help="a first guess at an item's side over the photo's long side (default: measured)",
    )
    parser.add_argument(
        "--backgrounds", metavar="DIR", help="photos of the empty counter (default: recovered from the others)"
    )
    parser.add_argument("--labelled", metavar="JSON", help="corrected baskets, trusted over the model's own labels")
    parser.add_argument("--start", metavar="MODEL", help="a model to continue, in a fraction of the time")
    parser.add_argument("--val", metavar="JSON", help="labelled checkout photos, for the report alone")
    options.add_product_tables(parser)
    options.add_encoder(parser)


def run(**arguments: Any) -> None:
    from ..till.fit.run import fit

    print_run(fit(**arguments))
