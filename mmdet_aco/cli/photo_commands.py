"""The commands that print something for each photo or basket: `checkout` and `audit`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..io.drawing import drawing_path
from ..io.errors import InputError, or_raise, printable
from ..io.files import refuse_overwrite
from ..io.photos import named_photos, read_photo, write_photo
from ..io.video import is_live, is_video
from ..till.receipt import draw_receipt
from .errors import complain


def _listed(sources: list[str], draw: str | None) -> list[tuple[Path, str]]:
    photos = named_photos(sources)
    for _, name in photos if draw else ():
        refuse_overwrite(drawing_path(str(draw), name))
    return photos


def _each(photos: list[tuple[Path, str]], handle: Callable[[Path, str], None]) -> int:
    """One bad photo is named, and does not stop the others."""
    code = 0
    for path, name in photos:
        try:
            handle(path, name)
        except InputError as error:
            code = complain([str(error)])
    return code


def checkout(
    sources: list[str], as_json: bool = False, draw: str | None = None, updates: bool = False, **arguments: Any
) -> int:
    from ..till.checkout import Till

    moving = [source for source in sources if is_live(source) or is_video(source)]
    photos = _listed([source for source in sources if source not in moving], draw)
    if moving and draw:
        refuse_overwrite(draw)
    till = Till(**arguments)

    def show(receipt: Any, picture: np.ndarray | Path, drawn_as: str | None, **extra: Any) -> None:
        print(json.dumps(receipt.to_json() | extra) if as_json else f"{receipt}\n", flush=True)
        if draw and drawn_as:
            pixels = read_photo(picture) if isinstance(picture, Path) else picture
            write_photo(drawing_path(draw, drawn_as), draw_receipt(pixels, receipt))

    receipts = till.each(photos)
    code = _each(photos, lambda photo, name: show(or_raise(next(receipts)), photo, name))
    for index, source in enumerate(moving, 1):
        for update in till.watch(source):
            if update.closed or updates:
                drawn_as = f"video{index}_basket{update.number:05d}" if update.closed else None
                extra = {"basket": update.number, "time": round(update.time, 2), "closed": update.closed}
                show(update.receipt, update.frame, drawn_as, **extra)
            else:
                print(f"so far: {update.receipt}\n", file=sys.stderr, flush=True)
    return code


def audit(
    sources: list[str], as_json: bool = False, csv: str | None = None, draw: str | None = None, **arguments: Any
) -> int:
    from ..shelves.audit import Auditor, write_csv

    photos = _listed(sources, draw)
    if csv:
        refuse_overwrite(csv)
    auditor, audits = Auditor(**arguments), []

    def handle(path: Path, name: str) -> None:
        audits.append(auditor(photo := read_photo(path), name))
        record = audits[-1].to_json()
        lines = [f"{name}: {len(record['rows'])} rows, {record['facings']} facings, {len(record['gaps'])} gaps"]
        lines += [
            f"  {row['facings']:4d} {row['share']:6.1%}  {product}" for product, row in record["products"].items()
        ]
        lines += [f"  {record['unknown']:4d}         not in the catalogue"] * bool(
            auditor.gallery and record["unknown"]
        )
        print(json.dumps(record) if as_json else "\n".join(map(printable, lines)), flush=True)
        if draw:
            write_photo(drawing_path(draw, name), audits[-1].draw(photo))

    code = _each(photos, handle)
    if csv:
        write_csv(csv, audits)
    return code
