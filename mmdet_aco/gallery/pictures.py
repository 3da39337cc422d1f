"""Small cut-outs that a model keeps of its products, for people to know them by. No bill depends on them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from ..io.exemplars import Catalogue, Exemplar
from ..io.model_folder import ModelFolder, write_arrays
from ..io.photos import evenly
from ..structures import Product
from ..synthesis.sprites import load_sprite, scale_to_side

PART = "pictures"
_SIDE, _PER_PRODUCT, _QUALITY = 192, 3, 80

# WebP files, by the product's name.
Pictures = Mapping[str, Sequence[bytes]]


def sprite_within(catalogue: Catalogue, view: Exemplar, side: int) -> np.ndarray:
    """An exemplar's product alone, shrunk if its longer side is more than ``side``."""
    return load_sprite(catalogue, view, min(1, scale_to_side(view, side)))


def pictures_of(catalogue: Catalogue) -> Pictures:
    """A few for each product of a cut-out catalogue."""
    views = defaultdict(list)
    for view in catalogue.exemplars:
        views[catalogue.products[view.label].name].append(view)

    def picture(view: Exemplar) -> bytes:
        sprite = sprite_within(catalogue, view, _SIDE)
        return cv2.imencode(".webp", sprite, [cv2.IMWRITE_WEBP_QUALITY, _QUALITY])[1].tobytes()

    return {name: list(map(picture, evenly(own, _PER_PRODUCT))) for name, own in views.items()}


def read_pictures(folder: ModelFolder) -> Pictures:
    """Empty for a model that has none."""
    pictures = defaultdict(list)
    for key, data in sorted(folder.arrays(PART).items()) if folder.has(PART) else ():
        pictures[key.partition(" ")[2]].append(data.tobytes())
    return dict(pictures)


def write_pictures(folder: Path, products: Sequence[Product], *sources: Pictures) -> None:
    """Each product's first few pictures, taken from the sources in turn."""
    arrays = {}
    for product in products:
        found = dict.fromkeys(picture for source in sources for picture in source.get(product.name, ()))
        for number, picture in enumerate(list(found)[:_PER_PRODUCT]):
            arrays[f"{number} {product.name}"] = np.frombuffer(picture, np.uint8)
    write_arrays(folder, PART, arrays)
