"""What is on the bill, and whether a cashier must check it. Training and the till both ask here.

Shapes: N boxes, M regions.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..gallery.matches import Matches, MatchPolicy
from ..ops.boxes import areas, intersections
from ..structures import ACCEPT, Detections
from .basket import Reason
from .policy import ReviewPolicy

COUNT = Reason("count", "the number of items is uncertain: spread them out")
TWICE = Reason("duplicate", "one item may have been counted twice")
UNKNOWN = Reason("unknown", "an object is not in the catalogue")
UNEXPLAINED = Reason("unexplained", "something on the counter is not on the bill")
CUT = Reason("cut", "an item is cut by the edge of the photo")
VIEW_CHANGED = Reason("view_changed", "the camera's view has changed: put it back, or fit again")
BLURRED = Reason("blurred", "the photo is too blurred")
DARK = Reason("dark", "the photo is too dark")
WASHED_OUT = Reason("washed_out", "the photo is blank, in part or whole, or washed out")

# For a model that does not know its counter: a usual photo's brightness, and a contrast that only noise would give.
_ASSUMED_BRIGHTNESS, _BLANK_CONTRAST = 70, 0.5


@dataclass(frozen=True)
class PhotoEvidence:
    """What the photo as a whole shows.

    Attributes:
        clipped, blacked_out: The shares of it that are burnt out, and black.
        novel: ``(M, 4)`` boxes around whatever is unlike the counter, outside the confident boxes.
        novel_share: The share of the counter that they cover.
        layout_match: The counter's correlation with its usual look, if that is known.
    """

    brightness: float
    sharpness: float
    contrast: float
    clipped: float = 0.0
    blacked_out: float = 0.0
    short_side: float = np.inf
    novel: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))
    novel_share: float = 0.0
    layout_match: float | None = None


@dataclass(frozen=True)
class Evidence:
    """All that is measured in one photo.

    Attributes:
        detections: Confident boxes and weak ones.
        matches: The gallery's, for each box. None if the detector names the products itself, or there is no box.
        visible: ``(N,)``, 1 for an item inside the frame. For one at its edge, the area that shows over its
            product's, or 0 if that is unknown.
        split: ``(N,)``, whether the box and another may be parts of one item.
        itemness: ``(N,)``, how like the shop's goods the texture in the box is. 1 where that is unknown.
        recounted: A wider look has changed the boxes. That mends many a bill, and vouches for none.
    """

    detections: Detections
    matches: Matches | None
    visible: np.ndarray
    split: np.ndarray
    itemness: np.ndarray
    photo: PhotoEvidence
    recounted: bool = False


@dataclass(frozen=True)
class Review:
    """For each box: whether it is billed, its labels from best to worst and padded with -1, and its doubts."""

    billed: np.ndarray
    labels: np.ndarray
    doubts: list[tuple[Reason, ...]]
    reasons: list[Reason]
    unexplained: np.ndarray


def too_close(first: str, second: str) -> Reason:
    return Reason("ambiguous", f"cannot tell {first} from {second}")


def guessed(name: str) -> Reason:
    return Reason("ambiguous", f"the sales so far do not settle whether this is {name}")


def wrong_size(name: str) -> Reason:
    return Reason("size", f"{name} has the wrong size, or lies on or under another")


def _gallery_doubts(
    matches: Matches, labels: np.ndarray, detections: Detections, policy: MatchPolicy, names: Sequence[str]
) -> list[list[Reason]]:
    known, clear, twins = matches.known(policy), matches.clear(policy), matches.unsettled_twins(policy)
    confident = detections.scores >= ACCEPT
    misfit = matches.wrong_size(policy, confident, (detections.count or 0) - confident.sum() > policy.hidden_count)
    doubts: list[list[Reason]] = [[] for _ in labels]
    for row, (best, second, *_) in enumerate(labels):
        if not known[row]:
            doubts[row].append(UNKNOWN)
        elif matches.guessed[row]:
            doubts[row].append(guessed(names[best]))
        elif not clear[row]:
            doubts[row].append(too_close(names[best], names[second]))
        elif twins[row].any():
            doubts[row].append(too_close(names[best], names[matches.labels[row, twins[row].argmax()]]))
        elif misfit[row]:
            doubts[row].append(wrong_size(names[best]))
    return doubts


def _detector_doubts(detections: Detections, policy: ReviewPolicy, names: Sequence[str]) -> list[list[Reason]]:
    rows = zip(detections.labels, detections.runner_up, detections.runner_up_ratio, strict=True)
    return [
        [too_close(names[best], names[second])] if ratio > policy.max_runner_up_ratio else []
        for best, second, ratio in rows
    ]


def _billed(evidence: Evidence, matches: Matches, policy: ReviewPolicy, matching: MatchPolicy) -> np.ndarray:
    confident, count = evidence.detections.scores >= ACCEPT, evidence.detections.count
    products = confident & matches.product_like(matching)
    if policy.strangers_need_count:
        return products if count is not None and round(count) == products.sum() else confident
    # An unknown thing is billed as the best guess, since it is often a product face down. An arm or a table leg
    # runs off the frame, and a phone has none of the look of goods.
    like_goods = (evidence.visible > policy.min_visible) & (evidence.itemness > policy.max_itemness)
    return products & (matches.known(matching) | like_goods)


def _may_be_missed(evidence: Evidence, billed: np.ndarray, policy: ReviewPolicy, matching: MatchPolicy) -> bool:
    """Whether a weak box looks like an item that is not on the bill."""
    boxes, scores, matches = evidence.detections.boxes, evidence.detections.scores, evidence.matches
    if matches is None:
        return False
    shared = intersections(boxes, boxes[billed])
    apart = shared.sum(1) < policy.split_overlap * areas(boxes)
    # A box around a billed item and its shadow is no second item.
    holds = shared > policy.same_item_overlap * areas(boxes[billed])
    # Nor is a part of one that has its usual size.
    usual = abs(matches.usual_gap[billed]) <= matching.max_excess
    within = (shared > policy.same_item_overlap * areas(boxes)[:, None]) & usual
    repeats = ((holds | within) & (matches.labels[:, :1] == matches.labels[billed, 0])).any(1)
    likely = (matches.known(matching) & ~repeats & (scores >= policy.weak_score_on_item)) | (
        matches.product_like(matching) & apart
    )
    return bool((likely & (scores >= policy.weak_score) & (scores < ACCEPT)).any())


def _count_is_uncertain(evidence: Evidence, billed: np.ndarray, policy: ReviewPolicy, matching: MatchPolicy) -> bool:
    scores, count = evidence.detections.scores, evidence.detections.count
    if count is None:
        return bool(((scores >= policy.weak_score) & (scores < 1 - policy.weak_score)).any())
    return abs(count - billed.sum()) > policy.count_tolerance or _may_be_missed(evidence, billed, policy, matching)


def _photo_faults(photo: PhotoEvidence, empty: bool, policy: ReviewPolicy) -> list[Reason]:
    if photo.brightness < policy.min_brightness * (policy.brightness or _ASSUMED_BRIGHTNESS):
        return [DARK]
    if photo.short_side < policy.min_side:
        return [BLURRED]
    if policy.blacked_out is not None and photo.blacked_out > policy.blacked_out + policy.max_blacked_out:
        return [WASHED_OUT]
    if photo.clipped > policy.clipped + policy.max_clipped:
        return [WASHED_OUT]
    if photo.contrast < max(_BLANK_CONTRAST, policy.min_contrast * (policy.contrast or 0)):
        return [WASHED_OUT]
    least = policy.min_sharpness_empty if empty else policy.min_sharpness
    return [BLURRED] if policy.sharpness and photo.sharpness < least * policy.sharpness else []


def _view_has_changed(evidence: Evidence, billed: np.ndarray, policy: ReviewPolicy, matching: MatchPolicy) -> bool:
    photo = evidence.photo
    if photo.novel_share > policy.max_novel_share:
        return True
    least_match = policy.min_layout_match
    if least_match is not None and photo.layout_match is not None and photo.layout_match < least_match:
        return True
    if evidence.matches is None:
        return False
    gaps = evidence.matches.usual_gap[billed]
    gaps = gaps[np.isfinite(gaps)]
    # One item of the wrong size is another pack. If all are, the camera is nearer or further.
    return len(gaps) > 1 and bool(max(gaps.min(), -gaps.max()) > matching.max_usual_gap)


def review(evidence: Evidence, policy: ReviewPolicy, matching: MatchPolicy, names: Sequence[str]) -> Review:
    detections, matches = evidence.detections, evidence.matches
    confident = detections.scores >= ACCEPT
    if matches is None:
        labels = np.c_[detections.labels, detections.runner_up]
        billed = confident
    else:
        labels = matches.labels_in_basket(policy.for_naming(matching), confident)
        billed = _billed(evidence, matches, policy, matching)
    policy, matching = policy.with_caution(matching)
    if matches is None:
        doubts = _detector_doubts(detections, policy, names)
    else:
        doubts = _gallery_doubts(matches, labels, detections, matching, names)
    for row in np.flatnonzero(evidence.visible <= policy.min_visible):
        doubts[row].append(CUT)
    for row in np.flatnonzero(evidence.visible > np.exp(2 * matching.max_usual_gap)):
        # Even the part that is in the frame is larger than its product.
        doubts[row].append(wrong_size(names[labels[row, 0]]))
    for row in np.flatnonzero(evidence.split):
        doubts[row].append(TWICE)
    unexplained = np.concatenate([detections.boxes[confident & ~billed], evidence.photo.novel])

    faults = _photo_faults(evidence.photo, not billed.any(), policy)
    reasons = [doubt for row in np.flatnonzero(billed) for doubt in doubts[row]]
    if evidence.recounted or _count_is_uncertain(evidence, billed, policy, matching):
        reasons.insert(0, COUNT)
    if len(unexplained):
        reasons.append(UNEXPLAINED)
    # A moved camera does no harm to a basket that is read cleanly, unless a name or an empty bill rests on the view.
    rests_on_view = not billed.any() or (matches is not None and matches.twins[billed].any())
    if not faults and (reasons or rests_on_view) and _view_has_changed(evidence, billed, policy, matching):
        faults = [VIEW_CHANGED]
    if policy.failure:
        faults.insert(0, Reason("unfit", policy.failure))
    return Review(billed, labels, list(map(tuple, doubts)), list(dict.fromkeys(faults + reasons)), unexplained)
