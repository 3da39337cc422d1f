"""A round's lesson from the sales log: which boxes are which products, and the gallery that follows from that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...gallery.calibration import fit_gallery
from ...gallery.gallery import Crops, Gallery
from ...gallery.taught import sides_shown, taught_views, whole_products, with_real_scatter
from ...gallery.views import Views
from ...structures import ACCEPT, Detections, Product
from ..sales.basket_match import CANDIDATE_SCORE, BasketMatch
from ..sales.claims import gallery_claims
from ..sales.log_match import LogMatch, match_log
from .groundwork import Groundwork
from .seen import SeenPhoto


@dataclass(frozen=True)
class MatchedPhoto:
    """A photo's candidate boxes, their match, and the number of items sold that a camera can see."""

    found: Detections
    match: BasketMatch
    sold: int


@dataclass(frozen=True)
class Teaching:
    """``products`` are those that have any ``views``. The log's others cannot be named."""

    products: list[Product]
    views: Views
    photos: Mapping[Path, MatchedPhoto]
    unseen: list[str]
    inseparable: list[list[str]]


def _exemplars(match: LogMatch, crops: Crops, whitened: np.ndarray, confident: np.ndarray, views: Views) -> Views:
    """The views, and the items that fitting sales have named."""
    labels, confirmed = match.column("labels"), match.column("confirmed")
    fits = np.concatenate([np.full(len(one.labels), one.fits) for one in match.baskets])
    twins = np.isin(labels, [product for group in match.inseparable for product in group])
    # A guess is better than no name at all, for a product that would otherwise have none.
    nameless = ~np.isin(labels, [-1, *views.label, *labels[fits & confirmed]]) & confident
    if not (taught := fits & (confirmed | match.column("deduced") | nameless)).any():
        return views
    items, labels, sure = crops[taught], labels[taught], (confirmed & ~twins)[taught]
    groups = sides_shown(whitened[taught], labels)
    groups += whole_products([rows for rows in groups if sure[rows].any()], labels)
    guesses = np.array([not sure[rows].any() for rows in groups])
    added = taught_views(items, groups, labels[[rows[0] for rows in groups]], guesses)
    return with_real_scatter(Views.join([views, added]), items[sure], labels[sure])


def teach(
    ground: Groundwork, guide: Gallery, photos: Sequence[SeenPhoto], crops_of: Callable[[SeenPhoto, Detections], Crops]
) -> Teaching:
    """``guide`` only lends its whitening."""
    names, photos = (
        [product.name for product in ground.products],
        [one for one in photos if str(one.path) in ground.sales],
    )
    found = [seen.detections[seen.detections.scores >= CANDIDATE_SCORE] for seen in photos]
    counts = np.array([[ground.sales[str(seen.path)].get(name, 0) for name in names] for seen in photos])
    parts = [crops_of(seen, boxes) for seen, boxes in zip(photos, found, strict=True) if len(boxes.boxes)]
    views, unseen, groups, matched = ground.views, [], [], {}
    if parts:
        crops, confident = Crops.join(parts), np.concatenate([one.scores for one in found]) >= ACCEPT
        claims, whitened = np.zeros((len(confident), len(names)), np.float32), guide.whitened(crops.features)
        if len(views.label):
            claims = gallery_claims(fit_gallery(views, crops[confident]), crops, len(names))
        described = np.isin(np.arange(len(names)), views.label[~views.is_guess])
        in_lengths = [replace(one, boxes=one.boxes / max(seen.size)) for seen, one in zip(photos, found, strict=True)]
        match = match_log(in_lengths, whitened, counts, claims, described)
        views, unseen, groups = _exemplars(match, crops, whitened, confident, views), match.unseen, match.inseparable
        counts[:, unseen] = 0
        for seen, boxes, basket, sold in zip(photos, found, match.baskets, counts.sum(1).tolist(), strict=True):
            matched[seen.path] = MatchedPhoto(boxes, basket, sold)
    if not len(views.label):
        # Nothing was found, and the model will fail its examination. It must still be a whole one, to say so.
        views = replace(ground.guide, label=0 * ground.guide.label, is_guess=~ground.guide.is_guess)
    products = [ground.products[label] for label in np.unique(views.label)]
    return Teaching(
        products,
        views.relabelled(names, [product.name for product in products]),
        matched,
        [names[label] for label in unseen],
        [[names[label] for label in group] for group in groups],
    )
