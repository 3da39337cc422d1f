"""Today's tables. A change here needs a script in ``migrations/versions``, and a test compares the two.

Times are seconds since 1970. Prices are decimal text, because SQLite has no exact type for them.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# What all shops share

# One row. Every change to products or their photos raises it first, which also makes such changes take turns.
catalogue_version = Table("catalogue_version", metadata, Column("version", Integer, nullable=False))

products = Table(
    "products",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("former_names", JSON, nullable=False),
    Column("sku", Text),
    Column("barcode", Text),
    Column("price", Text),
    Column("retired", Boolean, nullable=False),
)

# Cut-outs, as PNG. Pages cache them by id, so an id is never used again.
product_photos = Table(
    "product_photos",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("product_id", ForeignKey("products.id"), nullable=False, index=True),
    Column("cutout", Text, nullable=False, unique=True),
    Column("png", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# What belongs to one model. ``model`` is ``ShopModel.id``.

# Which product each of a model's labels means, whatever it has been renamed to.
model_labels = Table(
    "model_labels",
    metadata,
    Column("model", Text, primary_key=True),
    Column("label", Integer, primary_key=True),
    Column("product_id", ForeignKey("products.id"), nullable=False),
)

# A cut-out as that model's encoder and camera see it. It only saves time.
photo_views = Table(
    "photo_views",
    metadata,
    Column("model", Text, primary_key=True),
    Column("photo_id", ForeignKey("product_photos.id", ondelete="CASCADE"), primary_key=True),
    Column("arrays", LargeBinary, nullable=False),
)

# What belongs to one shop

# A price that a manager set holds for as long as the shop's price list still says ``listed``.
overruled_prices = Table(
    "overruled_prices",
    metadata,
    Column("shop", Text, primary_key=True),
    Column("product_id", ForeignKey("products.id"), primary_key=True),
    Column("listed", Text, nullable=False),
)

# Ids sort by time. ``request`` is a digest of what was sent with ``idempotency_key``.
baskets = Table(
    "baskets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("shop", Text, nullable=False),
    Column("lane", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("day", Date, nullable=False),
    Column("idempotency_key", Text),
    Column("request", Text),
    Column("needs_review", Boolean, nullable=False),
    Column("voided", Boolean, nullable=False),
    Column("receipt", JSON, nullable=False),
    Column("sale", JSON(none_as_null=True)),
    Index("ix_baskets_key", "shop", "idempotency_key", unique=True),
    Index("ix_baskets_shop", "shop", "id"),
    Index("ix_baskets_lane", "shop", "lane", "id"),
)

# The items that sales have named: a crop of each, and its row of ``Crops``.
learnt_items = Table(
    "learnt_items",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("shop", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("basket_id", ForeignKey("baskets.id"), nullable=False, index=True),
    Column("product_id", ForeignKey("products.id"), nullable=False),
    Column("arrays", LargeBinary, nullable=False),
    Column("jpeg", LargeBinary, nullable=False),
    Index("ix_learnt_items_product", "shop", "model", "product_id", "id"),
    sqlite_autoincrement=True,
)

# Empty unless a shop opts in.
kept_photos = Table(
    "kept_photos",
    metadata,
    Column("basket_id", ForeignKey("baskets.id"), primary_key=True),
    Column("expires", Double, nullable=False, index=True),
    Column("jpeg", LargeBinary, nullable=False),
)

# Sums over ``baskets``, which change in the same transaction, so that no report has to read them all.
tallies = Table(
    "tallies",
    metadata,
    Column("shop", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("lane", Text, primary_key=True),
    Column("measure", Text, primary_key=True),
    Column("amount", BigInteger, nullable=False),
)

corrections = Table(
    "corrections",
    metadata,
    Column("shop", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("lane", Text, primary_key=True),
    Column("product_id", ForeignKey("products.id"), primary_key=True),
    Column("missed", Integer, nullable=False),
    Column("extra", Integer, nullable=False),
)
