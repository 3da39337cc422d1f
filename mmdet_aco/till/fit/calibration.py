"""From a trained detector to a whole till, calibrated on the checkout photos by the path that the till itself takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...evaluation.thresholds import count_gain, threshold_from_counts
from ...gallery.calibration import fit_gallery
from ...gallery.gallery import Crops, real_crops
from ...gallery.views import Views
from ...inference.batches import detect_photos
from ...inference.crops import Encoder
from ...inference.detector import Detector, on_one_scale
from ...inference.quality import blacked_out, brightness, clipped, sharpness
from ...io.errors import or_raise
from ...io.photos import evenly, read_photo
from ...ops.boxes import overlaps
from ...structures import Detections
from ..counter import footprints, itemness
from ..policy import ReviewPolicy
from ..reader import Reader
from ..review import Evidence
from .counter_fit import CounterSample, fit_counter

_MAX_CROPS = 2000
_SAME_BOX = 0.85
# GFL's score is a box's expected IoU with an item, so where it parts items from clutter hardly depends on the shop.
# Left free, the threshold and the count's gain can agree with each other on half of a crowded basket.
_USUAL_THRESHOLD, _THRESHOLDS = 0.38, (0.32, 0.52)


@dataclass(frozen=True)
class SeenPhoto:
    """A photo's detections, in its pixels at ``size``, to which the till would decode it."""

    path: Path
    size: tuple[int, int]
    detections: Detections

    def pixels(self) -> np.ndarray:
        return read_photo(self.path, self.size)


class CropCache:
    """Embeds boxes. One that has hardly moved since the last round keeps its features."""

    def __init__(self, encoder: Encoder | None) -> None:
        self.encoder = encoder
        self._known: dict[Path, tuple[np.ndarray, np.ndarray]] = {}

    def __call__(self, seen: SeenPhoto, boxes: np.ndarray) -> Crops:
        wanted = boxes / max(seen.size)
        known, features = self._known.get(seen.path, (np.zeros((0, 4)), None))
        if (new := overlaps(wanted, known).max(1, initial=0) < _SAME_BOX).any():
            added = real_crops(seen.pixels(), boxes[new], self.encoder).features
            known = np.concatenate([known, wanted[new]])
            features = added if features is None else np.concatenate([features, added])
            self._known[seen.path] = known, features
        assert features is not None
        return Crops.of(features[overlaps(wanted, known).argmax(1)], boxes, seen.size)


@dataclass(frozen=True)
class Calibrated:
    """A till, the real crops that its gallery was fitted on, and its evidence on each checkout photo."""

    reader: Reader
    crops: Crops | None
    photos: list[SeenPhoto]
    evidence: list[Evidence]


def see(detector: Detector, paths: Sequence[Path]) -> list[SeenPhoto]:
    photos = []
    for path, seen in zip(paths, map(or_raise, detect_photos(detector, paths)), strict=True):
        assert seen.detections.patches is not None
        detections = replace(seen.detections, patches=seen.detections.patches.astype(np.float16))
        photos.append(SeenPhoto(path, seen.photo.shape[1::-1], detections))  # type: ignore[arg-type]
    return photos


def _usual_quality(photos: Sequence[SeenPhoto]) -> dict[str, Any]:
    pixels = (seen.pixels() for seen in evenly(photos, 32))
    rows = np.array([[sharpness(photo), brightness(photo), clipped(photo), blacked_out(photo)] for photo in pixels])
    usual = dict(zip(("sharpness", "brightness", "clipped"), np.median(rows[:, :3], axis=0).tolist(), strict=True))
    return usual | {"blacked_out": float(rows[:, 3].max())}


def calibrate(
    raw: Detector, paths: Sequence[Path], empties: Sequence[Path], views: Views, embed: CropCache
) -> Calibrated:
    """Calibrate on the checkout photos and any ``empties`` of the bare counter.

    ``raw`` has ``ACCEPT`` for its threshold and 1 for its count's gain, so its numbers are the network's own.
    """
    photos = see(raw, paths)
    scores, counts = [seen.detections.scores for seen in photos], [seen.detections.count or 0 for seen in photos]
    gain = count_gain(scores, counts, _USUAL_THRESHOLD)
    threshold = float(np.clip(threshold_from_counts(scores, [count * gain for count in counts]), *_THRESHOLDS))
    photos = [replace(seen, detections=on_one_scale(seen.detections, threshold, gain)) for seen in photos]
    detector = Detector(raw.network, replace(raw.card, threshold=threshold, count_gain=gain))

    policy = ReviewPolicy(count_tolerance=0.5)

    def sample(seen: SeenPhoto) -> CounterSample:
        things = seen.detections[seen.detections.scores >= policy.weak_score]
        return CounterSample.of(seen.pixels(), things)

    bare = [CounterSample.of(seen.pixels(), seen.detections[:0]) for seen in see(raw, empties)]
    counter, measured = fit_counter(list(map(sample, photos)), bare)
    policy = replace(policy, **_usual_quality(photos), **measured)

    def crops_of(seen: SeenPhoto) -> Crops:
        boxes, patches = seen.detections.sure.boxes, seen.detections.patches
        assert patches is not None
        return replace(embed(seen, boxes), footprints=footprints(itemness(patches, counter), boxes, seen.size))

    parts = [crops_of(seen) for seen in photos if len(seen.detections.sure.boxes)]
    crops = Crops.join(parts) if parts else None
    crops = crops and crops[np.array(evenly(range(len(crops.sides)), _MAX_CROPS))]
    reader = Reader(detector, policy, fit_gallery(views, crops), counter, embed.encoder)
    evidence = [reader.evidence(seen.pixels(), seen.detections, embed=partial(embed, seen)) for seen in photos]
    return Calibrated(reader, crops, photos, evidence)
