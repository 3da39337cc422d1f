"""Many photos against their sales, when nothing need be known of the products beforehand.

Shapes: N candidate boxes in all, P photos, K products.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...gallery.gallery import normalised
from ...ops.boxes import areas
from ...structures import ACCEPT, Detections
from .basket_match import CANDIDATE_SCORE, BasketMatch, match_basket
from .regression import LeaveOnePhotoOut, kernel, scores_from_baskets

_PASSES = 5
# A claim is at most this, and this many times what whole baskets give it.
_UNSUPPORTED, _BASKET_SUPPORT = 0.1, 2.0
# A product that has a confident box for fewer of its units than this is one that no camera sees.
_LEAST_SEEN = 0.4
# The catalogue's say in a claim, which shrinks as a product's own sales grow past this many.
_CATALOGUE_SALES = 2


@dataclass(frozen=True)
class LogMatch:
    """A match for each photo.

    Attributes:
        unseen: Products such as bags, whose lines were passed over.
        inseparable: Groups of products that nothing tells apart, since they were only ever sold together.
    """

    baskets: list[BasketMatch]
    unseen: list[int]
    inseparable: list[list[int]]

    def column(self, name: str) -> np.ndarray:
        """A field of every basket, for all N boxes."""
        return np.concatenate([getattr(basket, name) for basket in self.baskets])


def _sold_together(present: np.ndarray, products: np.ndarray) -> list[list[int]]:
    groups = defaultdict(list)
    for product in products.tolist():
        groups[present[:, product].tobytes()].append(product)
    return [group for group in groups.values() if len(group) > 1]


def _inseparable(baskets: Sequence[BasketMatch], counts: np.ndarray, described: np.ndarray) -> list[list[int]]:
    """What does not fit its photo may be the log's mistake, and then separates nothing: a sale, or an unseen line."""
    fitting = [basket.fits for basket in baskets]
    matched = np.array([np.isin(np.arange(len(described)), basket.labels) for basket in baskets])[fitting]
    groups = (
        _sold_together(present, np.flatnonzero(present.any(0) & ~described))
        for present in (counts[fitting] > 0, matched)
    )
    return [list(group) for group in dict.fromkeys(tuple(group) for found in groups for group in found)]


def match_log(
    found: Sequence[Detections], whitened: np.ndarray, counts: np.ndarray, catalogue: np.ndarray, described: np.ndarray
) -> LogMatch:
    """Regress on whole baskets for a first guess, and then match and regress on items in turn.

    Args:
        found: Each photo's candidates, in photo lengths.
        whitened: Their ``(N, D)`` features.
        counts: ``(P, K)``, what was sold.
        catalogue: ``(N, K)`` claims from what is known beforehand, which is of the ``described`` products.
    """
    photo = np.repeat(np.arange(len(found)), [len(one.boxes) for one in found])
    boxes, scores = (np.concatenate([getattr(one, name) for one in found]) for name in ("boxes", "scores"))
    weights = np.interp(scores, (CANDIDATE_SCORE, 2 * CANDIDATE_SCORE), (0, 1))
    centred = whitened - weights @ whitened / (weights.sum() + 1)
    alike = kernel(normalised(centred), np.log(areas(boxes) + 1e-9) / 2)
    left_out, starts = LeaveOnePhotoOut(alike, photo), np.searchsorted(photo, np.arange(1, len(found)))
    # A product's first sale has no other to vouch for it.
    say = described * np.maximum(0.5, _CATALOGUE_SALES / (_CATALOGUE_SALES + (counts > 0).sum(0) - 1).clip(1)).clip(
        max=1
    )

    def matched(counts: np.ndarray) -> list[BasketMatch]:
        learnt = by_baskets = scores_from_baskets(alike, photo, weights, counts)
        for _ in range(_PASSES):
            claims = np.maximum(learnt, (1 - say) * learnt + say * catalogue)
            baskets = list(map(match_basket, found, np.split(claims, starts), counts))
            by_items = left_out(np.concatenate([basket.labels for basket in baskets]), counts.shape[1])
            # Near copies of a wrongly named box would vouch for one another. Whole baskets are not misled so.
            supported = np.minimum(by_items, _BASKET_SUPPORT * by_baskets.clip(0) + _UNSUPPORTED)
            learnt = np.where(counts[photo] > 0, supported, by_items)
        return baskets

    baskets = matched(counts)
    labels = np.concatenate([basket.labels for basket in baskets])
    seen = np.bincount(labels[(labels >= 0) & (scores >= ACCEPT)], minlength=counts.shape[1])
    unseen = (seen < _LEAST_SEEN * counts.sum(0)) & ~described
    if unseen.any():
        baskets = matched(counts * ~unseen)
    inseparable = [group for group in _inseparable(baskets, counts, described) if not unseen[group].all()]
    return LogMatch(baskets, np.flatnonzero(unseen).tolist(), inseparable)
