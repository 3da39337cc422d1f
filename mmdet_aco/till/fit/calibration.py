"""From a trained detector to a whole till, calibrated on the checkout photos by the path that the till itself takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...evaluation.thresholds import count_gain, threshold_from_counts
from ...gallery.calibration import fit_gallery
from ...gallery.gallery import Crops, Gallery
from ...gallery.recall import fit_recall, keys_of
from ...gallery.views import Views
from ...inference.detector import Detector, on_one_scale
from ...inference.quality import blacked_out, brightness, clipped, sharpness
from ...io.photos import evenly
from ...ops.boxes import areas
from ...structures import ACCEPT, Detections
from ..counter import confident_footprints, itemness
from ..policy import ReviewPolicy
from ..reader import Reader
from ..review import Evidence
from .counter_fit import CounterSample, fit_counter
from .groundwork import Groundwork
from .seen import CropCache, SeenPhoto, see
from .teaching import Teaching, teach

_OFTEN_REPEATED = 0.5
# As a share of a usual item's box.
_HIDING_GLARE = 0.25
_MAX_CROPS, _EMPTY_PHOTOS = 2000, 32
# GFL's score is a box's expected IoU with an item, so where it parts items from clutter hardly depends on the shop.
# Left free, the threshold and the count's gain can agree with each other on half of a crowded basket.
_USUAL_THRESHOLD, _THRESHOLDS = 0.38, (0.32, 0.52)


@dataclass(frozen=True)
class Calibrated:
    """A till, what its gallery was fitted on, and its evidence on each checkout photo. ``teaching`` needs sales."""

    reader: Reader
    views: Views
    teaching: Teaching | None
    crops: Crops | None
    photos: list[SeenPhoto]
    evidence: list[Evidence]


def _usual_quality(photos: Sequence[SeenPhoto]) -> dict[str, Any]:
    """Fields of ``ReviewPolicy``."""
    pixels = (seen.pixels() for seen in evenly(photos, 32))
    rows = np.array([[sharpness(photo), brightness(photo), clipped(photo), blacked_out(photo)] for photo in pixels])
    usual = dict(zip(("sharpness", "brightness", "clipped"), np.median(rows[:, :3], axis=0).tolist(), strict=True))
    items = np.concatenate([areas(seen.detections.sure.boxes) / np.prod(seen.size) for seen in photos])
    if len(items):
        # Glare may vary twice as much as it has, and then by less than would hide an item.
        glare = 2 * (rows[:, 2].max() - usual["clipped"]) + _HIDING_GLARE * np.median(items)
        usual["max_clipped"] = min(ReviewPolicy.max_clipped, float(glare))
    return usual | {"blacked_out": float(rows[:, 3].max())}


def repeat_buying(reader: Reader, evidence: Sequence[Evidence]) -> float:
    """From the share of surely named items whose product is in their basket twice."""
    assert reader.gallery is not None
    policy, repeated = reader.gallery.policy, []
    for one in evidence:
        if matches := one.matches:
            labels = matches.labels[
                (one.detections.scores >= ACCEPT) & matches.known(policy) & matches.clear(policy), 0
            ]
            repeated += ((labels[:, None] == labels).sum(1) > 1).tolist()
    return float(min(1, np.mean(repeated) / _OFTEN_REPEATED)) if repeated else 1.0


def _keys(seen: SeenPhoto) -> np.ndarray:
    assert seen.detections.patches is not None
    return keys_of(seen.pixels(), seen.detections.patches, seen.detections.sure.boxes)


def calibrate(raw: Detector, paths: Sequence[Path], ground: Groundwork, guide: Gallery, embed: CropCache) -> Calibrated:
    """Calibrate on the checkout photos, their sales if there are any, and the photos of the bare counter.

    ``raw`` has ``ACCEPT`` for its threshold and 1 for its count's gain, so its numbers are the network's own.
    """
    empties = list(map(Path, evenly(ground.empties, _EMPTY_PHOTOS)))
    photos = see(raw, paths)
    scores, counts = [seen.detections.scores for seen in photos], [seen.detections.count or 0 for seen in photos]
    gain = count_gain(scores, counts, _USUAL_THRESHOLD)
    threshold = float(np.clip(threshold_from_counts(scores, [count * gain for count in counts]), *_THRESHOLDS))
    photos = [replace(seen, detections=on_one_scale(seen.detections, threshold, gain)) for seen in photos]

    policy = ReviewPolicy(count_tolerance=0.5)

    def sample(seen: SeenPhoto) -> CounterSample:
        things = seen.detections[seen.detections.scores >= policy.weak_score]
        return CounterSample.of(seen.pixels(), things)

    bare = [CounterSample.of(seen.pixels(), seen.detections[:0]) for seen in see(raw, empties)]
    counter, measured = fit_counter(list(map(sample, photos)), bare)
    policy = replace(policy, **_usual_quality(photos), **measured)

    def crops_of(seen: SeenPhoto, found: Detections) -> Crops:
        assert found.patches is not None
        covered = confident_footprints(itemness(found.patches, counter), found, seen.size)
        return replace(embed(seen, found.boxes), footprints=covered.astype(np.float32))

    teaching = teach(ground, guide, photos, crops_of) if ground.sales else None
    products, views = (teaching.products, teaching.views) if teaching else (ground.products, ground.views)
    detector = Detector(raw.network, replace(raw.card, products=products, threshold=threshold, count_gain=gain))
    with_items = [seen for seen in photos if len(seen.detections.sure.boxes)]
    parts = [crops_of(seen, seen.detections.sure) for seen in with_items]
    kept = np.array(evenly(range(sum(len(part.sides) for part in parts)), _MAX_CROPS))
    crops = Crops.join(parts)[kept] if parts else None
    gallery = fit_gallery(views, crops)
    reader = Reader(detector, policy, gallery, counter, embed.encoder)
    evidence = [reader.evidence(seen.pixels(), seen.detections, embed=partial(embed, seen)) for seen in photos]
    reader = replace(reader, policy=replace(policy, repeat_buying=repeat_buying(reader, evidence)))
    if crops and embed.encoder and gallery.calibrated:
        keys = np.concatenate([_keys(seen) for seen in with_items])[kept]
        reader = replace(reader, recall=fit_recall(keys, crops.features, gallery.memory_labels))
    return Calibrated(reader, views, teaching, crops, photos, evidence)
