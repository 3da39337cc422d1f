"""A checkout photo as the detector is to learn it. Whatever may be an item, and has no trusted box, is erased."""

import numpy as np

from ...gallery.matches import MatchPolicy
from ...io.photos import photo_size
from ...io.pseudo_labels import PseudoLabel
from ...structures import ACCEPT, Detections
from ..review import COUNT, TWICE, Evidence, Review
from ..sales.basket_match import UNSEEN
from .examination import found_items
from .seen import SeenPhoto
from .teaching import MatchedPhoto

_LEAST_TRUSTED = 0.6
# In a crowded basket an item is often hidden, and the rest can still be learnt.
_LEAST_MATCHED = 0.85


def _in_file(seen: SeenPhoto, trusted: Detections, doubtful: np.ndarray, rejected: str) -> PseudoLabel:
    size = photo_size(seen.path)
    factors, labels = np.tile(np.divide(size, seen.size), 2), np.zeros(len(trusted.boxes), np.int64)
    counts = np.array([trusted.count])
    return PseudoLabel(
        seen.path, size, trusted.boxes * factors, trusted.scores, labels, counts, doubtful * factors, rejected
    )


def label_by_sale(seen: SeenPhoto, evidence: Evidence, matched: MatchedPhoto) -> PseudoLabel:
    """The sale vouches for weak boxes, and where it fits, says that the other boxes are no items."""
    found, match = matched.found, matched.match
    trusted = match.confirmed | match.deduced | ((match.labels >= 0) & ((found.scores >= ACCEPT) | (not match.fault)))
    doubtful = found.boxes[~trusted & ~match.spurious]
    if match.fault:
        doubtful = np.concatenate([doubtful, evidence.photo.novel])
    nearly = match.fault == UNSEEN and trusted.sum() >= _LEAST_MATCHED * matched.sold
    rejected = "" if nearly else match.fault or ("" if trusted.any() else "no confident box")
    return _in_file(seen, found[trusted], doubtful, rejected)


def label_by_review(
    seen: SeenPhoto, evidence: Evidence, review: Review, sure: np.ndarray, policy: MatchPolicy
) -> PseudoLabel:
    """Where the number of items is certain every box is trusted, since the detector names nothing.

    A crowded basket's number seldom is, and then only the items that are in no doubt at all are.

    Args:
        sure: The second opinion's boxes.
    """
    detections = evidence.detections
    missed = sure[~found_items(sure, detections.boxes[review.billed])]
    trusted, doubtful = review.billed, np.concatenate([evidence.photo.novel, missed])
    if COUNT in review.reasons or TWICE in review.reasons or len(missed):
        trusted = review.billed & np.array([not doubts for doubts in review.doubts], bool)
        # What looks like no product stays, as a negative example.
        may_be_items = evidence.matches.product_like(policy) if evidence.matches else trusted
        doubtful = np.concatenate([doubtful, detections.boxes[may_be_items & ~trusted]])
    rejected = ""
    if not review.billed.any():
        rejected = "no confident box"
    elif trusted.sum() < _LEAST_TRUSTED * max(review.billed.sum(), round(detections.count or 0)):
        rejected = "too many of its items are in doubt"
    return _in_file(seen, detections[trusted], doubtful, rejected)
