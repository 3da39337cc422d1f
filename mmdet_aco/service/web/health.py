"""Whether the service is up, and whether the till still works."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import generate_latest

from ..storage import catalogue
from . import schemas
from .common import LaneQuery, TheShop, api_router, gives

public, router = APIRouter(tags=["health"]), api_router("health")

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@public.get("/health")
def health(shop: TheShop) -> dict[str, str]:
    """200 while the service and its database answer. It needs no token, and says nothing else."""
    with shop.database.reading() as connection:
        catalogue.version(connection)
    return {"status": "ok"}


@router.get("/v1/report", response_model=schemas.Report)
def report(shop: TheShop, days: Annotated[int, Query(ge=1, le=366)] = 30, lane: LaneQuery = None) -> Any:
    """The Health page's figures for the last `days`, today included, and the alarms of all lanes."""
    return shop.health.report(shop.till.now.products, days, lane)


@router.get("/metrics", response_class=Response, responses=gives("text/plain"))
def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=_PROMETHEUS_TEXT)
