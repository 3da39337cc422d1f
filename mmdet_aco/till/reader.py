"""From a photo to a basket: gather the evidence, and have it reviewed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..gallery.gallery import Crops, Gallery, read_gallery
from ..gallery.matches import Matches, MatchPolicy
from ..gallery.recall import Recall, keys_of
from ..gallery.sizes import log_sides
from ..gallery.splits import split_item
from ..inference.crops import Encoder
from ..inference.detector import Detector
from ..inference.loading import open_detector, open_encoders
from ..inference.quality import blacked_out, brightness, clipped, contrast, sharpness
from ..io.files import PathLike
from ..io.model_folder import ModelCard, ModelFolder
from ..io.photos import size_of
from ..ops.boxes import areas
from ..structures import ACCEPT, Detections
from .basket import Basket, Item
from .counter import (
    BOX_MARGIN,
    CounterModel,
    confident_footprints,
    cores,
    itemness,
    layout_match,
    layout_of,
    novelty,
    regions_of,
    relit,
    solid,
    within,
)
from .naming import Embed, embedder, recalled_matches
from .policy import ReviewPolicy
from .review import Evidence, PhotoEvidence, Review, review
from .wider_look import ZOOM, reconciled, with_counted

_BOXES_IN_DOUBT = {"count", "duplicate", "unknown", "size"}


@dataclass(frozen=True)
class _Look:
    """A photo in one light."""

    photo: np.ndarray
    embed: Embed | None
    evidence: Evidence


def _visible_shares(boxes: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """How much of its product each box holds, at an angle at which its ``(N, A, 2)`` outline would cover the box."""
    covers = (outlines >= 0.9 * (boxes[:, 2:] - boxes[:, :2])[:, None]).all(2)
    whole = np.where(covers, outlines.prod(2), outlines.prod(2).max(1, keepdims=True)).min(1)
    return np.nan_to_num(areas(boxes) / whole).clip(max=1)


def _merit(evidence: Evidence) -> float:
    """How well a reading explains its photo: by its items' scores, or with none, by how usual the counter looks."""
    confident = evidence.detections.scores >= ACCEPT
    if evidence.matches is None or not confident.any():
        return -evidence.photo.novel_share
    return float(evidence.matches.best[confident].mean())


@dataclass(frozen=True)
class Reader:
    """Reads photos with one model. Without a gallery, the detector names the products itself.

    ``recall``, ``quick_encoder`` and ``encoder`` are the steps of the cascade in ``naming``.
    """

    detector: Detector
    policy: ReviewPolicy
    gallery: Gallery | None = None
    counter: CounterModel | None = None
    encoder: Encoder | None = None
    quick_encoder: Encoder | None = None
    recall: Recall | None = None

    @property
    def card(self) -> ModelCard:
        return self.detector.card

    def warm_up(self) -> None:
        """Build the encoders now. Otherwise the first item that needs one waits for that, or finds that it fails."""
        for encoder in filter(None, (self.encoder, self.quick_encoder)):
            encoder(np.zeros((1, encoder.side, encoder.side, 3), np.uint8))

    def _limits(self, gallery: Gallery) -> tuple[MatchPolicy, MatchPolicy]:
        """Those that decide the names, and those that flag a basket."""
        naming = self.policy.for_naming(gallery.policy)
        return naming, self.policy.with_caution(naming)[1]

    def _embedder(self, photo: np.ndarray, gallery: Gallery) -> Embed:
        return embedder(photo, self.encoder, self.quick_encoder, gallery, self._limits(gallery))

    def _matches(
        self, gallery: Gallery, photo: np.ndarray, detections: Detections, covered: np.ndarray, embed: Embed
    ) -> Matches:
        boxes = detections.boxes
        if self.recall is None or detections.patches is None:
            return gallery.match(replace(embed(boxes), footprints=covered))
        features, recalled = self.recall(keys_of(photo, detections.patches, boxes))
        crops = Crops(features, log_sides(boxes, size_of(photo)), covered)
        return recalled_matches(gallery, self._limits(gallery)[1], crops, recalled, lambda rows: embed(boxes[rows]))

    def footprints(self, photo: np.ndarray, detections: Detections) -> np.ndarray:
        """Those of the confident boxes, and NaN for the others."""
        if self.counter is None or detections.patches is None:
            return np.full(len(detections.boxes), np.nan)
        return confident_footprints(itemness(detections.patches, self.counter), detections, size_of(photo))

    def _photo_evidence(
        self, photo: np.ndarray, detections: Detections, like_items: np.ndarray | None
    ) -> PhotoEvidence:
        measured = PhotoEvidence(
            brightness(photo),
            sharpness(photo),
            contrast(photo),
            clipped(photo),
            blacked_out(photo),
            min(size_of(photo)),
        )
        if self.counter is None or detections.patches is None or like_items is None:
            return measured
        size, boxes = size_of(photo), detections.sure.boxes
        outside = ~within(boxes, size, like_items.shape, BOX_MARGIN)
        novel = novelty(detections.patches, self.counter.patches, outside) > (self.policy.max_novelty or np.inf)
        stray = solid(like_items * outside) > self.policy.max_itemness
        return replace(
            measured,
            novel=regions_of(novel | stray, size),
            novel_share=float(novel.sum() / max(1, outside.sum())),
            layout_match=layout_match(layout_of(photo, boxes), self.counter.layout),
        )

    def evidence(
        self, photo: np.ndarray, detections: Detections, floor: float | None = None, embed: Embed | None = None
    ) -> Evidence:
        """Measure a photo as it is, and its boxes that score at least ``floor``, by default the weak ones too."""
        detections = detections[detections.scores >= (self.policy.weak_score if floor is None else floor)]
        boxes, confident, size = detections.boxes, detections.scores >= ACCEPT, size_of(photo)
        like_items, in_boxes, covered = None, np.ones(len(boxes)), np.full(len(boxes), np.nan)
        if self.counter is not None and detections.patches is not None:
            like_items = itemness(detections.patches, self.counter)
            in_boxes = np.array(
                [like_items[within(core[None], size, like_items.shape, 0.5)].max(initial=0) for core in cores(boxes)]
            )
            covered = confident_footprints(like_items, detections, size)
        about = self._photo_evidence(photo, detections, like_items)
        cut, split = np.isnan(log_sides(boxes, size)[:, 0]), np.zeros(len(boxes), bool)
        if self.gallery is None or not len(boxes):
            return Evidence(detections, None, np.where(cut, 0.0, 1.0), split, in_boxes, about)

        gallery, crops_of = self.gallery, embed or self._embedder(photo, self.gallery)
        matches = self._matches(gallery, photo, detections, covered, crops_of)
        rules = self.policy.split_overlap, self.policy.split_gain
        split[list(split_item(boxes, matches, lambda unions: gallery.match(crops_of(unions)), confident, *rules))] = (
            True
        )
        best = matches.exemplars[:, 0]
        by_footprint = np.exp(2 * (covered - gallery.usual_footprints[best]))
        by_outline = _visible_shares(boxes, np.exp(gallery.outlines[best]) * max(size))
        visible = np.where(cut, np.where(np.isfinite(by_footprint), by_footprint, by_outline), 1.0)
        return Evidence(detections, matches, visible, split, in_boxes, about)

    def _in_best_light(self, photo: np.ndarray, detections: Detections, floor: float | None) -> _Look:
        """The photo as it is or with unusual light corrected, whichever the evidence explains better."""

        def look(pixels: np.ndarray, found: Detections) -> _Look:
            embed = self._embedder(pixels, self.gallery) if self.gallery else None
            return _Look(pixels, embed, self.evidence(pixels, found, floor, embed))

        as_it_is, policy = look(photo, detections), self.policy
        if self.counter is None:
            return as_it_is
        guesses = relit(
            photo, detections.sure.boxes, self.counter, policy.usual_light_spreads, policy.least_light_change
        )
        looks = [as_it_is, *(look(guess, self.detector(guess)) for guess in guesses)]
        return max(looks, key=lambda one: _merit(one.evidence))

    def _from_afar(self, look: _Look, floor: float | None) -> Evidence:
        """The look's evidence, with the boxes that a wider look corrects."""
        gallery, embed, near = self.gallery, look.embed, look.evidence.detections
        assert gallery is not None and embed is not None
        far = Detector(self.detector.network, replace(self.card, long_side=round(ZOOM * self.card.long_side)))
        cut = look.evidence.visible <= self.policy.min_visible
        matches, least = look.evidence.matches, self.policy.weak_score_on_item
        # From afar, items that overlap merge too. So that look is not taken where the density map has found more.
        found = with_counted(near, matches, gallery.policy, least) if matches else None
        found = found or reconciled(
            near, far(look.photo), cut, lambda boxes: gallery.match(embed(boxes)), gallery.policy
        )
        if found is None:
            return look.evidence
        return replace(self.evidence(look.photo, found, floor, embed), recounted=True)

    def examine(self, photo: np.ndarray, detections: Detections, floor: float | None = None) -> Evidence:
        """The ``evidence`` that a bill rests on: in the best light, and with a wider look if its boxes are in doubt."""
        look = self._in_best_light(photo, detections, floor)
        evidence = look.evidence
        if self.counter and _BOXES_IN_DOUBT & {reason.code for reason in self.review(evidence).reasons}:
            evidence = self._from_afar(look, floor)
        if look.photo is photo:
            return evidence
        # No correction brings back what a dark or burnt-out photo has lost.
        exposure: dict[str, Any] = {one.__name__: one(photo) for one in (brightness, clipped, blacked_out, contrast)}
        return replace(evidence, photo=replace(evidence.photo, **exposure))

    def review(self, evidence: Evidence, caution: float | None = None) -> Review:
        """``caution`` takes the place of the policy's own."""
        matching = self.gallery.policy if self.gallery else MatchPolicy()
        policy = replace(self.policy, caution=caution) if caution else self.policy
        return review(evidence, policy, matching, [product.name for product in self.card.products])

    def read(self, photo: np.ndarray, detections: Detections | None = None) -> Basket:
        """Read a BGR photo. ``detections`` are the detector's, if it has looked already."""
        evidence = self.examine(photo, detections or self.detector(photo))
        reviewed, products, items = self.review(evidence), self.card.products, []
        for row in np.flatnonzero(reviewed.billed):
            product, *others = (products[label] for label in reviewed.labels[row] if label >= 0)
            box, score = evidence.detections.boxes[row], float(evidence.detections.scores[row])
            items.append(Item(product, box, score, [other.name for other in others], reviewed.doubts[row]))
        return Basket(items, reviewed.reasons, list(reviewed.unexplained))


def open_model(path: PathLike, kind: str | None = None) -> Reader:
    """Load a model folder. ``kind`` refuses any other kind."""
    folder = ModelFolder(path)
    gallery = read_gallery(folder) if folder.card.has_gallery else None
    counter = folder.record("counter", CounterModel) if folder.has("counter") else None
    policy = folder.policy("review", ReviewPolicy)
    recall = folder.record("recall", Recall) if folder.has("recall") else None
    return Reader(open_detector(folder, kind), policy, gallery, counter, *open_encoders(folder), recall)
