"""What every request passes before any route sees it, so that a new route is closed unless it is listed here."""

import asyncio
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..photos import MAX_BYTES
from ..tokens import Role, Tokens

PUBLIC = {"/health", "/sign-in", "/sign-in/style.css"}
_TAKE_PHOTOS = {"/v1/baskets", "/v1/cutouts"}
_MAX_OTHER_BYTES = 256 << 10
_UPLOAD_SECONDS = 30
_HEADERS = {
    b"content-security-policy": b"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    b"frame-ancestors 'none'",
    b"x-content-type-options": b"nosniff",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of one host, and two shops may run on one."""
    _, port = request.scope.get("server") or (None, None)
    return f"mmdet_aco_{port}"


def _is_from_another_site(request: Request) -> bool:
    """By the headers that a browser sets, and that a page cannot. Following a link here is allowed."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    try:
        return "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host")
    except ValueError:
        return True


def _bounded(request: Request, receive: Receive) -> Receive:
    """Refuses a body that is too large or too slow, as soon as that shows."""
    limit = MAX_BYTES if request.scope["path"] in _TAKE_PHOTOS else _MAX_OTHER_BYTES
    too_large = HTTPException(413, f"the request is larger than the limit of {limit:,} bytes")
    declared, received, is_whole = int(request.headers.get("content-length", 0)), 0, False
    deadline = time.monotonic() + _UPLOAD_SECONDS

    async def bounded() -> Message:
        nonlocal received, is_whole
        if declared > limit:
            raise too_large
        try:
            message = await asyncio.wait_for(receive(), None if is_whole else deadline - time.monotonic())
        except asyncio.TimeoutError:
            raise HTTPException(408, f"the request took more than {_UPLOAD_SECONDS} s to arrive") from None
        received, is_whole = received + len(message.get("body", b"")), not message.get("more_body")
        if received > limit:
            raise too_large
        return message

    return bounded


class Guard:
    """Middleware. It puts the caller's role in ``request.state.role``.

    Args:
        sign_in_page: The answer to a request for a page without a token, or None if it is for no page.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens, sign_in_page: Callable[[Request], Response | None]) -> None:
        self.app, self.tokens, self.sign_in_page = app, tokens, sign_in_page

    def _role(self, request: Request) -> Role | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.tokens.role_of(token.strip())
        return self.tokens.role_of_session(request.cookies.get(cookie_name(request), ""))

    def _refusal(self, request: Request) -> Response | None:
        if _is_from_another_site(request):
            return JSONResponse({"detail": "another site's page cannot call this service"}, 403)
        request.state.role = self._role(request)
        if request.state.role or request.scope["path"] in PUBLIC:
            return None
        detail = "a valid token is needed, as Authorization: Bearer TOKEN"
        refusal = self.sign_in_page(request) or JSONResponse({"detail": detail}, 401)
        refusal.headers["www-authenticate"] = "Bearer"
        return refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = dict(message["headers"])
                message["headers"] = [*message["headers"], *(pair for pair in _HEADERS.items() if pair[0] not in given)]
            await send(message)

        request = Request(scope)
        await (self._refusal(request) or self.app)(scope, _bounded(request, receive), with_headers)
