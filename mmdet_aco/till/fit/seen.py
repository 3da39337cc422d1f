"""Checkout photos as a teacher sees them, and the features of its boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...gallery.gallery import Crops, real_crops
from ...inference.batches import detect_photos
from ...inference.crops import Encoder
from ...inference.detector import Detector
from ...io.errors import or_raise
from ...io.photos import read_photo
from ...ops.boxes import overlaps
from ...structures import Detections

_SAME_BOX = 0.8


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


def see(detector: Detector, paths: Sequence[Path]) -> list[SeenPhoto]:
    photos = []
    for path, seen in zip(paths, map(or_raise, detect_photos(detector, paths)), strict=True):
        assert seen.detections.patches is not None
        detections = replace(seen.detections, patches=seen.detections.patches.astype(np.float16))
        photos.append(SeenPhoto(path, seen.photo.shape[1::-1], detections))  # type: ignore[arg-type]
    return photos
