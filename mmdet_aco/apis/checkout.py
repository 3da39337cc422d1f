"""`checkout`: receipts from photos."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..io.errors import InputError
from ..io.files import PathLike
from ..io.model_folder import ModelFolder
from ..io.photos import named_photos, read_photo
from ..io.prices import read_prices
from ..recognition.receipt import Receipt
from .models import open_model


class Till:
    """A model and a price list, loaded once.

    Args:
        price_column, decimal, encoding: Settle what the price list leaves open, as in ``read_prices``.
    """

    def __init__(
        self,
        model: PathLike,
        prices: PathLike | None = None,
        price_column: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
    ) -> None:
        products = ModelFolder(model).card.products
        self.prices = read_prices(prices, products, price_column, decimal, encoding) if prices else None
        self.reader = open_model(model, "checkout")

    def __call__(self, photo: PathLike | np.ndarray, name: str | None = None) -> Receipt:
        """The receipt for a file, or for an ``(H, W, 3)`` uint8 array in OpenCV's BGR order."""
        if not isinstance(photo, np.ndarray):
            photo, name = read_photo(photo), name or Path(photo).name
        elif photo.ndim != 3 or photo.shape[2] != 3 or photo.dtype != np.uint8 or not photo.size:
            raise InputError(f"a photo must be (H, W, 3) uint8 in BGR order, not {photo.shape} {photo.dtype}")
        return Receipt(name or "", self.reader.read(photo), self.prices)


def checkout(
    model: PathLike, sources: PathLike | Iterable[PathLike], prices: PathLike | None = None
) -> Iterator[Receipt]:
    """A receipt for each photo in some files and folders."""
    photos = named_photos([sources] if isinstance(sources, str | os.PathLike) else sources)
    till = Till(model, prices)
    return (till(path, name) for path, name in photos)
