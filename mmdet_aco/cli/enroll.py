"""`mmdet-aco enroll`."""

from argparse import ArgumentParser
from typing import Any

from . import options

SUMMARY = "add, rename or remove products and their photos without training"
API = "mmdet_aco.gallery.enroll:enroll"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the model's folder, which is left as it is")
    options.add_catalogue(parser, "--exemplars")
    parser.add_argument("--remove", nargs="+", action="extend", metavar="NAME", help="products to drop")
    parser.add_argument(
        "--replace", action="store_true", help="drop the earlier photos and corrections of each product in --exemplars"
    )
    parser.add_argument(
        "--rename",
        nargs=2,
        action="append",
        metavar=("OLD", "NEW"),
        help="give a product another name; may be repeated",
    )
    options.add_product_tables(parser)
    options.add_out(parser, "the new model's folder")


def run(**arguments: Any) -> None:
    from ..gallery.enroll import enroll

    print(f"{arguments['out']}: {len(enroll(**arguments))} products")
