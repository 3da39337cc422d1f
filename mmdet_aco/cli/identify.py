"""`mmdet-aco identify`."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ..io.errors import printable
from . import options

SUMMARY = "name the one item that each photo shows, from catalogue photos and with no training"
API = "mmdet_aco.gallery.identify:Identifier"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="PHOTO_OR_DIR", help="photos of single items, or folders of them")
    options.add_catalogue(parser, "--exemplars", required=True)
    parser.add_argument("--encoder", metavar="NAME_OR_DIR", help="SigLIP or DINOv2 weights, which name products")
    parser.add_argument(
        "--cache", metavar="DIR", help="where the catalogue's descriptions are kept (default: your cache folder)"
    )
    parser.add_argument("--json", dest="as_json", action="store_true", help="one JSON line a photo")


def run(sources: list[str], as_json: bool = False, **arguments: Any) -> int:
    from ..gallery.identify import Identifier
    from .photos import for_each_photo, listed_photos

    photos = listed_photos(sources, None)
    identifier = Identifier(**arguments)

    def handle(path: Path, name: str) -> None:
        found = identifier(path, name)
        doubt = f"  CHECK: or {', '.join([*found.alternatives[:2], 'none of these'])}" if found.needs_review else ""
        print(json.dumps(found.to_json()) if as_json else printable(f"{name}: {found.name}{doubt}"), flush=True)

    return for_each_photo(photos, handle)
