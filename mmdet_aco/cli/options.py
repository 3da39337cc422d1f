"""The options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any


def bounded(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    """An argparse type for a finite number from ``low`` to ``high``."""

    def number(text: str) -> float:
        value = kind(text)
        if not (low <= value <= high and math.isfinite(value)):
            upper_limit = f" and at most {high}" if high < math.inf else ""
            raise ArgumentTypeError(f"must be at least {low}{upper_limit}")
        return value

    return number


COUNT = bounded(int, 1)
FRACTION = bounded(float, 0, 1)
POSITIVE = bounded(float, 0.001)


def add_out(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--out", required=True, help=what)


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=bounded(int, 0, 2**31), help="the seed of every random choice")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="where torch's networks run: cpu, cuda, cuda:N or mps (default: cuda if there is one, or cpu)"
    )


def add_photos(parser: ArgumentParser, whose: str) -> None:
    parser.add_argument(
        "--photos",
        metavar="DIR",
        help=f"the folder of {whose} photos (default: where the format or the labelling tool puts them)",
    )


def add_catalogue(parser: ArgumentParser, flag: str, **extra: Any) -> None:
    """The catalogue photos, and how the products in them are cut out."""
    parser.add_argument(
        flag,
        metavar="X",
        help="catalogue photos: COCO, YOLO or labelme labels, or a folder with one subfolder of photos per product",
        **extra,
    )
    add_photos(parser, "a labelled catalogue's")
    add_segmenter(parser)


def add_segmenter(parser: ArgumentParser) -> None:
    masks = parser.add_mutually_exclusive_group()
    masks.add_argument("--segmenter", metavar="NAME_OR_DIR", help="SAM 2.1 weights, which cut products out")
    masks.add_argument(
        "--coarse", dest="segmenter", action="store_const", const=None, help="cut out by edges alone, without SAM"
    )


def add_prices(parser: ArgumentParser, without: str) -> None:
    parser.add_argument("--prices", metavar="CSV", help=f"a price list (default: {without})")
    parser.add_argument(
        "--price-column", metavar="HEADING_OR_NUMBER", help="the prices' column (default: found by its heading)"
    )
    parser.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the prices' decimal mark: . or , (default: the one that the prices prove)",
    )
    parser.add_argument("--encoding", help="the price list's encoding")


def add_encoder(parser: ArgumentParser) -> None:
    parser.add_argument("--encoder", metavar="NAME_OR_DIR", help="SigLIP or DINOv2 weights, which name products")


def add_region(parser: ArgumentParser, whose: str) -> None:
    parser.add_argument(
        "--region",
        type=int,
        nargs=4,
        metavar=("X1", "Y1", "X2", "Y2"),
        help=f"{whose} place in the photo, in pixels (default: the whole photo)",
    )


def add_product_tables(parser: ArgumentParser) -> None:
    parser.add_argument("--products", metavar="TABLE", help="names with their SKUs, barcodes or sizes")
    parser.add_argument("--sizes", metavar="CSV", help="each product's longest side in millimetres")


def add_training(parser: ArgumentParser, minutes_help: str = "the time allowed", needs_unlabelled: bool = True) -> None:
    parser.add_argument(
        "--unlabelled",
        required=needs_unlabelled,
        metavar="DIR_OR_VIDEO",
        help="a folder of photos or videos, or one video",
    )
    add_out(parser, "the run's folder; the model is written to its model/")
    parser.add_argument("--minutes", type=POSITIVE, help=minutes_help)
    parser.add_argument("--backbone", metavar="NAME_OR_DIR", help="ResNet-18 weights, from which the detector starts")
    add_seed(parser)
