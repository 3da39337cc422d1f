"""Whether a fitted till can be trusted, judged against what its detector had no part in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...gallery.calibration import FEWEST_CROPS
from ...gallery.gallery import Gallery
from ...ops.boxes import areas, intersections, overlaps
from ..review import Evidence, Review
from .calibration import Calibrated
from .second_opinion import FEWEST_SURE, SecondOpinion

# The second opinion makes mistakes too, about one in twenty.
_LEAST_FOUND = 0.8
# A detector and a density map that know nothing agree on fewer photos than this, even within this share.
_LEAST_AGREED, _COUNT_ERROR = 0.5, 0.15
# Face-down and hidden items are not recognised without help from other real crops, but some always are.
_LEAST_RECOGNISED = 0.2
# With the sales of other baskets, up to about this share of a small catalogue is confirmed by chance.
_LEAST_CONFIRMED = 0.6

_FAILURES = {
    "empty": "it found almost no items in the checkout photos",
    "catalogue": "the items in the checkout photos do not look like the catalogue's products",
    "missed": "it misses or splits items that are plain to see",
    "sales": "the items in the checkout photos do not follow the sales log",
    "count": "it cannot count the items in most photos",
}
_REMEDIES = {
    "empty": "Check that the photos show baskets of these products, and fit again with more time.",
    "catalogue": "Check that the catalogue is this shop's, and that the cut-outs in the report are whole products.",
    "missed": "Fit again with more time, and check that the cut-outs in the report are whole products.",
    "sales": "Check that each sale is tied to its own photo, in set_aside.csv, or give catalogue photos too.",
    "count": "Fit again with more time, or with photos in which the items lie further apart.",
}
_ADVICE = {
    "count": "The items are hard to count: spread them out, or fit for longer.",
    "duplicate": "Some items get two boxes: fit for longer.",
    "unknown": "Many items are unlike their catalogue photos: photograph every side of them, and enroll those.",
    "ambiguous": "Some products look alike, or have too few sales: photograph them on the counter, and enroll those.",
    "size": "Items are often partly hidden, or come in a size that the catalogue lacks.",
    "unexplained": "There are often other things in view: clear the counter, or give photos of it with --backgrounds.",
    "cut": "Items often lie over the edge of the photo: move the camera back.",
    "view_changed": "The view varies: fix the camera.",
}


@dataclass(frozen=True)
class Examination:
    """Counts over the checkout photos.

    Attributes:
        sure, found: The second opinion's items, and those of them that have one box on the bill.
        items, recognised: The items on the bills, and those that the catalogue alone is enough to name.
        agreed, passed: The photos whose density map about agrees with the bill, and those that need no review.
        commonest_reason: The code that most often sends a photo for review.
        sold, confirmed: The items in the sales, and those with a box that other photos give the same name. Sales
            examine a till better than a second opinion does, and then take its place.
    """

    sure: int
    found: int
    items: int
    recognised: int
    photos: int
    agreed: int
    passed: int
    commonest_reason: str
    sold: int = 0
    confirmed: int = 0

    @property
    def cause(self) -> str:
        """Why the till fails, as a key of ``_FAILURES``. Empty if it does not."""
        if self.items < FEWEST_CROPS:
            return "empty"
        if self.sold:
            if self.confirmed < _LEAST_CONFIRMED * self.sold:
                return "sales"
        elif self.recognised < _LEAST_RECOGNISED * self.items:
            # Parts of items are not recognised either, and then the second opinion knows more than the till.
            return "missed" if self.sure >= 3 * FEWEST_SURE else "catalogue"
        elif self.sure >= FEWEST_SURE and self.found < _LEAST_FOUND * self.sure:
            return "missed"
        return "count" if self.agreed < _LEAST_AGREED * self.photos else ""

    @property
    def failure(self) -> str:
        """What a receipt says of a till that fails."""
        return f"this model failed its examination: {_FAILURES[self.cause]}" if self.cause else ""

    def verdict(self) -> str:
        """In a shopkeeper's words, with what to do about it."""
        if self.cause:
            return f"NOT READY: {_FAILURES[self.cause]}, so every basket will need review. {_REMEDIES[self.cause]}"
        passing = f"{self.passed} of {self.photos} of your checkout photos pass without review"
        if self.passed >= 0.75 * self.photos:
            return f"READY: {passing}. Check its first bills against your own before you rely on it."
        advice = _ADVICE.get(self.commonest_reason, "Many photos are blurred or badly lit.")
        return f"NEEDS A CASHIER: {passing}. {advice}"


def found_items(sure: np.ndarray, billed: np.ndarray) -> np.ndarray:
    """Which of the second opinion's boxes have one billed box to themselves.

    A mask may lack a bottle's cap, or be only a pack's label, so a box that holds it counts unless it holds others.
    """
    holds = intersections(sure, billed) > 0.7 * areas(sure)[:, None]
    matched = (overlaps(sure, billed) > 0.5).any(1)
    return matched | (holds & (holds.sum(0) == 1)).any(1)


def _count_agrees(evidence: Evidence, review: Review) -> bool:
    items = int(review.billed.sum())
    return abs((evidence.detections.count or 0) - items) <= max(0.5, _COUNT_ERROR * items)


def examine(
    till: Calibrated, reviews: Sequence[Review], opinion: SecondOpinion, catalogue_alone: Gallery
) -> Examination:
    billed = {
        seen.path: (seen.size, evidence.detections.boxes[review.billed])
        for seen, evidence, review in zip(till.photos, till.evidence, reviews, strict=True)
    }
    examined = [(one, *billed[one.path.resolve()]) for one in opinion.photos if one.path.resolve() in billed]
    found = [hit for one, size, boxes in examined for hit in found_items(one.boxes_in(size), boxes)]
    recognised = catalogue_alone.match(till.crops).known(catalogue_alone.policy) if till.crops else np.zeros(0)
    matched = list(till.teaching.photos.values()) if till.teaching else []
    codes = Counter(code for review in reviews for code in {reason.code for reason in review.reasons})
    return Examination(
        sure=len(found),
        found=int(sum(found)),
        items=len(recognised),
        recognised=int(recognised.sum()),
        photos=len(reviews),
        agreed=sum(map(_count_agrees, till.evidence, reviews)),
        passed=sum(not review.reasons for review in reviews),
        commonest_reason=max(sorted(codes), key=codes.__getitem__, default=""),
        sold=sum(one.sold for one in matched),
        confirmed=sum(int(one.match.confirmed.sum()) for one in matched if one.match.fits),
    )
