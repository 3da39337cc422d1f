"""Learning from one sale at a time, with no training and no refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...gallery.gallery import Crops, Gallery, real_crops
from ...gallery.taught import sides_shown, taught_views, with_taught
from ...gallery.views import Views
from ...io.errors import listing
from ...structures import ACCEPT
from ..reader import Reader
from .basket_match import CANDIDATE_SCORE, MISNAMED, match_basket
from .claims import gallery_claims

# So many items of one look must agree on a name before they overrule the gallery.
_QUORUM = 2
# The latest so many items of each product are used, so the work does not grow with the number of sales.
MOST_ITEMS = 60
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


def lesson_views(gallery: Gallery, names: Sequence[str], lessons: Sequence[Lesson]) -> Views | None:
    """Exemplars from the lessons, oldest first, for a gallery of these product names that has had none of them.

    One item that contradicts the gallery may be the cashier's slip. It renames its like only where the gallery was in
    doubt, and either way they are flagged until another sale settles it.
    """
    label_of = {name: label for label, name in enumerate(names)}
    parts = [lesson for lesson in lessons if lesson.crops]
    labels = np.array([label_of.get(name, -1) for lesson in parts for name in lesson.names], np.int64)
    kept = np.zeros(len(labels), bool)
    for label in np.unique(labels[labels >= 0]):
        kept[np.flatnonzero(labels == label)[-MOST_ITEMS:]] = True
    if not kept.any():
        return None
    sale = np.repeat(np.arange(len(parts)), [len(lesson.names) for lesson in parts])[kept]
    items, labels = Crops.join([lesson.crops for lesson in parts if lesson.crops])[kept], labels[kept]
    whitened, matches = gallery.whitened(items.features), gallery.match(items)
    read, sure = matches.labels[:, 0], matches.known(gallery.policy) & matches.clear(gallery.policy)

    groups, names_given, guesses = [], [], []
    for rows in sides_shown(whitened, labels):
        label, votes = labels[rows[0]], len(set(sale[rows]))
        alike = whitened @ whitened[rows].T.mean(1) > _SAME_LOOK * np.linalg.norm(whitened[rows].mean(0))
        against = len(set(sale[alike & (labels != label) & (labels == read[rows[0]])]))
        agrees = (read[rows] == label).any()
        if not agrees and against >= votes:
            continue
        alone = not agrees and votes < _QUORUM
        groups.append(rows)
        names_given.append(read[rows[0]] if alone and sure[rows[0]] else label)
        guesses.append(alone)
    return taught_views(items, groups, np.array(names_given), np.array(guesses)) if groups else None


def with_lessons(reader: Reader, lessons: Sequence[Lesson]) -> Reader:
    """Give it the reader as it was opened, and all lessons that stand. To undo one, leave it out."""
    assert reader.gallery is not None
    views = lesson_views(reader.gallery, [product.name for product in reader.card.products], lessons)
    return replace(reader, gallery=with_taught(reader.gallery, views)) if views else reader
