"""One photo's boxes against its sale.

Shapes: N boxes, K products. A *claim* is how strongly other evidence says that a box is a product, from 0 to about 1.
"""

from dataclasses import dataclass

import numpy as np

from ...ops.assignment import assign
from ...ops.boxes import areas, intersections, overlaps
from ...structures import ACCEPT, Detections

UNSEEN = "an item that was sold is not in the photo"
UNSOLD = "an item in the photo was not sold"
MISNAMED = "an item looks like another product than was sold"

# From this score up, a box is a candidate: the sale may vouch for one that the till would not bill.
CANDIDATE_SCORE = 0.3
# Scores past this say no more about whether a box is an item.
_SURE_SCORE = 0.7
_WEAK_CLAIM, _STRONG_CLAIM = 0.2, 0.45
# Two boxes that share this much of the smaller may be one item.
_SAME_ITEM = 0.6
_NESTED = 0.85
_APART = 0.1


@dataclass(frozen=True)
class BasketMatch:
    """For each box, unless said otherwise.

    Attributes:
        labels: The product that it was matched to, or -1.
        confirmed: Other evidence gives it that name too.
        deduced: Nothing else is known of it, but it is all that remains of a sale that fits.
        spurious: It is on no line, and is clutter or part of a matched item.
        fault: Why the sale does not fit the photo. Empty if it does.
    """

    labels: np.ndarray
    confirmed: np.ndarray
    deduced: np.ndarray
    spurious: np.ndarray
    fault: str

    @property
    def fits(self) -> bool:
        """Whether nothing in the photo contradicts the sale. An item that was sold may still be out of sight."""
        return self.fault not in (MISNAMED, UNSOLD)


def _labels(found: Detections, claims: np.ndarray, counts: np.ndarray, shared: np.ndarray) -> np.ndarray:
    # A confident box needs no claim, and a weak one needs more of a claim the weaker it is.
    confident = found.scores >= ACCEPT
    # Most weak boxes are parts of confident ones. One that lies apart may be the item that the detector must learn.
    apart = ~(shared & confident).any(1)
    presence = found.scores.clip(max=_SURE_SCORE) - ACCEPT + np.select([confident, apart], [0.01, _APART], -_WEAK_CLAIM)
    # A picture on a pack must not stand in for an item that is hidden.
    sizes = areas(found.boxes)
    nested = (
        (intersections(found.boxes, found.boxes) > _NESTED * sizes[:, None]) & (sizes[:, None] < sizes) & confident
    ).any(1)
    merit = claims.clip(0) + np.where(nested, np.minimum(presence, -_STRONG_CLAIM), presence)[:, None]
    while True:
        labels = assign(merit, counts)
        # A product that was scanned twice must not get its second line from a weak box on the same item.
        repeats = (shared & (labels[:, None] == labels) & (found.scores[:, None] < found.scores)).any(1)
        if not (repeats := repeats & (labels >= 0) & ~confident).any():
            return labels
        merit[repeats] = 0


def match_basket(found: Detections, claims: np.ndarray, counts: np.ndarray) -> BasketMatch:
    """``found`` are the candidates, ``claims`` are ``(N, K)``, and ``counts`` the ``(K,)`` quantities sold."""
    shared = overlaps(found.boxes, found.boxes, "smaller") > _SAME_ITEM
    labels = _labels(found, claims, counts, shared)
    matched, confident = labels >= 0, found.scores >= ACCEPT
    best, own = claims.max(1, initial=0), claims[np.arange(len(labels)), labels]
    confirmed = matched & (own >= np.maximum(best, _WEAK_CLAIM))
    disputed = matched & (best - own.clip(0) > _STRONG_CLAIM)
    part = (shared & matched & (labels == claims.argmax(1)[:, None])).any(1)
    unsold = ~matched & confident & ~part & (best >= _STRONG_CLAIM)

    fault = ""
    if disputed.any():
        fault = MISNAMED
    elif matched.sum() < counts.sum():
        fault = UNSEEN
    elif unsold.any():
        fault = UNSOLD
    open_rows = matched & ~confirmed
    no_other_way = len(set(labels[open_rows])) == 1 and not (confident & ~matched & ~part).any()
    deduced = open_rows & confident & (no_other_way and not fault)
    spurious = ~matched & (part | (best < _WEAK_CLAIM)) & (not fault)
    return BasketMatch(labels, confirmed, deduced, spurious, fault)
