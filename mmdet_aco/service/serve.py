"""`serve`: the till behind HTTP."""

import logging
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI

from ..io.errors import InputError, listing
from ..io.files import PathLike, exclusive
from ..synthesis.cutout import SEGMENTER
from ..till.checkout import CAMERA_SIZE
from .cameras import Camera
from .data_folder import DATA, data_folder, open_shop
from .lanes import LANE_NAME
from .model import ShopModel
from .shop import Shop
from .tokens import Tokens
from .web.app import create_app

log = logging.getLogger(__name__)

# Past this many connections, uvicorn answers 503 itself.
_CONNECTIONS = 512
_SHUTDOWN_SECONDS = 10


def _cameras(
    sources: Mapping[str, str], regions: Mapping[str, Sequence[int]], size: Sequence[int] | None
) -> list[Camera]:
    if odd := [lane for lane in sources if not re.fullmatch(LANE_NAME, lane)]:
        raise InputError(f"the lane {odd[0]!r} needs a name of at most 32 letters, digits, points and hyphens")
    if stray := regions.keys() - sources.keys():
        raise InputError(f"--region names lane {listing(sorted(stray))}, which has no --camera")
    # A region is in the pixels of the camera's own size, so that size stays.
    return [
        Camera(lane, source, None if lane in regions else size or CAMERA_SIZE, regions.get(lane))
        for lane, source in sources.items()
    ]


@contextmanager
def open_service(
    model: PathLike,
    prices: PathLike | None = None,
    data: PathLike = DATA,
    database: str | None = None,
    shop: str | None = None,
    cameras: Mapping[str, str] | None = None,
    regions: Mapping[str, Sequence[int]] | None = None,
    keep_photos: float | None = None,
    segmenter: str | None = SEGMENTER,
    **price_options: Any,
) -> Iterator[FastAPI]:
    """The service as an ASGI application, with its cameras and chores running.

    Args:
        data: The folder of the shop's tokens, and of its SQLite database unless ``database`` gives a URL.
        shop: Its name in the database.
        cameras, regions: By lane, a camera's source, and the counter's ``x1, y1, x2, y2`` in its frames.
        keep_photos: The days for which to keep the whole photo of each sale.
        segmenter: What cuts added products out. An ONNX model and one without pretrained networks use none.
        price_options: ``column``, ``decimal`` and ``encoding``, as for ``PriceList``.
    """
    served = ShopModel(model)
    card, folder = served.folder.card, data_folder(data, model)
    watched = _cameras(cameras or {}, regions or {}, card.photo_size)
    if card.runtime == "onnx" or card.encoder is None:
        segmenter = None
    with exclusive(folder):
        served.reader.warm_up()
        tokens = Tokens.of(folder)
        name, opened = open_shop(folder, database, shop)
        with closing(opened):
            running = Shop(name, served, opened, watched, prices, keep_photos, segmenter, **price_options)
            with running.running():
                yield create_app(running, tokens)


def http_server(app: FastAPI) -> uvicorn.Server:
    """It logs only warnings, so no request's text reaches a log."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        limit_concurrency=_CONNECTIONS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port} ({error.strerror}); change --host or --port") from None
    # A reply's head and body are sent apart, and the body would wait 40 ms. Connections inherit the option.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(model: PathLike, host: str = "127.0.0.1", port: int = 8000, **options: Any) -> None:
    """Serve until Ctrl-C or SIGTERM. ``options`` are those of ``open_service``."""
    with listen(host, port) as listener, open_service(model, **options) as app:
        log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        http_server(app).run([listener])
