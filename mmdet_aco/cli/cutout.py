"""`mmdet-aco cutout`."""

from argparse import ArgumentParser
from typing import Any

from . import options

SUMMARY = "find each exemplar's mask"
API = "mmdet_aco.synthesis.cutout_folder:cutout"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_catalogue(parser, "exemplars")
    options.add_out(parser, "the folder for cutouts.json and the contact sheet")


def run(**arguments: Any) -> None:
    from ..synthesis.cutout_folder import DOUBTFUL, cutout

    confidence, out = cutout(**arguments).confidence, arguments["out"]
    print(f"{out}/cutouts.json: {len(confidence)} cut-outs")
    print(f"{out}/contact_sheet.jpg: {sum(value < DOUBTFUL for value in confidence)} are doubtful, and come first")
