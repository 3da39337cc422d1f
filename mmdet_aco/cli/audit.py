"""`mmdet-aco audit`."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from ..io.errors import InputError, printable
from . import options

SUMMARY = "count the facings and gaps of shelves, and compare them with a planogram"
API = "mmdet_aco.shelves.audit:Auditor"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the folder of a model from fit-shelves")
    parser.add_argument("sources", nargs="+", metavar="PHOTO_OR_DIR", help="photos of shelves, or folders of them")
    options.add_catalogue(parser, "--exemplars")
    parser.add_argument("--encoder", metavar="NAME_OR_DIR", help="SigLIP or DINOv2 weights, which name products")
    parser.add_argument("--cache", metavar="DIR", help="where descriptions of the exemplars are kept, as for identify")
    parser.add_argument("--planogram", metavar="TABLE", help="the plan to compare with: row,position,product,facings")
    parser.add_argument("--write-planogram", metavar="CSV", help="write the plan of one photo of a correct shelf")
    options.add_region(parser, "the bay's")
    parser.add_argument("--json", dest="as_json", action="store_true", help="one JSON line a photo")
    parser.add_argument("--csv", metavar="FILE", help="write a row for each product in each photo")
    parser.add_argument("--draw", metavar="DIR", help="write each photo with its facings and gaps")


def _as_text(audit: Any, has_catalogue: bool) -> str:
    from ..shelves.audit import UNSUITED, in_words

    record = audit.to_json()
    lines = [f"{audit.image}: {len(audit.rows)} rows, {record['facings']} facings, {len(audit.gaps)} gaps"]
    if not audit.suited:
        lines.append(f"  Warning: {UNSUITED}")
    lines += [f"  {row['facings']:4d} {row['share']:6.1%}  {product}" for product, row in record["products"].items()]
    if has_catalogue and record["unknown"]:
        lines.append(f"  {record['unknown']:4d}         not in the catalogue")
    if audit.planogram:
        lines.append(f"  Compliance {audit.planogram.score:.1%}")
        for finding in audit.planogram.findings:
            row = "In no planned row" if finding.row is None else f"Row {finding.row}"
            position = "" if finding.position is None else f", position {finding.position}"
            lines.append(f"    {row}{position}: {in_words(finding)}")
    return "\n".join(map(printable, lines))


def run(
    sources: list[str],
    as_json: bool = False,
    csv: str | None = None,
    draw: str | None = None,
    write_planogram: str | None = None,
    **arguments: Any,
) -> int:
    from ..io.drawing import drawing_path
    from ..io.files import refuse_overwrite
    from ..io.photos import read_photo, write_photo
    from ..io.planogram import check_planogram_path
    from ..shelves.audit import Auditor, write_csv
    from .photos import for_each_photo, listed_photos

    photos, has_catalogue = listed_photos(sources, draw), bool(arguments.get("exemplars"))
    if csv:
        refuse_overwrite(csv)
    if write_planogram:
        check_planogram_path(write_planogram)
        if not (has_catalogue and len(photos) == 1):
            raise InputError(f"{write_planogram}: --write-planogram takes one photo, and --exemplars")
        if csv and Path(csv).resolve() == Path(write_planogram).resolve():
            raise InputError(f"{csv}: --csv and --write-planogram need a file each")
    auditor, audits = Auditor(**arguments), []

    def handle(path: Path, name: str) -> None:
        photo = read_photo(path)
        audit = auditor(photo, name)
        audits.append(audit)
        print(json.dumps(audit.to_json()) if as_json else _as_text(audit, has_catalogue), flush=True)
        if draw:
            write_photo(drawing_path(draw, name), audit.draw(photo))
        if write_planogram:
            audit.write_planogram(write_planogram)

    code = for_each_photo(photos, handle)
    # An empty file would only stand in the way of the next try.
    if csv and audits:
        write_csv(csv, audits)
    return code
