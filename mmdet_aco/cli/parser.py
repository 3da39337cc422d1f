"""The commands' arguments. One that is not given is not passed on, so defaults live in the Python API alone."""

import argparse
import math
from collections.abc import Callable
from typing import Any

from .. import __version__

_X = "a COCO file, or a folder with one subfolder of photos per product"


def _number(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (low <= (value := kind(text)) <= high and math.isfinite(value)):
            raise argparse.ArgumentTypeError(f"must be at least {low}" + f" and at most {high}" * (high < math.inf))
        return value

    return number


_COUNT, _FRACTION, _POSITIVE = _number(int, 1), _number(float, 0, 1), _number(float, 0.001)


def _out(command: argparse.ArgumentParser, what: str) -> None:
    command.add_argument("--out", required=True, help=what)


def _catalogue(command: argparse.ArgumentParser, flag: str, **extra: Any) -> None:
    command.add_argument(flag, metavar="X", help=_X, **extra)
    command.add_argument("--photos", metavar="DIR", help="the folder of a COCO file's photos, if not the usual one")
    masks = command.add_mutually_exclusive_group()
    masks.add_argument("--segmenter", metavar="NAME_OR_DIR", help="SAM 2.1 weights")
    masks.add_argument("--coarse", dest="segmenter", action="store_const", const=None, help="cut out by edges alone")


def _seed(command: argparse.ArgumentParser) -> None:
    command.add_argument("--seed", type=_number(int, 0, 2**31))


def _training(command: argparse.ArgumentParser) -> None:
    command.add_argument("--unlabelled", required=True, metavar="DIR_OR_VIDEO")
    _out(command, "the run's folder; the model is written to its model/")
    command.add_argument("--minutes", type=_POSITIVE, help="the time allowed")
    command.add_argument("--backbone", metavar="NAME_OR_DIR", help="ResNet-18 weights")
    _seed(command)


def _learning_commands(add: Callable[[str, str], argparse.ArgumentParser]) -> None:
    command = add("demo", "generate a toy shop, and run the whole pipeline on it offline")
    command.add_argument("--out", default="runs/demo")
    command.add_argument("--minutes", type=_POSITIVE, help="the time allowed")
    _seed(command)

    command = add("fit", "learn a till from catalogue photos and unlabelled checkout photos")
    _catalogue(command, "--exemplars", required=True)
    _training(command)
    command.add_argument("--backgrounds", metavar="DIR", help="photos of the empty counter")
    command.add_argument("--labelled", metavar="JSON", help="corrected baskets, trusted over the model's own labels")
    command.add_argument("--start", metavar="MODEL", help="a model to continue, in a fraction of the time")
    command.add_argument("--val", metavar="JSON", help="labelled checkout photos, for the report alone")
    command.add_argument("--sizes", metavar="CSV", help="each product's longest side in millimetres")
    command.add_argument("--encoder", metavar="NAME_OR_DIR", help="DINOv2 weights")

    command = add("fit-shelves", "learn to find every product on shelves")
    command.add_argument("--labelled", required=True, metavar="JSON_OR_CSV")
    command.add_argument("--photos", metavar="DIR", help="the folder of the labelled photos, if not the usual one")
    _training(command)
    command.add_argument("--val", metavar="JSON_OR_CSV", help="photos to tune on, in place of cross-validation")

    command = add("enroll", "add, replace or remove products without training")
    command.add_argument("model")
    _catalogue(command, "--exemplars")
    command.add_argument("--remove", nargs="+", metavar="NAME")
    command.add_argument("--sizes", metavar="CSV", help="each product's longest side in millimetres")
    _out(command, "the new model's folder")


def _data_commands(add: Callable[[str, str], argparse.ArgumentParser]) -> None:
    command = add("cutout", "find each exemplar's mask")
    _catalogue(command, "exemplars")
    _out(command, "the folder for cutouts.json and the contact sheet")

    command = add("synthesize", "compose labelled checkout scenes")
    _catalogue(command, "exemplars")
    _out(command, "the folder for scenes.json and scenes/")
    command.add_argument("--count", type=_COUNT, required=True)
    command.add_argument("--size", type=_COUNT, required=True, metavar="PX")
    command.add_argument("--backgrounds", metavar="DIR", help="photos of the empty counter")
    command.add_argument(
        "--unlabelled", metavar="DIR", help="checkout photos, to imitate and to recover the counter from"
    )
    command.add_argument(
        "--scale",
        type=_number(float, 0.001, 16),
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="scene px per exemplar px",
    )
    command.add_argument("--one-scale", action="store_true", help="one scale a scene, keeping relative sizes")
    command.add_argument("--renderers", nargs="+", choices=["plain", "photometric", "cyclegan"])
    command.add_argument("--min-pose", type=_FRACTION, help="drop views under this share of a product's largest")
    command.add_argument("--workers", type=_COUNT)
    _seed(command)

    command = add("render", "train CycleGAN from scenes to real photos, and apply it")
    command.add_argument("scenes", help="a COCO file, as synthesize writes")
    command.add_argument("--unlabelled", required=True, metavar="DIR")
    _out(command, "the folder for the rendered scenes")
    command.add_argument("--iters", type=_COUNT)
    _seed(command)

    command = add("frames", "pick sharp, distinct frames from video")
    command.add_argument("videos", nargs="+")
    _out(command, "the folder for the frames")
    command.add_argument("--every", type=_POSITIVE, metavar="SECONDS", help="keep at most one frame in this time")
    command.add_argument("--teacher", metavar="MODEL", help="keep only frames in which this model sees enough products")
    command.add_argument("--min-items", type=_COUNT)


def _using_commands(add: Callable[[str, str], argparse.ArgumentParser]) -> None:
    command = add("checkout", "print a receipt for each photo, or for each basket of a video or camera")
    command.add_argument("model")
    command.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="photos, folders, videos, a camera's index or a URL"
    )
    command.add_argument("--prices", metavar="CSV")
    command.add_argument("--price-column", metavar="HEADING_OR_NUMBER")
    command.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the prices' decimal mark: . or ,")
    command.add_argument("--encoding", help="the price list's, if it is not UTF-8")
    command.add_argument("--json", dest="as_json", action="store_true", help="one JSON line a receipt")
    command.add_argument("--draw", metavar="DIR", help="write each photo with its receipt")

    command.add_argument("--region", type=int, nargs=4, metavar=("X1", "Y1", "X2", "Y2"), help="the counter's place")
    command.add_argument("--updates", action="store_true", help="also print a live basket each time that it changes")
    command.add_argument("--save-flagged", metavar="DIR", help="keep baskets that need review, as a COCO data set")

    command = add("audit", "count the rows, facings and gaps of shelves")
    command.add_argument("model")
    command.add_argument("sources", nargs="+", metavar="PHOTO_OR_DIR")
    _catalogue(command, "--exemplars")
    command.add_argument("--encoder", metavar="NAME_OR_DIR", help="DINOv2 weights")
    command.add_argument("--json", dest="as_json", action="store_true", help="one JSON line a photo")
    command.add_argument("--csv", metavar="FILE", help="write a row for each product in each photo")
    command.add_argument("--draw", metavar="DIR", help="write each photo with its facings and gaps")

    command = add("detect", "write scored boxes in COCO's result format")
    command.add_argument("model")
    command.add_argument("source", metavar="GT_JSON_OR_DIR")
    _out(command, "the results file")
    command.add_argument("--photos", metavar="DIR", help="the folder of the file's photos, if not the usual one")
    command.add_argument("--draw", metavar="DIR", help="write each photo with its boxes")

    command = add("evaluate", "score a results file")
    command.add_argument("results")
    command.add_argument("truth", metavar="GT")
    command.add_argument("--threshold", type=_FRACTION, default=0.5, help="for the strict protocol (default: 0.5)")
    command.add_argument(
        "--protocol", choices=["strict", "rpctool"], help="default: strict, and both in a table for RPC"
    )
    command.add_argument("--map", dest="with_map", action="store_true", help="add average precision")
    command.add_argument("--max-dets", type=_COUNT, metavar="N", help="detections scored a photo (default: 300)")
    command.add_argument("--json", dest="as_json", action="store_true")

    command = add("export", "turn a mim checkpoint into a model, or a model into ONNX or plain mmdet")
    command.add_argument("source", metavar="CHECKPOINT_OR_MODEL")
    _out(command, "the new folder")
    command.add_argument(
        "--format",
        dest="to",
        choices=["model", "onnx", "mmdet"],
        help="default: model from a checkpoint, onnx from a model",
    )

    add("doctor", "check the environment")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("mmdet-aco", description="Checkout and shelf vision from unlabelled photos")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, job: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=job, description=job, argument_default=argparse.SUPPRESS)

    for group in (_learning_commands, _using_commands, _data_commands):
        group(add)
    return parser
