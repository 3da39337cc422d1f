"""The third check: a pseudo-label must also look like a product."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...engine.consistency import ConsistencyCheckHook, counts_agree
from ...evaluation.thresholds import count_gain
from ...gallery.embedding import describe
from ...gallery.gallery import Crops, Gallery, log_sides
from ...gallery.splits import split_item
from ...gallery.views import Views
from ...inference.crops import Encoder, crop
from ...io.photos import evenly, read_photo, resize, size_of, with_long_side
from ...io.pseudo_labels import PseudoLabel
from ...ops.boxes import overlaps
from ...ops.nms import discount_parts
from ...synthesis.backgrounds import foreground
from ...synthesis.coarse import main_region

_MAX_CROPS = 2000
_SPRITES_PER_PRODUCT = 12


class IdentityCheckHook(ConsistencyCheckHook):
    """Accepts a photo only if the detector, the density map and the gallery agree on its items.

    Each round refits the gallery from the catalogue's views and that round's crops, so no mistake is
    inherited. Items that it names clearly are cut out and pasted into the next round's scenes, half
    of which lie on the surface that the checkout photos show.

    Args:
        surface: The empty counter, at the size of the scenes.
        reading_side: The long side at which photos are decoded for their crops.
        trusted: Boxes that people have labelled, in photo lengths. They replace the model's own.
    """

    def __init__(
        self,
        views: Views,
        encoder: Encoder | None,
        surface: np.ndarray,
        reading_side: int,
        trusted: Mapping[Path, np.ndarray],
    ) -> None:
        super().__init__("count", doubt_thr=0.2)
        self.views, self.encoder, self.surface, self.reading_side = views, encoder, surface, reading_side
        self.trusted = trusted
        self.gallery = Gallery.fit(views)
        self.crops: Crops | None = None
        self.count_gain = 1.0
        self._described: dict[Path, tuple[np.ndarray, np.ndarray]] = {}

    def _crops(self, label: PseudoLabel) -> Crops:
        """Describe a photo's boxes. One that has hardly moved since the last round keeps its features."""
        boxes, features = self._described.get(label.path, (np.zeros((0, 4)), self.views.features[:0]))
        if len(new := label.boxes[overlaps(label.boxes, boxes).max(1, initial=0) < 0.85]):
            size = with_long_side(label.size, min(self.reading_side, max(label.size)))
            photo = read_photo(label.path, size)
            described = describe([crop(photo, box * size[0] / label.size[0]) for box in new], self.encoder)
            boxes, features = np.concatenate([boxes, new]), np.concatenate([features, described])
            self._described[label.path] = boxes, features
        return Crops(features[overlaps(label.boxes, boxes).argmax(1)], log_sides(label.boxes, label.size))

    def learn_from(self, labels: Sequence[PseudoLabel]) -> None:
        """Refit the gallery on these photos' boxes."""
        self.crops = None
        if parts := [self._crops(label) for label in labels if len(label.boxes)]:
            crops = Crops.join(parts)
            self.crops = crops[np.array(evenly(range(len(crops.sides)), _MAX_CROPS))]
        self.gallery = Gallery.fit(self.views, self.crops)

    def cleaned(self, seen: PseudoLabel) -> PseudoLabel:
        return super().cleaned(replace(seen, scores=discount_parts(seen.boxes, seen.scores)))

    def _unbiased(self, seen: PseudoLabel) -> PseudoLabel:
        return replace(seen, counts=seen.counts * self.count_gain)

    def calibrate(self, sample: Sequence[PseudoLabel], tuning: Sequence[Any]) -> float:
        self.count_gain = count_gain([self.cleaned(one).scores for one in sample], [one.counts.sum() for one in sample])
        reading = super().calibrate(list(map(self._unbiased, sample)), tuning)
        self.learn_from([ConsistencyCheckHook.judge(self, seen) for seen in sample])
        return reading

    def judge(self, seen: PseudoLabel) -> PseudoLabel:
        if seen.path in self.trusted:
            boxes = self.trusted[seen.path] * max(seen.size)
            return replace(seen, boxes=boxes, scores=np.ones(len(boxes)), labels=np.zeros(len(boxes), np.int64))
        label = super().judge(self._unbiased(seen))
        if not len(label.boxes):
            return label
        matches = self.gallery.name(self._crops(label))
        if split_item(label.boxes, matches, lambda boxes: self.gallery.name(self._crops(replace(label, boxes=boxes)))):
            return replace(label, rejected="one item has two boxes")
        real = self.gallery.product_like(matches)
        if real.all():
            return label
        # If the density map also ignores the stray boxes, the photo teaches the detector that they are not items.
        rejected = "" if counts_agree(label.labels[real], label.counts) else "an object looks like no product"
        kept = {"boxes": label.boxes[real], "scores": label.scores[real], "labels": label.labels[real]}
        return replace(label, **kept, doubtful=np.zeros((0, 4)), rejected=rejected)  # type: ignore[arg-type]

    def _cut_out(self, label: PseudoLabel) -> list[tuple[int, np.ndarray]]:
        """Sprites of a photo's clearly named items that lie apart from the others."""
        crops = self._crops(label)
        matches = self.gallery.name(crops)
        apart = (overlaps(label.boxes, label.boxes, "smaller") > 0.03).sum(1) == 1
        usable = apart & np.isfinite(crops.sides[:, 0]) & self.gallery.known(matches) & self.gallery.clear(matches)
        photo = read_photo(label.path, with_long_side(label.size, max(self.surface.shape[:2])))
        mask, sprites = foreground(photo, resize(self.surface, size_of(photo))), []
        for box, product in zip(label.boxes[usable], matches.labels[usable, 0].tolist(), strict=True):
            left, top, right, bottom = (box * photo.shape[1] / label.size[0]).round().astype(int)
            region = main_region(mask[top:bottom, left:right])
            if region.any() and np.prod(cv2.boundingRect(region)[2:]) > 0.85 * region.size:
                hull = cv2.convexHull(cv2.findNonZero(region))
                if cv2.countNonZero(region) > 0.9 * cv2.contourArea(hull):
                    sprites.append((product, np.dstack([photo[top:bottom, left:right], region * 255])))
        return sprites

    def before_stage(self, runner: Any, stage: Any) -> None:
        if stage.kind == "source":
            return
        labels = list(runner.train_loop.labels_for(stage))
        if self.crops is None:  # A resumed run.
            self.learn_from(labels)
        extra: dict[int, list[np.ndarray]] = {}
        for row in np.random.default_rng(stage.start).permutation(len(labels)):
            if not labels[row].rejected and len(labels[row].boxes):
                for product, sprite in self._cut_out(labels[row]):
                    if len(extra.setdefault(product, [])) < _SPRITES_PER_PRODUCT:
                        extra[product].append(sprite)
        composer = runner.train_loop.source.generator.composer
        composer.extra = extra
        # The given photos of the empty counter may be out of date, or lit otherwise.
        given = [surface for surface in composer.backgrounds if surface is not self.surface]
        composer.backgrounds = given + [self.surface] * len(given)
