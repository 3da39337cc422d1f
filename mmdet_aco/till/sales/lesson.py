"""Learning from one sale at a time, with no training and no refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...gallery.gallery import Crops, Gallery, real_crops
from ...gallery.taught import rewhitened, sides_shown, taught_views, whole_products, with_real_scatter, with_taught
from ...gallery.views import Views
from ...io.errors import listing
from ...structures import ACCEPT
from ..reader import Reader
from .basket_match import CANDIDATE_SCORE, MISNAMED, match_basket
from .claims import gallery_claims

# So many items of one look must agree on a name before they overrule the gallery.
_QUORUM = 2
# The latest so many items of each product are used, so the work does not grow with the number of sales.
MOST_ITEMS, _FEWEST_ITEMS, _ITEMS_IN_ALL = 60, 4, 2000
_SAME_LOOK = 0.6


@dataclass(frozen=True)
class Lesson:
    """The items of one photo whose names its sale settles. ``fault`` says why the sale does not fit, if it does not.

    Attributes:
        boxes: In the pixels of the photo that was given.
        crops: None if there is no item.
    """

    names: list[str]
    boxes: np.ndarray
    crops: Crops | None
    fault: str


def lesson_of(reader: Reader, photo: np.ndarray, sold: Mapping[str, int]) -> Lesson:
    """Match a sale, by product name, to a BGR photo. The sale may be a correction, so it is believed."""
    assert reader.gallery is not None
    names, nothing = [product.name for product in reader.card.products], np.zeros((0, 4))
    if unknown := sorted(sold.keys() - set(names)):
        return Lesson([], nothing, None, f"the model has no product {listing(unknown)}")
    detections = reader.detector(photo)
    found = detections[detections.scores >= CANDIDATE_SCORE]
    if not len(found.boxes):
        return Lesson([], nothing, None, "no item was found" if sold else "")
    crops = real_crops(photo, found.boxes, reader.quick_encoder or reader.encoder)
    crops = replace(crops, footprints=reader.footprints(photo, found))
    claims = gallery_claims(reader.gallery, crops, len(names))
    match = match_basket(found, claims, np.array([sold.get(name, 0) for name in names]))

    # Of several doubtful items, each has its name if the gallery ranks it so, or if no other name is left for it.
    matched, confident = match.labels >= 0, found.scores >= ACCEPT
    ranked = matched & (claims[np.arange(len(claims)), match.labels] > 0)
    open_rows = matched & ~ranked
    complete = matched.sum() == sum(sold.values()) and not (confident & ~matched & ~match.spurious).any()
    settled = ranked | (open_rows & confident & (complete and len(set(match.labels[open_rows])) == 1))
    fault = "" if match.fault == MISNAMED and settled.sum() == sum(sold.values()) else match.fault
    taught = [names[label] for label in match.labels[settled]]
    return Lesson(taught, found.boxes[settled], crops[settled] if taught else None, fault)


def _latest_items(names: Sequence[str], lessons: Sequence[Lesson]) -> tuple[Crops, np.ndarray, np.ndarray] | None:
    """The items, their labels, and the sale that each is from."""
    label_of, parts = {name: label for label, name in enumerate(names)}, [one for one in lessons if one.crops]
    labels = np.array([label_of.get(name, -1) for lesson in parts for name in lesson.names], np.int64)
    if not len(products := np.unique(labels[labels >= 0])):
        return None
    kept, each = np.zeros(len(labels), bool), int(np.clip(_ITEMS_IN_ALL // len(products), _FEWEST_ITEMS, MOST_ITEMS))
    for label in products:
        kept[np.flatnonzero(labels == label)[-each:]] = True
    sales = np.repeat(np.arange(len(parts)), [len(lesson.names) for lesson in parts])
    return Crops.join([lesson.crops for lesson in parts if lesson.crops])[kept], labels[kept], sales[kept]


def _weighed(gallery: Gallery, items: Crops, labels: np.ndarray, sales: np.ndarray) -> tuple[Views | None, np.ndarray]:
    """The items' exemplars, and the rows of those items that are believed.

    One item that contradicts the gallery may be the cashier's slip. It renames its like only where the gallery was in
    doubt, and either way they are flagged until another sale settles it.
    """
    whitened, matches = gallery.whitened(items.features), gallery.match(items)
    read, sure = matches.labels[:, 0], matches.known(gallery.policy) & matches.clear(gallery.policy)
    believed, lone, lone_labels = [], [], []
    for rows in sides_shown(whitened, labels):
        first = rows[0]
        if (read[rows] == labels[first]).any() or len(set(sales[rows])) >= _QUORUM:
            believed.append(rows)
        elif not ((whitened @ whitened[first] > _SAME_LOOK) & (labels == read[first])).any():
            lone.append(rows)
            lone_labels.append(read[first] if sure[first] else labels[first])
    rows = np.concatenate([labels[:0], *believed])
    believed += whole_products(believed, labels)
    if not (groups := believed + lone):
        return None, rows
    named = np.array([*(labels[group[0]] for group in believed), *lone_labels])
    return taught_views(items, groups, named, np.arange(len(groups)) >= len(believed)), rows


def views_with_lessons(views: Views, gallery: Gallery, names: Sequence[str], lessons: Sequence[Lesson]) -> Views:
    """For a model that is to keep the lessons through any refit. ``gallery`` is that of the ``views`` alone."""
    if (latest := _latest_items(names, lessons)) is None:
        return views
    (items, labels, _), (taught, believed) = latest, _weighed(gallery, *latest)
    return with_real_scatter(Views.join([views, taught]), items[believed], labels[believed]) if taught else views


def contradicted(gallery: Gallery, names: Sequence[str], lessons: Sequence[Lesson]) -> bool:
    """Whether a sale gives an item another name than the gallery does."""
    latest = _latest_items(names, lessons)
    return latest is not None and bool((gallery.match(latest[0]).labels[:, 0] != latest[1]).any())


def with_lessons(reader: Reader, lessons: Sequence[Lesson]) -> Reader:
    """Give it the reader as it was opened, and all lessons that stand. To undo one, leave it out."""
    assert reader.gallery is not None
    if not (latest := _latest_items([product.name for product in reader.card.products], lessons)):
        return reader
    items, labels, _ = latest
    views, believed = _weighed(reader.gallery, *latest)
    if views is None:
        return reader
    return replace(
        reader, gallery=with_taught(rewhitened(reader.gallery, items[believed], labels[believed]), views, items)
    )
