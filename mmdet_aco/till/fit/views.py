"""What `fit`'s gallery knows before training: the catalogue as the till sees it, and any corrected items."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from ...gallery.catalogue_views import turns_for, view_catalogue
from ...gallery.gallery import real_crops
from ...gallery.sizes import best_scales
from ...gallery.views import Camera, Views
from ...inference.crops import CROP, Encoder
from ...io.annotations import Annotations
from ...io.exemplars import Catalogue
from ...io.files import atomic
from ...io.model_folder import ModelFolder
from ...io.photos import evenly, read_photo, resize, size_of, with_long_side
from ...synthesis.photometric import measure_response
from ...synthesis.scenes import Composer, Recipe
from ...synthesis.sprites import SpriteBank, even_scales
from .survey import Survey

# The size of a usual item in the gallery's crops.
GALLERY_ITEM_PX = 0.7 * CROP
_CORRECTIONS_PER_PRODUCT = 40


def measure_camera(catalogue: Catalogue, shop: Survey, cache: Path) -> Camera:
    """How the till's camera shows products, at the size at which the gallery looks at them."""
    long_side = min(1024, round(GALLERY_ITEM_PX / shop.rough_item))
    sample = replace(catalogue, exemplars=evenly(catalogue.exemplars, 100))
    recipe = Recipe(with_long_side(shop.size, long_side), (0.8 * GALLERY_ITEM_PX, 1.2 * GALLERY_ITEM_PX), items=(2, 6))
    composer = Composer(SpriteBank(sample, recipe.scale[1] * even_scales(sample, 0.5), cache), [shop.surface], recipe)
    scenes = [composer(np.random.default_rng(seed)) for seed in range(24)]
    photos, masks = [], []
    for path, regions in shop.regions.items():
        things = regions.inside_the_frame()
        photos.append(read_photo(path, with_long_side(regions.size, long_side)))
        masks.append(resize(things[np.flatnonzero(things.sides < 2 * shop.rough_item)].union(), size_of(photos[-1])))
    return Camera.of(shop.surface, measure_response(scenes, photos, masks))


def catalogue_views(catalogue: Catalogue, encoder: Encoder | None, camera: Camera, cache: Path, count: int) -> Views:
    """About ``count`` views of the catalogue, from the cache if a run that was cut short got this far."""
    turns = turns_for(len(catalogue.exemplars), encoder, count)
    key = catalogue.fingerprint(encoder and encoder.id, camera.numbers.round(2).tolist(), turns)
    if not (file := cache / f"views-{key}.safetensors").exists():
        with atomic(file) as scratch:
            scratch.write_bytes(save(vars(view_catalogue(catalogue, encoder, camera, turns))))
    return Views(**load_file(file))


def with_earlier_views(views: Views, names: list[str], start: ModelFolder, sold: Collection[str]) -> Views:
    """Add what only the model being continued has. Its guesses at the ``sold`` products are made anew."""
    earlier = start.record("views", Views).relabelled([product.name for product in start.card.products], names)
    earlier = earlier.rows(~(earlier.is_guess & np.isin(names, list(sold))[earlier.label]))
    if not len(views.label):
        return earlier
    kept = earlier.without_repeats_of(views)
    # Today's catalogue is the first group, and the earlier ones follow it.
    return Views.join([views, replace(kept, scale_group=kept.scale_group + (kept.scale_group > 0))])


def with_corrections(views: Views, names: list[str], labelled: Annotations | None, encoder: Encoder | None) -> Views:
    """Add the items that people have labelled, as further exemplars."""
    parts, unknown = [views], np.full((1, *views.outlines.shape[1:]), np.nan, np.float32)
    for index, rows in enumerate(labelled.rows if labelled else ()):
        assert labelled is not None
        if len(rows):
            photo = read_photo(labelled.path(index), labelled.photos[index].size)
            crops, labels = real_crops(photo, labelled.boxes.xyxy[rows], encoder), labelled.labels_in(names)[rows]
            # A box shows one angle. The product's own outline, scaled to fit that box, gives the others.
            outlines = np.stack([np.r_[views.outlines[views.label == label], unknown][0] for label in labels])
            scaled = outlines + best_scales(crops.sides, outlines)[:, None, None]
            parts.append(Views.of(labels, crops.features, scaled, np.full(len(rows), -1), 0 * views.scatter))
    joined = Views.join(parts)
    keep = ~joined.is_correction
    for label in np.unique(joined.label[~keep]):
        keep[np.flatnonzero(joined.is_correction & (joined.label == label))[-_CORRECTIONS_PER_PRODUCT:]] = True
    return joined.rows(keep)
