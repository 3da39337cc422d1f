"""The ASGI application."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy import exc
from starlette.requests import ClientDisconnect

from ... import __version__
from ...io.errors import InputError, printable
from ..errors import Conflict, NotFound, TooLarge, Unavailable
from ..metrics import Metrics
from ..shop import Shop
from ..tokens import Tokens
from . import baskets, health, pages, products
from .guard import Guard

_STATUS: dict[type, int] = {NotFound: 404, Conflict: 409, TooLarge: 413, Unavailable: 503}


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": printable(detail)}, status, {"retry-after": "1"} if status == 503 else None)


async def _refused(_: Request, error: Exception) -> Response:
    return _problem(_STATUS.get(type(error), 422), str(error))


async def _malformed(_: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"][1:] or first["loc"]))
    if first["type"] == "json_invalid" or isinstance(error.body, bytes):
        return _problem(422, "the body must be JSON, sent with Content-Type: application/json")
    return _problem(422, f"{where}: {first['msg'].removeprefix('Value error, ')}")


async def _database_away(*_: object) -> Response:
    return _problem(503, "the database does not answer, or cannot be written; try again in a moment")


async def _client_left(*_: object) -> Response:
    return _problem(400, "the request was cut short")


def create_app(shop: Shop, tokens: Tokens) -> FastAPI:
    # FastAPI's own documentation pages fetch their scripts from elsewhere.
    app = FastAPI(
        title="mmdet-aco serve",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.shop, app.state.tokens, app.state.metrics = shop, tokens, Metrics(shop)
    for router in (baskets.router, products.router, products.editing, health.public, health.router, pages.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=pages.FOLDER / "static"))
    app.add_middleware(Guard, tokens=tokens, sign_in_page=pages.sign_in_page)
    app.add_exception_handler(InputError, _refused)
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(ClientDisconnect, _client_left)
    for error in (exc.OperationalError, exc.TimeoutError):
        app.add_exception_handler(error, _database_away)
    return app
