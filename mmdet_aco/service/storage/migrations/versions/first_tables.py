"""The first tables."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Date, Double, ForeignKey, Integer, LargeBinary, Text

revision, down_revision = "0001", None


def _required(**kinds: type | ForeignKey) -> list[Column]:
    return [_column(name, kind, nullable=False) for name, kind in kinds.items()]


def _key(**kinds: type | ForeignKey) -> list[Column]:
    return [_column(name, kind, primary_key=True) for name, kind in kinds.items()]


def _column(name: str, kind: type | ForeignKey, **options: bool) -> Column:
    if isinstance(kind, ForeignKey):
        return Column(name, Text if name == "basket_id" else Integer, kind, **options)  # type: ignore[arg-type]
    return Column(name, kind, **options)  # type: ignore[arg-type]


def upgrade() -> None:
    op.bulk_insert(op.create_table("catalogue_version", *_required(version=Integer)), [{"version": 0}])
    op.create_table(
        "products",
        *_key(id=Integer),
        Column("name", Text, nullable=False, unique=True),
        *_required(former_names=JSON, retired=Boolean),
        *(Column(name, Text) for name in ("sku", "barcode", "price")),
    )
    op.create_table(
        "product_photos",
        *_key(id=Integer),
        Column("cutout", Text, nullable=False, unique=True),
        *_required(product_id=ForeignKey("products.id"), png=LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_product_photos_product_id", "product_photos", ["product_id"])
    op.create_table("model_labels", *_key(model=Text, label=Integer), *_required(product_id=ForeignKey("products.id")))
    op.create_table(
        "photo_views",
        *_key(model=Text, photo_id=ForeignKey("product_photos.id", ondelete="CASCADE")),
        *_required(arrays=LargeBinary),
    )
    op.create_table("overruled_prices", *_key(shop=Text, product_id=ForeignKey("products.id")), *_required(listed=Text))
    op.create_table(
        "baskets",
        *_key(id=Text),
        *_required(shop=Text, lane=Text, created=Double, day=Date, needs_review=Boolean, voided=Boolean),
        *(Column(name, Text) for name in ("idempotency_key", "request")),
        *_required(receipt=JSON),
        Column("sale", JSON),
    )
    op.create_index("ix_baskets_key", "baskets", ["shop", "idempotency_key"], unique=True)
    op.create_index("ix_baskets_shop", "baskets", ["shop", "id"])
    op.create_index("ix_baskets_lane", "baskets", ["shop", "lane", "id"])
    op.create_table(
        "learnt_items",
        *_key(id=Integer),
        *_required(shop=Text, model=Text, basket_id=ForeignKey("baskets.id"), product_id=ForeignKey("products.id")),
        *_required(arrays=LargeBinary, jpeg=LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_learnt_items_basket_id", "learnt_items", ["basket_id"])
    op.create_index("ix_learnt_items_product", "learnt_items", ["shop", "model", "product_id", "id"])
    op.create_table(
        "kept_photos", *_key(basket_id=ForeignKey("baskets.id")), *_required(expires=Double, jpeg=LargeBinary)
    )
    op.create_index("ix_kept_photos_expires", "kept_photos", ["expires"])
    op.create_table("tallies", *_key(shop=Text, day=Date, lane=Text, measure=Text), *_required(amount=BigInteger))
    op.create_table(
        "corrections",
        *_key(shop=Text, day=Date, lane=Text, product_id=ForeignKey("products.id")),
        *_required(missed=Integer, extra=Integer),
    )
