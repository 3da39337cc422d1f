"""The three pages, and signing in to them."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader

from ..tokens import SESSION_SECONDS
from .guard import cookie_name

FOLDER = Path(__file__).parents[1] / "pages"
PAGES = {"/": "Till", "/products": "Products", "/status": "Health"}

router = APIRouter(include_in_schema=False)
_templates = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)


def _rendered(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status)


def sign_in_page(request: Request) -> Response | None:
    """For a request without a token, if it is for a page."""
    path = request.scope["path"]
    return _rendered("sign-in.html", 401, page=path) if path in PAGES and request.method == "GET" else None


@router.get("/sign-in")
async def sign_in_form() -> Response:
    return _rendered("sign-in.html", page="/")


@router.get("/sign-in/style.css")
async def style() -> Response:
    return FileResponse(FOLDER / "static/style.css", headers={"cache-control": "no-cache"})


@router.post("/sign-in")
async def sign_in(request: Request, token: Annotated[str, Form()] = "", page: Annotated[str, Form()] = "/") -> Response:
    tokens, page = request.app.state.tokens, page if page in PAGES else "/"
    if (role := tokens.role_of(token.strip())) is None:
        return _rendered("sign-in.html", 401, page=page, refused=True)
    response, is_https = RedirectResponse(page, 303), request.url.scheme == "https"
    session = tokens.session(role)
    response.set_cookie(
        cookie_name(request), session, SESSION_SECONDS, secure=is_https, httponly=True, samesite="strict"
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(cookie_name(request))
    return response


async def show_page(request: Request) -> Response:
    path = request.scope["path"]
    about = {"pages": PAGES, "page": path, "role": request.state.role, "shop": request.app.state.shop.name}
    return _rendered(f"{PAGES[path].lower()}.html", **about)


for _path in PAGES:
    router.add_api_route(_path, show_page)
