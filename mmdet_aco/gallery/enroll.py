"""`enroll`: change a model's products without training."""

import dataclasses
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..inference.loading import open_encoders
from ..io.coco import clean_name
from ..io.errors import InputError, listing, printable
from ..io.exemplars import Catalogue, read_catalogue
from ..io.files import PathLike, atomic, refuse_overwrite
from ..io.model_folder import ModelFolder, write_arrays, write_card
from ..io.product_table import with_product_table
from ..io.sizes import read_sizes
from ..io.tables import cell_key
from ..structures import Product
from ..synthesis.cutout import SEGMENTER, cut_out
from . import pictures
from .calibration import fit_gallery, no_looser
from .catalogue_views import turns_for, view_catalogue
from .confusions import confusions
from .gallery import Crops, Gallery, write_gallery
from .matches import MatchPolicy
from .products import changes, merged_products, renamed_products
from .views import MILLIMETRES, Camera, Views

log = logging.getLogger(__name__)


def _added_views(
    folder: ModelFolder, catalogue: Catalogue, names: list[str], scale_group: int, segmenter: str | None
) -> tuple[Views, pictures.Pictures]:
    with tempfile.TemporaryDirectory() as scratch:
        catalogue = cut_out(catalogue, Path(scratch), segmenter).catalogue
    camera, (exact, quick) = folder.record("camera", Camera), open_encoders(folder)
    views = view_catalogue(catalogue, quick or exact, camera, turns_for(len(catalogue.exemplars), exact), scale_group)
    return views.relabelled(catalogue.names, names), pictures.pictures_of(catalogue)


def with_added(views: Views, added: Views) -> Views:
    """With further catalogue photos, less any that ``views`` has already."""
    # A photo settles what sales had left as a guess.
    views = views.rows(~(views.is_guess & np.isin(views.label, added.label)))
    return Views.join([views, added.without_repeats_of(views)])


def review_after_enrolment(folder: ModelFolder) -> dict[str, Any]:
    """Held-out sales vouched for looser limits only with the products of that time."""
    review = folder.card.review or {}
    return review | {"caution": max(1.0, review.get("caution", 1.0))}


def write_enrolled(
    folder: ModelFolder, out: Path, products: list[Product], views: Views, gallery: Gallery, *shown: pictures.Pictures
) -> None:
    """Write a copy of the model with other products. ``shown`` are their pictures, the better ones first."""
    # Recall was never shown a new exemplar, and may take it for an item that it knows.
    before = folder.record("views", Views).features
    is_new = {row.tobytes() for row in views.features} - {row.tobytes() for row in before}
    folder.copy_parts(out, without=("views", "gallery", pictures.PART, *(["recall"] if is_new else [])))
    write_arrays(out, "views", vars(views))
    pictures.write_pictures(out, products, *shown)
    matching, review = write_gallery(out, gallery), review_after_enrolment(folder)
    write_card(out, dataclasses.replace(folder.card, products=products, matching=matching, review=review))


def enroll(
    model: PathLike,
    out: PathLike,
    exemplars: PathLike | None = None,
    remove: Sequence[str] = (),
    sizes: PathLike | None = None,
    photos: PathLike | None = None,
    segmenter: str | None = SEGMENTER,
    *,
    replace: bool = False,
    rename: Sequence[Sequence[str]] = (),
    products: PathLike | None = None,
) -> list[Product]:
    """Write a copy of ``model`` with other products, log each change, and return all its products.

    Args:
        exemplars: Photos to add, of new products or of those that the model has.
        remove: Names of products to drop.
        sizes: A table of names and longest sides.
        replace: Drop the earlier photos and corrections of each product in ``exemplars``.
        rename: Pairs of an old name and a new one. ``exemplars`` and the tables go by the new names.
        products: A table of names with their SKUs, barcodes or sizes.
    """
    refuse_overwrite(out)
    folder = ModelFolder(model)
    if not folder.card.has_gallery:
        raise InputError(f"{model}: has no gallery to enroll in; only models from fit do")
    if Path(out).resolve().is_relative_to(folder.path.resolve()):
        raise InputError(f"{out}: lies inside the model, which enroll leaves untouched")
    if not (exemplars or remove or rename or products or sizes):
        raise InputError("nothing to do: give --exemplars, --remove, --rename, --products or --sizes")
    if replace and not exemplars:
        raise InputError("--replace needs --exemplars, the photos that take the old ones' place")
    before, stored, dropped = folder.card.products, folder.record("views", Views), set(map(clean_name, remove))
    if unknown := sorted(dropped - {product.name for product in before}):
        raise InputError(f"{model}: has no product {listing(unknown)}")
    catalogue = read_catalogue(exemplars, photos) if exemplars else None

    kept = renamed_products([product for product in before if product.name not in dropped], rename)
    after = merged_products(kept, catalogue.products if catalogue else (), retired=before)
    if not after:
        raise InputError(f"{model}: that would remove every product")
    names = [product.name for product in after]
    earlier_names = {product.name for product in before}
    for name in set(names) - earlier_names:
        if clash := [other for other in names if other != name and cell_key(other) == cell_key(name)]:
            raise InputError(f"{name} and {clash[0]} differ only in case or spacing, which price lists ignore")
    if products:
        after = with_product_table(after, products)
    if sizes:
        lengths = read_sizes(sizes, names)
        after = [dataclasses.replace(one, size_mm=lengths.get(one.name, one.size_mm)) for one in after]

    replaced = set(catalogue.names) if catalogue and replace else set()
    name_by_id = {product.id: product.name for product in kept if product.name not in replaced}
    views = stored.relabelled([name_by_id.get(product.id, "") for product in before], names)
    old_pictures = pictures.read_pictures(folder)
    shown: list[pictures.Pictures] = [{name_by_id.get(one.id, ""): old_pictures.get(one.name, ()) for one in before}]
    if catalogue:
        scale_group = max(1, int(stored.scale_group.max())) + 1
        added, new_pictures = _added_views(folder, catalogue, names, scale_group, segmenter)
        views, shown = with_added(views, added), [*shown, new_pictures]
    crops = folder.record("crops", Crops) if folder.has("crops") else None
    gallery = fit_gallery(views, crops)
    # Photos that share a scale already say more of sizes than a few lengths do.
    millimetres = {label: product.size_mm for label, product in enumerate(after) if product.size_mm}
    sized = np.isin(views.label, list(millimetres)) & ~views.is_correction
    if np.isnan(gallery.outlines[sized]).any() or (views.scale_group[sized] == MILLIMETRES).any():
        views = views.with_sizes(millimetres)
        gallery = fit_gallery(views, crops)
    if dropped:
        # The look-alike that set the limits may be the product that is gone, and its packs may still turn up.
        gallery = dataclasses.replace(gallery, policy=no_looser(gallery.policy, folder.policy("matching", MatchPolicy)))
    for pair in confusions(gallery, None):
        log.warning("%s and %s: %s", printable(names[pair.first]), printable(names[pair.second]), pair.advice)

    with atomic(out) as copy:
        write_enrolled(folder, copy, after, views, gallery, *shown)
    lines = changes(before, stored, after, views) + [
        f"Replaced the photos of {printable(name)}" for name in sorted(replaced & {one.name for one in kept})
    ]
    log.info("%s", "\n".join(lines) or "Nothing changed")
    return after
