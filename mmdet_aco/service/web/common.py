"""What the routes share."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.security import HTTPBearer

from ..lanes import LANE_NAME
from ..shop import Shop
from .schemas import Problem

LaneQuery = Annotated[str | None, Query(pattern=LANE_NAME)]
MANAGERS_ONLY = "Needs the manager's token"


async def _shop(request: Request) -> Shop:
    return request.app.state.shop


TheShop = Annotated[Shop, Depends(_shop)]


async def _refuse_cashiers(request: Request) -> None:
    if request.state.role != "manager":
        raise HTTPException(403, "only the manager's token can change products or prices")


def api_router(tag: str, managers_only: bool = False) -> APIRouter:
    """``Guard`` checks the token. It is named here for the schema's sake."""
    dependencies = [Depends(HTTPBearer(auto_error=False))]
    responses: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": Problem, "description": "Refused, with the reason"},
        503: {"model": Problem, "description": "Busy, or a camera or the database is away. Try again"},
    }
    if managers_only:
        dependencies.append(Depends(_refuse_cashiers))
        responses[403] = {"model": Problem, "description": MANAGERS_ONLY}
    return APIRouter(tags=[tag], dependencies=dependencies, responses=responses)


def gives(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The ``responses`` of a route that gives no JSON."""
    return {200: {"content": {media_type: {} for media_type in media_types}}}
