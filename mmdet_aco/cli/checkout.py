"""`mmdet-aco checkout`."""

import json
import signal
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import options

SUMMARY = "print a receipt for each photo, or for each basket of a video or camera"
API = "mmdet_aco.till.checkout:Till"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the model's folder")
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="photos, folders, videos, a camera's index or a URL"
    )
    options.add_prices(parser, "no totals")
    parser.add_argument("--json", dest="as_json", action="store_true", help="one JSON line a receipt")
    parser.add_argument("--draw", metavar="DIR", help="write each photo with its receipt")
    options.add_region(parser, "the counter's")
    parser.add_argument(
        "--camera-size",
        type=int,
        nargs=2,
        metavar=("WIDTH", "HEIGHT"),
        help="the size to ask of a camera's index (default: that of the model's photos, or with --region its own)",
    )
    parser.add_argument("--updates", action="store_true", help="also print a live basket each time that it changes")
    parser.add_argument("--save-flagged", metavar="DIR", help="keep baskets that need review, as a COCO data set")


@contextmanager
def _stop_on_signal(stop: threading.Event) -> Iterator[list[int]]:
    """Let Ctrl-C or SIGTERM set ``stop``, so that no receipt is cut short. A second signal acts at once."""
    received: list[int] = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def handle(number: int, _: object) -> None:
        received.append(number)
        stop.set()
        restore()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        restore()


def run(
    sources: list[str],
    as_json: bool = False,
    draw: str | None = None,
    updates: bool = False,
    camera_size: list[int] | None = None,
    **arguments: Any,
) -> int:
    import numpy as np

    from ..io.drawing import drawing_path
    from ..io.errors import or_raise
    from ..io.files import refuse_overwrite
    from ..io.photos import read_photo, write_photo
    from ..io.video import is_live, is_video
    from ..till.checkout import Till
    from ..till.receipt import draw_receipt
    from .photos import for_each_photo, listed_photos

    moving = [source for source in sources if is_live(source) or is_video(source)]
    photos = listed_photos([source for source in sources if source not in moving], draw)
    if moving and draw:
        refuse_overwrite(draw)
    till = Till(**arguments)

    def show(receipt: Any, picture: np.ndarray | Path, drawn_as: str | None, **extra: Any) -> None:
        print(json.dumps(receipt.to_json() | extra) if as_json else f"{receipt}\n", flush=True)
        if draw and drawn_as:
            pixels = read_photo(picture) if isinstance(picture, Path) else picture
            write_photo(drawing_path(draw, drawn_as), draw_receipt(pixels, receipt))

    receipts = till.each(photos)
    code = for_each_photo(photos, lambda photo, name: show(or_raise(next(receipts)), photo, name))
    for index, source in enumerate(moving, 1):
        stop = threading.Event()
        with _stop_on_signal(stop) as signals:
            for update in till.watch(source, camera_size, stop):
                if update.closed or updates:
                    drawn_as = f"video{index}_basket{update.number:05d}" if update.closed else None
                    extra = {"basket": update.number, "time": round(update.time, 2), "closed": update.closed}
                    show(update.receipt, update.frame, drawn_as, **extra)
                else:
                    print(f"so far: {update.receipt}\n", file=sys.stderr, flush=True)
        if signals:
            return 128 + signals[0]
    return code
