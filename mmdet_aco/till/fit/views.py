"""What `fit`'s gallery knows before training: the catalogue as the till sees it, and any corrected items."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from ...gallery.gallery import Crops, Gallery, best_scales, real_crops
from ...gallery.views import TILL, Camera, Views, view_catalogue
from ...inference.crops import CROP, Encoder
from ...io.annotations import Annotations
from ...io.exemplars import Catalogue
from ...io.files import atomic
from ...io.model_folder import ModelFolder
from ...io.photos import evenly, read_photo, with_long_side
from ...synthesis.generator import SceneGenerator
from ...synthesis.scenes import Recipe
from ...synthesis.sprites import even_scales
from .survey import Survey

_VIEWS_PER_MINUTE = 250
_CORRECTIONS_PER_PRODUCT = 40


def measure_camera(catalogue: Catalogue, photos: list[Path], shop: Survey, cache: Path) -> Camera:
    """How the till's camera shows products, at the size at which the gallery looks at them."""
    item = 0.7 * CROP
    size = with_long_side(shop.size, min(1024, round(item / shop.item)))
    sample = replace(catalogue, exemplars=evenly(catalogue.exemplars, 100))
    recipe = Recipe(size, (0.8 * item, 1.2 * item), items=(2, 6))
    generator = SceneGenerator(sample, recipe, cache, unlabelled=photos, view_scales=even_scales(sample, 0.5))
    return Camera.of(shop.surface, generator.response)


def catalogue_views(
    catalogue: Catalogue, encoder: Encoder | None, camera: Camera, cache: Path, minutes: float
) -> Views:
    """The catalogue's views, from the cache if a run that was cut short got this far."""
    if not (file := cache / f"views-{catalogue.fingerprint(encoder is None)}.safetensors").exists():
        turns = int(np.clip(_VIEWS_PER_MINUTE * minutes / len(catalogue.exemplars), 4, 18))
        with atomic(file) as scratch:
            scratch.write_bytes(save(vars(view_catalogue(catalogue, encoder, camera, turns))))
    return Views(**load_file(file))


def sizes_at_the_till(views: Views, shop: Survey, encoder: Encoder | None) -> np.ndarray | None:
    """``Gallery.exemplar_sizes`` before any training, from the items that lie alone."""
    parts = [real_crops(read_photo(path), boxes * max(shop.size), encoder) for path, boxes in shop.lone_items.items()]
    return Gallery.fit(views, Crops.join(parts) if parts else None).exemplar_sizes(views)


def with_corrections(
    views: Views, names: list[str], labelled: Annotations | None, start: ModelFolder | None, encoder: Encoder | None
) -> Views:
    """Add the items that people have labelled, now or for the model being continued, as further exemplars."""
    parts = [views]
    if start:
        earlier = start.record("views", Views).relabelled([product.name for product in start.card.products], names)
        parts.append(replace(earlier.rows(earlier.unit == TILL), scatter=0 * views.scatter))
    for index, rows in enumerate(labelled.rows if labelled else ()):
        assert labelled is not None
        if len(rows):
            photo = read_photo(labelled.path(index), labelled.photos[index].size)
            crops, labels = real_crops(photo, labelled.boxes.xyxy[rows], encoder), labelled.labels_in(names)[rows]
            # A box shows one angle. The product's own outline, scaled to fit that box, gives the others.
            outlines = views.outlines[[np.flatnonzero(views.label == label)[0] for label in labels]]
            scaled = outlines + best_scales(crops.sides, outlines)[:, None, None]
            parts.append(Views(labels, crops.features, scaled, np.full(len(rows), TILL), 0 * views.scatter))
    joined = Views.join(parts)
    keep = joined.unit != TILL
    for label in np.unique(joined.label[~keep]):
        keep[np.flatnonzero((joined.unit == TILL) & (joined.label == label))[-_CORRECTIONS_PER_PRODUCT:]] = True
    return joined.rows(keep)
