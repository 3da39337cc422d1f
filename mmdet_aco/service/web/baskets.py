"""Baskets, their sales, and the lanes that they come from."""

import json
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

from fastapi import Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from natsort import natsorted

from ...io.errors import InputError
from ...io.photos import encode_photo, resize, scaled, size_of
from ..baskets import StoredBasket
from ..checkout import Retry
from ..errors import Unavailable
from ..lanes import LANE_NAME, UPLOADS
from ..shop import Shop
from ..storage import ledger
from . import schemas
from .common import LaneQuery, TheShop, api_router, gives
from .uploads import PHOTO_BODY, uploaded

router = api_router("baskets")

# Any plain word is let through, so that a mistaken id is simply not found.
_ID = r"^[\w-]{1,64}$"
BasketId = Annotated[str, Path(pattern=_ID)]
_PREVIEW_SIDE = 960


def _shown(basket: StoredBasket) -> dict[str, Any]:
    created = datetime.fromtimestamp(basket.created).astimezone()
    about = {"id": basket.id, "lane": basket.lane, "created": created, "state": basket.state}
    if basket.sale is None:
        return basket.receipt | about | {"sale": None}
    counts = {line["name"]: line["quantity"] for line in basket.sale["lines"]}
    sale = basket.sale | {"counts": counts, "corrected": bool(basket.missed or basket.extra)}
    return basket.receipt | about | {"sale": sale}


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    """JSON readers keep only the last of a repeated key, which would drop a line of the sale."""
    for key, times in Counter(key for key, _ in pairs).items():
        if times > 1:
            raise InputError(f"{key!r} is given {times} times; give each product once, with its whole quantity")


async def _settled(shop: Shop, change: Callable[..., StoredBasket], *arguments: Any) -> dict[str, Any]:
    """Sales that are stored while the till learns are then learnt together, so a rush costs little more than one."""
    with shop.learning.place():
        basket = await shop.settling.queue(change, *arguments)
        await shop.learning.run(shop.till.follow_sales)
    return _shown(basket)


@router.post("/v1/baskets", response_model=schemas.Basket, openapi_extra=PHOTO_BODY)
async def read_basket(
    request: Request,
    shop: TheShop,
    lane: LaneQuery = None,
    idempotency_key: Annotated[str | None, Header(pattern=r"^[ -~]{1,255}$")] = None,
) -> Any:
    """Bill a photo, or what the camera of `lane` sees now. Sent again with its key, it gives the same basket."""
    with shop.reading.place():
        upload = await uploaded(request, lane)
        with request.app.state.metrics.receipt_seconds.time():
            lane = lane or UPLOADS
            retry = Retry.of(idempotency_key, lane, upload) if idempotency_key else None
            if upload:
                return _shown(await shop.reading.run(shop.checkout.read, upload, lane, retry))
            # The first answer stands even if the camera has been lost since.
            if earlier := await run_in_threadpool(shop.checkout.answered, retry):
                return _shown(earlier)
            frame = await run_in_threadpool(shop.lanes.camera(lane).now)
            return _shown(await shop.reading.run(shop.checkout.read, frame, lane, retry))


@router.get("/v1/baskets", response_model=schemas.Baskets)
def list_baskets(
    shop: TheShop,
    lane: LaneQuery = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 20,
    before: Annotated[str | None, Query(pattern=_ID, description="The last id of the page before")] = None,
) -> Any:
    """Newest first."""
    with shop.database.reading() as connection:
        return {"baskets": list(map(_shown, ledger.latest(connection, shop.name, lane, limit, before)))}


@router.get("/v1/baskets/{id}", response_model=schemas.Basket)
def get_basket(shop: TheShop, id: BasketId) -> Any:
    return _shown(shop.checkout.basket(id))


@router.get("/v1/baskets/{id}/photo", response_class=Response, responses=gives("image/jpeg"))
async def get_basket_photo(shop: TheShop, id: BasketId) -> Response:
    """Until the basket is settled, and after that only if the shop keeps photos."""
    return Response(await shop.showing.queue(shop.checkout.jpeg, id), media_type="image/jpeg")


@router.put("/v1/baskets/{id}/sale", response_model=schemas.Basket)
async def report_sale(request: Request, shop: TheShop, id: BasketId, report: schemas.SaleReport) -> Any:
    """Say what was really sold, in place of any earlier report. The till has learnt from it when this returns."""
    json.loads(await request.body(), object_pairs_hook=_refuse_repeats)
    return await _settled(shop, shop.checkout.report_sale, id, report.counts)


@router.delete("/v1/baskets/{id}/sale", response_model=schemas.Basket)
async def take_back_sale(shop: TheShop, id: BasketId) -> Any:
    """The basket is open again, and the till forgets what the sale taught."""
    return await _settled(shop, shop.checkout.take_back_sale, id)


@router.put("/v1/baskets/{id}/void", response_model=schemas.Basket)
async def void_basket(shop: TheShop, id: BasketId) -> Any:
    """Nothing was sold. Any sale is taken back."""
    return await _settled(shop, shop.checkout.void, id)


@router.delete("/v1/baskets/{id}/void", response_model=schemas.Basket)
async def take_back_void(shop: TheShop, id: BasketId) -> Any:
    return await _settled(shop, shop.checkout.take_back_void, id)


@router.get("/v1/lanes", response_model=schemas.Lanes)
async def list_lanes(shop: TheShop) -> Any:
    """Those with a camera, and those that recent uploads have named."""
    states = {name: "lost" if camera.is_lost else "ok" for name, camera in shop.lanes.cameras.items()}
    return {"lanes": [{"name": name, "camera": states.get(name, "none")} for name in natsorted(shop.lanes.names)]}


@router.get("/v1/lanes/{lane}/frame", response_class=Response, responses=gives("image/jpeg"))
def get_frame(shop: TheShop, lane: Annotated[str, Path(pattern=LANE_NAME)]) -> Response:
    """What the lane's camera sees, for a preview."""
    if (frame := shop.lanes.camera(lane).newest) is None:
        raise Unavailable(f"the camera of lane {lane} gives no picture")
    size = size_of(frame.pixels)
    small = resize(frame.pixels, scaled(size, min(1, _PREVIEW_SIDE / max(size))))
    return Response(encode_photo(small, quality=80), media_type="image/jpeg")
