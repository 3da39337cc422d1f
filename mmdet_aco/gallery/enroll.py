"""`enroll`: change a model's products without training."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..inference.loading import open_encoders
from ..io.coco import clean_name
from ..io.errors import InputError, listing
from ..io.exemplars import read_catalogue
from ..io.files import PathLike, atomic, refuse_overwrite
from ..io.model_folder import ModelFolder, write_arrays, write_card
from ..io.sizes import with_sizes
from ..structures import Product
from ..synthesis.cutout import SEGMENTER, cut_out
from .gallery import Crops, Gallery
from .views import Camera, Views, view_catalogue

_TURNS = 16


def enroll(
    model: PathLike,
    out: PathLike,
    exemplars: PathLike | None = None,
    remove: Sequence[str] = (),
    sizes: PathLike | None = None,
    photos: PathLike | None = None,
    segmenter: str | None = SEGMENTER,
) -> list[Product]:
    """Write a copy of ``model`` with other products, and return them all.

    Args:
        exemplars: Products to add. One that the model has already is replaced.
        remove: Names of products to drop.
    """
    refuse_overwrite(out)
    folder = ModelFolder(model)
    if not folder.card.has_gallery:
        raise InputError(f"{model}: has no gallery to enroll in; only models from fit do")
    if Path(out).resolve().is_relative_to(folder.path.resolve()):
        raise InputError(f"{out}: lies inside the model, which enroll leaves untouched")
    old = {product.name: product for product in folder.card.products}
    dropped = set(map(clean_name, remove))
    if unknown := sorted(dropped - old.keys()):
        raise InputError(f"{model}: has no product {listing(unknown)}")
    catalogue = read_catalogue(exemplars, photos) if exemplars else None
    catalogue = with_sizes(catalogue, sizes) if catalogue and sizes else catalogue
    if not (catalogue or dropped):
        raise InputError("nothing to do: give --exemplars or --remove")

    products = {name: product for name, product in old.items() if name not in dropped}
    taken = {str(product.id) for product in old.values()}
    for product in catalogue.products if catalogue else ():
        if product.name in products:
            product = replace(product, id=old[product.name].id, sku=product.sku or old[product.name].sku)
        elif str(product.id) in taken:
            product = replace(product, id=1 + max((int(id_) for id_ in taken if id_.isdigit()), default=0))
        products[product.name] = product
        taken.add(str(product.id))
    if not products:
        raise InputError(f"{model}: that would remove every product")

    names, stored = list(products), folder.record("views", Views)
    replaced = set(catalogue.names) if catalogue else set()
    views = stored.relabelled(["" if name in replaced else name for name in old], names)
    if catalogue:
        with tempfile.TemporaryDirectory() as scratch:
            catalogue = cut_out(catalogue, Path(scratch), segmenter).catalogue
        camera, (exact, quick) = folder.record("camera", Camera), open_encoders(folder)
        added = view_catalogue(catalogue, quick or exact, camera, _TURNS, unit=int(stored.unit.max()) + 1)
        views = Views.join([views, added.relabelled(catalogue.names, names)])
    crops = folder.record("crops", Crops) if folder.file("crops.safetensors").exists() else None
    with atomic(out) as copy:
        copy.mkdir()
        for file in filter(Path.is_file, folder.path.iterdir()):
            shutil.copyfile(folder.file(file.name), copy / file.name)
        write_arrays(copy, "views", vars(views))
        write_arrays(copy, "gallery", vars(Gallery.fit(views, crops)))
        write_card(copy, replace(folder.card, products=list(products.values())))
    return list(products.values())
