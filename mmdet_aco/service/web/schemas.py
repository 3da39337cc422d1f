"""What the API takes and gives. The descriptions appear in its OpenAPI schema."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StrictInt

from ...io.coco import clean_name
from ...io.errors import printable


def _one_line(text: str) -> str:
    if not (name := " ".join(clean_name(text).split())) or printable(name) != name:
        raise ValueError("must be one line of visible text")
    return name


def _whole(number: object) -> object:
    """Systems that also sell by weight write 2 as 2.0, and JSON Schema counts that an integer."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


Quantity = Annotated[StrictInt, Field(ge=0, le=999), BeforeValidator(_whole)]
Name = Annotated[str, Field(max_length=200), AfterValidator(_one_line)]
Code = Annotated[str, Field(max_length=64), AfterValidator(_one_line)]
Price = Annotated[Decimal, Field(gt=0, lt=10**9, decimal_places=4, examples=["1.20"])]
CutoutId = Annotated[str, Field(pattern="^[0-9a-f]{32}$", description="From POST /v1/cutouts")]
Money = Annotated[str, Field(description="An exact decimal", examples=["1.20"])]
Box = Annotated[list[int], Field(description="x1, y1, x2, y2 in the upright photo's pixels")]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SaleReport(_Request):
    counts: dict[Annotated[str, Field(max_length=400)], Quantity] = Field(
        max_length=500, description="What was really sold, by name, SKU or barcode", examples=[{"Cola": 2}]
    )


class NewProduct(_Request):
    name: Name
    sku: Code | None = None
    barcode: Code | None = None
    price: Price | None = None
    cutout: CutoutId | None = None


class ProductChanges(_Request):
    """A field that is left out stays as it is. A price of null goes back to the price list's."""

    name: Name = ""
    sku: Code | None = None
    barcode: Code | None = None
    price: Price | None = None
    retired: StrictBool = False


class NewPhoto(_Request):
    cutout: CutoutId


class Problem(BaseModel):
    detail: str


class Item(BaseModel):
    name: str
    box: Box
    score: float
    sku: str | None
    barcode: str | None = None
    unit_price: Money | None
    alternatives: list[str]
    doubts: list[str]
    product_id: int
    alternative_ids: list[int]


class SaleLine(BaseModel):
    product_id: int
    name: str
    quantity: int
    unit_price: Money | None


class Sale(BaseModel):
    counts: dict[str, int]
    lines: list[SaleLine]
    total: Money | None
    corrected: bool = Field(description="Whether it differs from the receipt")
    learnt: int = Field(description="How many of its items joined the gallery")
    not_learnt: str | None = Field(description="Why none did")


class Basket(BaseModel):
    """The receipt of `checkout --json`, and what became of it. The receipt's own fields never change."""

    id: str
    lane: str
    created: datetime
    state: Literal["open", "sold", "void"]
    image: str
    size: list[int] = Field(description="The upright photo's width and height")
    items: list[Item]
    counts: dict[str, int]
    total: Money | None
    needs_review: bool
    reasons: list[str]
    reason_codes: list[str]
    basket_reasons: list[str] = Field(description="Those of `reasons` that are about the photo or the count")
    unexplained: list[Box]
    model: str
    sale: Sale | None


class Baskets(BaseModel):
    baskets: list[Basket]


class Product(BaseModel):
    id: int
    name: str
    sku: str | None
    barcode: str | None
    price: Money | None
    retired: bool
    recognised: bool = Field(description="Whether this shop's camera can name it")
    picture: str | None = Field(description="The path of a picture of it")


class Products(BaseModel):
    products: list[Product]
    total: int = Field(description="How many match, on all pages")


class ProductPhoto(BaseModel):
    path: str
    source: Literal["model", "added", "learnt"]


class ProductWithPhotos(Product):
    photos: list[ProductPhoto]


class Cutout(BaseModel):
    id: str
    path: str = Field(description="Where to see it, as a PNG")
    doubtful: bool = Field(description="It may hold more or less than the product")


class Lane(BaseModel):
    name: str
    camera: Literal["none", "ok", "lost"]


class Lanes(BaseModel):
    lanes: list[Lane]


class Figures(BaseModel):
    baskets: int
    passed: int
    voided: int
    sold: int = Field(description="Baskets with a reported sale")
    corrected: int = Field(description="Those whose sale differs from the receipt")
    passed_sold: int
    passed_wrong: int
    overcharged: Money = Field(description="By passed receipts, against their sales")
    undercharged: Money
    caught: Money = Field(description="The difference between flagged receipts and their sales")


class DayFigures(Figures):
    day: date


class LaneFigures(Figures):
    lane: str


class CorrectedProduct(BaseModel):
    product_id: int
    name: str
    missed: int = Field(description="Items that were sold, and not on the receipt")
    extra: int = Field(description="Items that were on the receipt, and not sold")


class Alarm(BaseModel):
    kind: Literal["camera_lost", "camera_moved", "review_rate"]
    lane: str
    text: str


class Report(BaseModel):
    total: Figures
    days: list[DayFigures]
    lanes: list[LaneFigures]
    most_corrected: list[CorrectedProduct]
    alarms: list[Alarm]
