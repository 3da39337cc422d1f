"""``--data``: a shop's tokens, its name, and unless it shares a database, that too."""

import secrets
from pathlib import Path

from sqlalchemy import URL

from ..io.errors import InputError
from ..io.files import PathLike
from .storage.database import Database
from .tokens import stored_or_new

DATA = "till-data"
SQLITE_FILE, SHOP_FILE = "till.db", "shop.name"
_ONLY_SHOP = "shop"


def data_folder(data: PathLike, model: PathLike) -> Path:
    """Made if it is missing, for its owner alone."""
    folder = Path(data)
    if folder.resolve().is_relative_to(Path(model).resolve()):
        raise InputError(f"{data}: lies inside the model, which the service leaves untouched; choose another --data")
    if folder.is_file():
        raise InputError(f"{data}: is a file, and --data needs a folder")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def open_shop(data: Path, database: str | None, shop: str | None) -> tuple[str, Database]:
    """The shop's name and its database. The folder keeps the name, since all that the shop has stored goes by it."""
    if shop is not None and not (shop.isprintable() and 0 < len(shop) <= 64 and shop == shop.strip()):
        raise InputError("--shop must be one line of at most 64 characters")
    opened = Database(database or URL.create("sqlite", database=str(data / SQLITE_FILE)))
    unnamed = f"shop-{secrets.token_hex(4)}" if database else _ONLY_SHOP
    name = stored_or_new(data / SHOP_FILE, shop or unnamed)
    if shop not in (None, name):
        raise InputError(f"{data}: belongs to the shop {name!r}, and not to {shop!r}; give each shop its own --data")
    return name, opened
