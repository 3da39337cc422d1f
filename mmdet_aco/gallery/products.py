"""Changes to a model's list of products."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from ..io.coco import clean_name
from ..io.errors import InputError, listing, printable
from ..structures import Product
from .views import Views


def merged_products(old: Sequence[Product], new: Sequence[Product], retired: Sequence[Product] = ()) -> list[Product]:
    """The old products and then the new. One that is in both keeps its id, and whatever the new one leaves open.

    No new product takes the id of an old or a ``retired`` one.
    """
    products = {product.name: product for product in old}
    taken = {str(product.id) for product in (*old, *retired)}
    for product in new:
        if before := products.get(product.name):
            product = replace(before, **{key: value for key, value in asdict(product).items() if value and key != "id"})
        elif str(product.id) in taken:
            product = replace(product, id=1 + max((int(id_) for id_ in taken if id_.isdigit()), default=0))
        products[product.name] = product
        taken.add(str(product.id))
    return list(products.values())


def renamed_products(products: Sequence[Product], renames: Sequence[Sequence[str]]) -> list[Product]:
    """``renames`` are pairs of an old name and a new one. They take effect together, so two names can be swapped."""
    new_names = {clean_name(old): clean_name(new) for old, new in renames}
    if unknown := sorted(new_names.keys() - {product.name for product in products}):
        raise InputError(f"cannot rename {listing(unknown)}: the model has no such product")
    if len(new_names) < len(renames) or not all(new_names.values()):
        raise InputError("each product that is renamed needs one new name")
    result = [replace(product, name=new_names.get(product.name, product.name)) for product in products]
    if twice := [name for name, count in Counter(product.name for product in result).items() if count > 1]:
        raise InputError(f"renaming would leave two products called {listing(twice)}")
    return result


def changes(before: Sequence[Product], old: Views, after: Sequence[Product], new: Views) -> list[str]:
    """A line for each product that differs, given each model's products and views."""

    def facts(products: Sequence[Product], views: Views) -> dict[int | str, dict[str, object]]:
        photos, corrections = (
            np.bincount(views.label[rows], minlength=len(products))
            for rows in (~views.is_correction, views.is_correction)
        )
        return {
            product.id: asdict(product) | {"photos": photos[label], "corrections": corrections[label]}
            for label, product in enumerate(products)
        }

    was, now = facts(before, old), facts(after, new)
    lines = [f"Removed {was[id_]['name']}" for id_ in was if id_ not in now]
    for id_, product in now.items():
        if id_ not in was:
            lines.append(f"Added {product['name']}, photos: {product['photos']}")
        elif differences := [
            f"{key} from {was[id_][key] or 'none'} to {value or 'none'}"
            for key, value in product.items()
            if value != was[id_][key]
        ]:
            lines.append(f"Changed {was[id_]['name']}: {', '.join(differences)}")
    return list(map(printable, lines))
