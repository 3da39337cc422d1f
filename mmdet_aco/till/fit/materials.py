"""What a round's checkout photos lend to the next round's scenes: real items, and the real counter."""

from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ...io.photos import evenly, read_photo, resize, size_of, with_long_side
from ...ops.boxes import areas, overlaps
from ...synthesis.backgrounds import foreground
from ...synthesis.coarse import main_region
from ...synthesis.regions import erased
from ..counter import within
from ..review import Review
from .calibration import Calibrated

_SPRITES_PER_PRODUCT = 12
_COUNTERS = 32
# With more of the counter than this unlike the recovered surface, the difference does not outline items.
_MOST_CHANGED = 0.15


def _sprites(photo: np.ndarray, surface: np.ndarray, boxes: np.ndarray, usable: np.ndarray) -> dict[int, np.ndarray]:
    """By row, the ``usable`` boxes' items that differ cleanly from the surface."""
    changed, sprites = foreground(photo, resize(surface, size_of(photo))), {}
    if (changed & ~within(boxes, size_of(photo), changed.shape)).mean() > _MOST_CHANGED:
        return {}
    for row in np.flatnonzero(usable).tolist():
        left, top, right, bottom = boxes[row].round().astype(int)
        region = main_region(changed[top:bottom, left:right])
        if region.any() and np.prod(cv2.boundingRect(region)[2:]) > 0.85 * region.size:
            hull = cv2.convexHull(cv2.findNonZero(region))
            if cv2.countNonZero(region) > 0.9 * cv2.contourArea(hull):
                sprites[row] = np.dstack([photo[top:bottom, left:right], region * 255])
    return sprites


def real_items(
    till: Calibrated, reviews: Sequence[Review], surface: np.ndarray, long_side: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Labels and sprites of items that are in no doubt and lie apart from the others."""
    taken: Counter[int] = Counter()
    for index in np.random.default_rng(0).permutation(len(reviews)):
        seen, review, boxes = till.photos[index], reviews[index], till.evidence[index].detections.boxes
        labels = review.labels[:, 0].tolist()
        wanted = [
            not doubts and taken[label] < _SPRITES_PER_PRODUCT
            for doubts, label in zip(review.doubts, labels, strict=True)
        ]
        apart = (overlaps(boxes, boxes, "smaller") > 0.03).sum(1) == 1
        usable = review.billed & np.array(wanted, bool) & apart & (till.evidence[index].visible == 1)
        if usable.any():
            photo = read_photo(seen.path, with_long_side(seen.size, long_side))
            for row, sprite in _sprites(photo, surface, boxes * long_side / max(seen.size), usable).items():
                taken[labels[row]] += 1
                yield labels[row], sprite


def real_counters(till: Calibrated, long_side: int) -> Iterator[np.ndarray]:
    """Photos with all that may be an item painted out. What looks like no product stays, as a negative example."""
    assert till.reader.gallery is not None
    covered = [
        areas(evidence.detections.boxes).sum() / np.prod(seen.size)
        for seen, evidence in zip(till.photos, till.evidence, strict=True)
    ]
    # An item that was sold and not found would be taught as part of the counter.
    matched = till.teaching.photos if till.teaching else {}
    whole = np.array([not (seen.path in matched and matched[seen.path].match.fault) for seen in till.photos])
    for index in evenly(np.flatnonzero(whole & (covered <= np.median(covered))).tolist(), _COUNTERS):
        seen, evidence = till.photos[index], till.evidence[index]
        boxes = evidence.detections.boxes
        if evidence.matches is not None:
            boxes = boxes[evidence.matches.product_like(till.reader.gallery.policy)]
        photo = read_photo(seen.path, with_long_side(seen.size, long_side))
        mask = within(np.concatenate([boxes, evidence.photo.novel]), seen.size, photo.shape)
        yield erased(photo, mask.astype(np.uint8))
