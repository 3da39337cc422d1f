"""`mmdet-aco audit`."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ..io.errors import printable
from . import options

SUMMARY = "count the rows, facings and gaps of shelves"
API = "mmdet_aco.shelves.audit:Auditor"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the folder of a model from fit-shelves")
    parser.add_argument("sources", nargs="+", metavar="PHOTO_OR_DIR", help="photos of shelves, or folders of them")
    options.add_catalogue(parser, "--exemplars")
    options.add_encoder(parser)
    parser.add_argument("--json", dest="as_json", action="store_true", help="one JSON line a photo")
    parser.add_argument("--csv", metavar="FILE", help="write a row for each product in each photo")
    parser.add_argument("--draw", metavar="DIR", help="write each photo with its facings and gaps")


def _as_text(name: str, record: dict[str, Any], has_catalogue: bool) -> str:
    lines = [f"{name}: {len(record['rows'])} rows, {record['facings']} facings, {len(record['gaps'])} gaps"]
    lines += [f"  {row['facings']:4d} {row['share']:6.1%}  {product}" for product, row in record["products"].items()]
    if has_catalogue and record["unknown"]:
        lines.append(f"  {record['unknown']:4d}         not in the catalogue")
    return "\n".join(map(printable, lines))


def run(
    sources: list[str], as_json: bool = False, csv: str | None = None, draw: str | None = None, **arguments: Any
) -> int:
    from ..io.drawing import drawing_path
    from ..io.files import refuse_overwrite
    from ..io.photos import read_photo, write_photo
    from ..shelves.audit import Auditor, write_csv
    from .photos import for_each_photo, listed_photos

    photos = listed_photos(sources, draw)
    if csv:
        refuse_overwrite(csv)
    auditor, audits = Auditor(**arguments), []

    def handle(path: Path, name: str) -> None:
        photo = read_photo(path)
        audit = auditor(photo, name)
        audits.append(audit)
        record = audit.to_json()
        print(json.dumps(record) if as_json else _as_text(name, record, bool(auditor.gallery)), flush=True)
        if draw:
            write_photo(drawing_path(draw, name), audit.draw(photo))

    code = for_each_photo(photos, handle)
    if csv:
        write_csv(csv, audits)
    return code
