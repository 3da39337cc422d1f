"""Products, their photos, and the cut-outs that those come from."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from ..cutouts import Cutout, only_thing
from ..errors import NotFound
from ..photos import Upload
from ..products import ShopProduct
from ..shop import Shop
from ..storage import catalogue, learnt
from . import schemas
from .common import LaneQuery, TheShop, api_router, gives
from .uploads import PHOTO_BODY, uploaded

router, editing = api_router("products"), api_router("products", managers_only=True)

Id = Annotated[int, Path(ge=0, lt=2**31)]
_MEDIA_TYPES = {"model": "image/webp", "added": "image/png", "learnt": "image/jpeg"}


def _photos(shop: Shop, product: ShopProduct) -> list[dict[str, str]]:
    numbers = {
        "model": range(len(shop.till.pictures.get(product.id, ()))),
        "added": product.photos,
        "learnt": shop.till.now.learnt.get(product.id, ())[::-1],
    }
    return [
        {"source": source, "path": f"/v1/products/{product.id}/photos/{source}/{number}"}
        for source in numbers
        for number in numbers[source]
    ]


def _shown(shop: Shop, products: Sequence[ShopProduct]) -> list[dict[str, Any]]:
    now = shop.till.now
    prices = shop.prices.current(now.products) or {}

    def shown(product: ShopProduct) -> dict[str, Any]:
        price, photos = prices.get(product.name), _photos(shop, product)
        return vars(product) | {
            "price": None if price is None else f"{price:f}",
            "recognised": product.id in now.labels and not product.retired,
            "picture": photos[0]["path"] if photos else None,
            "photos": photos,
        }

    return list(map(shown, products))


async def _edited(shop: Shop, edit: partial[ShopProduct]) -> dict[str, Any]:
    return await shop.editing.queue(lambda: _shown(shop, [edit()])[0])


@router.get("/v1/products", response_model=schemas.Products)
def list_products(
    shop: TheShop,
    q: Annotated[str, Query(max_length=200, description="Words of the name, SKU or barcode")] = "",
    id: Annotated[list[int] | None, Query(max_length=500, description="These alone, retired or not")] = None,
    retired: Annotated[bool, Query(description="The retired ones instead")] = False,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=500)] = 100,
) -> Any:
    """By name, after any product whose whole name, SKU or barcode is `q`."""
    products = shop.till.now.products
    if id:
        found = [products[one] for one in id]
    else:
        matches = dict.fromkeys([*products.called(q), *products.search(q)])
        found = [product for product in matches if product.retired == retired]
    return {"products": _shown(shop, found[offset : offset + limit]), "total": len(found)}


@router.get("/v1/products/lookup", response_model=schemas.Product)
def look_up_product(shop: TheShop, code: Annotated[str, Query(max_length=200)]) -> Any:
    """The one product with exactly this barcode, SKU or name."""
    return _shown(shop, [shop.till.now.products.the_one_called(code)])[0]


@router.get("/v1/products/{id}", response_model=schemas.ProductWithPhotos)
def get_product(shop: TheShop, id: Id) -> Any:
    return _shown(shop, [shop.till.now.products[id]])[0]


@router.get(
    "/v1/products/{id}/photos/{source}/{number}", response_class=Response, responses=gives(*_MEDIA_TYPES.values())
)
def get_product_photo(shop: TheShop, id: Id, source: Literal["model", "added", "learnt"], number: Id) -> Response:
    now, data = shop.till.now, None
    if source == "model":
        data = dict(enumerate(shop.till.pictures.get(id, ()))).get(number)
    elif number in (now.products[id].photos if source == "added" else now.learnt.get(id, ())):
        with shop.database.reading() as connection:
            data = (catalogue.photo if source == "added" else learnt.jpeg)(connection, number)
    if data is None:
        raise NotFound(f"product {id} has no such photo")
    return Response(data, headers={"cache-control": "private, max-age=600"}, media_type=_MEDIA_TYPES[source])


@editing.post("/v1/products", response_model=schemas.ProductWithPhotos, status_code=201)
async def add_product(shop: TheShop, product: schemas.NewProduct) -> Any:
    """With a cut-out, this shop's till knows it by sight when this returns, and other shops' a moment later."""
    return await _edited(shop, partial(shop.catalogue.add, **product.model_dump()))


@editing.patch("/v1/products/{id}", response_model=schemas.ProductWithPhotos)
async def change_product(shop: TheShop, id: Id, changes: schemas.ProductChanges) -> Any:
    """Rename it, price it, give it codes, retire it, or bring it back."""
    return await _edited(shop, partial(shop.catalogue.change, id, **changes.model_dump(exclude_unset=True)))


@editing.post("/v1/products/{id}/photos", response_model=schemas.ProductWithPhotos, status_code=201)
async def add_product_photo(shop: TheShop, id: Id, photo: schemas.NewPhoto) -> Any:
    return await _edited(shop, partial(shop.catalogue.add_photo, id, photo.cutout))


@editing.delete("/v1/products/{id}/photos/{source}/{number}", response_model=schemas.ProductWithPhotos)
async def delete_product_photo(shop: TheShop, id: Id, source: Literal["added", "learnt"], number: Id) -> Any:
    """The till forgets it. Those of the model stay, since its folder is never changed."""
    delete = shop.catalogue.delete_photo if source == "added" else shop.catalogue.delete_learnt_item
    return await _edited(shop, partial(delete, id, number))


def _cut_out(shop: Shop, photo: Upload | np.ndarray, on_counter: bool) -> Cutout:
    reader = shop.till.now.reader
    if isinstance(photo, Upload) and not on_counter:
        return shop.cutouts.make(photo.as_packshot())
    pixels = photo.for_model(reader.card) if isinstance(photo, Upload) else photo
    return shop.cutouts.make(pixels, only_thing(reader, pixels))


@editing.post("/v1/cutouts", response_model=schemas.Cutout, status_code=201, openapi_extra=PHOTO_BODY)
async def cut_out(
    request: Request,
    shop: TheShop,
    lane: LaneQuery = None,
    on_counter: Annotated[bool, Query(description="The photo is the till's, and no packshot")] = False,
) -> Any:
    """Cut one product out of a packshot, or of what the camera of `lane` sees. It waits for half an hour, unsaved."""
    with shop.editing.place():
        upload = await uploaded(request, lane)
        photo = upload or (await run_in_threadpool(shop.lanes.camera(lane or "").now)).pixels
        cutout = await shop.editing.run(_cut_out, shop, photo, on_counter)
    return {"id": cutout.id, "path": f"/v1/cutouts/{cutout.id}", "doubtful": cutout.doubtful}


@editing.get("/v1/cutouts/{id}", response_class=Response, responses=gives("image/png"))
async def get_cutout(shop: TheShop, id: Annotated[str, Path(max_length=64)]) -> Response:
    return Response(shop.cutouts[id].png, media_type="image/png")
