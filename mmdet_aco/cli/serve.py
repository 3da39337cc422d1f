"""`mmdet-aco serve`."""

import signal
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from typing import Any

from ..io.errors import InputError
from . import options

SUMMARY = "run the till as a service, with an HTTP API and pages, which learns from every sale"
API = None  # It needs an extra that --help must do without.


def _camera(text: str) -> tuple[str, str]:
    lane, _, source = text.partition("=")
    # The text is not quoted, since a camera's URL may hold a password.
    if not (lane and source) or "://" in lane:
        raise ArgumentTypeError("must be LANE=SOURCE, such as 1=0 or left=rtsp://camera/stream")
    return lane, source


def _region(text: str) -> tuple[str, list[int]]:
    lane, _, corners = text.partition("=")
    if len(numbers := corners.split(",")) != 4 or not all(map(str.isdecimal, numbers)):
        raise ArgumentTypeError("must be LANE=X1,Y1,X2,Y2")
    return lane, list(map(int, numbers))


def add_storage(parser: ArgumentParser) -> None:
    parser.add_argument("--data", metavar="DIR", help="the shop's tokens and SQLite database (default: till-data)")
    parser.add_argument("--database", metavar="URL", help="a PostgreSQL database that several shops share")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", help="the model's folder, which is left as it is")
    options.add_prices(parser, "those set on the Products page")
    add_storage(parser)
    parser.add_argument("--shop", metavar="NAME", help="its name in the database, which --data remembers")
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=options.bounded(int, 0, 65535), help="0 takes a free one (default: 8000)")
    parser.add_argument(
        "--camera",
        dest="cameras",
        type=_camera,
        action="append",
        metavar="LANE=SOURCE",
        help="a lane's camera: an index or a URL, or to try it, a video or a folder of photos; may be repeated",
    )
    parser.add_argument(
        "--region",
        dest="regions",
        type=_region,
        action="append",
        metavar="LANE=X1,Y1,X2,Y2",
        help="the counter's place in that camera's frames (default: the whole frame)",
    )
    parser.add_argument(
        "--keep-photos",
        type=options.bounded(float, 0.001, 3660),
        metavar="DAYS",
        help="keep each sale's whole photo this long (default: keep crops of items alone)",
    )
    options.add_segmenter(parser)


def _by_lane(option: str, pairs: list[tuple[str, Any]] | None) -> dict[str, Any]:
    by_lane = dict(pairs or ())
    if len(by_lane) < len(pairs or ()):
        raise InputError(f"{option} names a lane twice")
    return by_lane


def run(cameras: list[tuple[str, str]] | None = None, regions: list | None = None, **arguments: Any) -> None:
    from ..service.serve import serve

    if "price_column" in arguments:
        arguments["column"] = arguments.pop("price_column")
    # Stopping is how a service ends. uvicorn finishes the requests in hand, and then raises the signal again.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serve(cameras=_by_lane("--camera", cameras), regions=_by_lane("--region", regions), **arguments)
    finally:
        signal.signal(signal.SIGTERM, handler)
