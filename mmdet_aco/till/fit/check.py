"""`fit`'s check: each round's teacher becomes a whole till, and what that till would pass is learnt from."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import HOOKS

from ...engine.consistency import ConsistencyCheckHook
from ...engine.labelling import Teacher
from ...engine.round_state import RoundState
from ...gallery.calibration import fit_gallery
from ...gallery.gallery import Gallery, write_gallery
from ...gallery.sizes import outline_footprints
from ...gallery.views import Views
from ...inference.detector import Detector
from ...inference.loading import card_for, write_detector
from ...inference.torch_backend import as_network
from ...io.files import CACHE, atomic, write_json
from ...io.labels import read_labels
from ...io.model_folder import write_arrays
from ...io.photos import evenly, write_photo
from ...io.pseudo_labels import PseudoLabel
from ...structures import ACCEPT
from ...synthesis.sprites import write_sprites
from ..review import Review
from ..sales.promise import CAUTIONS
from ..validation import validate_checkout
from .calibration import Calibrated, calibrate
from .examination import examine
from .framing import Framing, most_items_for
from .groundwork import Groundwork
from .materials import real_counters, real_items
from .pseudo_labels import label_by_review, label_by_sale
from .sales_result import LAST_MATCH
from .seen import CropCache
from .sizing import measured_item

_SIZING_PHOTOS = 5
# A smaller error in the items' size is within the range that the detector learns anyway.
_SIZE_TOLERANCE = 1.15


def _with_known_sizes(framing: Framing, gallery: Gallery, views: Views) -> Framing:
    """The exemplars' true sizes, if the catalogue has turned out to share a scale."""
    outlines = gallery.outlines[~views.is_correction][: len(framing.relative_sizes)]
    if len(outlines) < len(framing.relative_sizes) or not np.isfinite(outlines).all():
        return framing
    sizes = np.exp(outline_footprints(outlines)) / framing.item
    return replace(framing, relative_sizes=sizes.round(2).tolist(), sized=True)


@HOOKS.register_module()
class TillCheckHook(ConsistencyCheckHook):
    """Accepts a photo only if the detector, the density map, the gallery and the second opinion agree on its items.

    With sales, it accepts one whose boxes can be matched to what was sold, and those items join the gallery.

    Each round calibrates from the catalogue's views and that round's crops alone, so no mistake is inherited. The
    till is examined, and written to ``rounds/model``.

    Args:
        groundwork: The folder that ``Groundwork.write`` made.
        val: Labelled photos, on which each stage is scored for the record.
    """

    def __init__(self, groundwork: str, val: str | None = None) -> None:
        super().__init__("count")
        self.groundwork, self.val = Groundwork.read(Path(groundwork)), val
        self.embed = CropCache(self.groundwork.encoder())
        self.guide = fit_gallery(self.groundwork.guide)

    def _raw_detector(self, teacher: Teacher, framing: Framing) -> Detector:
        fields = self.groundwork.card_fields() | {"long_side": framing.long_side, "threshold": ACCEPT}
        return Detector(as_network(teacher.model), card_for(teacher.model, **fields))

    def _resized(self, teacher: Teacher, framing: Framing) -> Framing:
        raw, paths = self._raw_detector(teacher, framing), evenly(teacher.photos, _SIZING_PHOTOS)
        item = measured_item(raw, framing, self.groundwork.opinion.item, paths, self.guide, self.embed)
        return framing if abs(np.log(item / framing.item)) < np.log(_SIZE_TOLERANCE) else replace(framing, item=item)

    def _labels(self, till: Calibrated, reviews: Sequence[Review]) -> dict[Path, PseudoLabel]:
        assert till.reader.gallery is not None
        sure_items, labels = {one.path.resolve(): one for one in self.groundwork.opinion.photos}, {}
        for seen, evidence, review in zip(till.photos, till.evidence, reviews, strict=True):
            sure = sure_items[seen.path].boxes_in(seen.size) if seen.path in sure_items else np.zeros((0, 4))
            if till.teaching and seen.path in till.teaching.photos:
                label = label_by_sale(seen, evidence, till.teaching.photos[seen.path])
            else:
                label = label_by_review(seen, evidence, review, sure, till.reader.gallery.policy)
            if str(seen.path) in self.groundwork.trusted:
                boxes = np.reshape(self.groundwork.trusted[str(seen.path)], (-1, 4)) * max(label.size)
                label = PseudoLabel(
                    seen.path, label.size, boxes, np.ones(len(boxes)), np.zeros(len(boxes), np.int64), label.counts
                )
            labels[seen.path] = label
        return labels

    def _write_materials(self, folder: Path, till: Calibrated, reviews: Sequence[Review], long_side: int) -> None:
        """The real items and counters for the next stage's scenes."""
        ground = self.groundwork
        shutil.rmtree(folder, ignore_errors=True)
        sure = [sprite for one in ground.opinion.photos for sprite in one.sprites(long_side)]
        real = real_items(till, reviews, ground.camera.surface, long_side)
        # The detector names nothing, so a product with no cut-out may take any other's turn in a scene.
        write_sprites(folder, [*sure, *((label % (ground.guide.label.max() + 1), sprite) for label, sprite in real)])
        for number, counter in enumerate(real_counters(till, long_side)):
            write_photo(folder / f"counter_{number}.jpg", counter)

    def _write_model(self, folder: Path, model: Any, till: Calibrated, failure: str) -> None:
        reader = till.reader
        assert reader.gallery is not None and reader.counter is not None
        shutil.rmtree(folder, ignore_errors=True)
        if teaching := till.teaching:
            faults = {str(path): one.match.fault for path, one in teaching.photos.items() if one.match.fault}
            found = {"faults": faults, "unseen": teaching.unseen, "inseparable": teaching.inseparable}
            passing = [sum(not reader.review(one, caution).reasons for one in till.evidence) for caution in CAUTIONS]
            write_json(folder.with_name(LAST_MATCH), found | {"passing": passing})
        with atomic(folder) as scratch:
            self.groundwork.copy_parts(scratch)
            write_arrays(scratch, "views", vars(till.views))
            write_arrays(scratch, "counter", vars(reader.counter))
            if reader.recall:
                write_arrays(scratch, "recall", vars(reader.recall))
            if till.crops:
                write_arrays(scratch, "crops", vars(till.crops))
            policies = {
                "matching": write_gallery(scratch, reader.gallery),
                "review": asdict(replace(reader.policy, failure=failure)),
            }
            write_detector(scratch, model, **vars(reader.card) | policies)

    def label(self, teacher: Teacher, state: RoundState) -> tuple[Iterable[PseudoLabel], RoundState]:
        if teacher.rank > 0:
            return (), state
        ground, framing = self.groundwork, Framing(**state.variables["framing"])
        if teacher.stage == "source":
            framing = self._resized(teacher, framing)
        paths = list(dict.fromkeys(teacher.photos))
        till = calibrate(self._raw_detector(teacher, framing), paths, ground, self.guide, self.embed)
        reviews = list(map(till.reader.review, till.evidence))
        examination = examine(till, reviews, ground.opinion, self.guide)
        self._write_model(teacher.folder / "model", teacher.model, till, examination.failure)

        assert till.reader.gallery is not None
        crowd = max(ground.opinion.crowd, float(np.quantile([review.billed.sum() for review in reviews], 0.95)))
        if ground.has_catalogue:
            framing = _with_known_sizes(framing, till.reader.gallery, till.views)
        framing = replace(framing, most_items=most_items_for(crowd))
        # Each stage has its own, since a run may be resumed from the stage before.
        number = state.record.get("labelling", 0) + 1
        materials = f"materials_{number}"
        self._write_materials(teacher.folder.with_name(CACHE) / materials, till, reviews, framing.long_side)
        card = till.reader.card
        record = {
            "labelling": number,
            "count_gain": card.count_gain,
            "item_size": framing.item,
            "examination": asdict(examination),
        }
        if self.val:
            checked = validate_checkout(till.reader, read_labels(self.val).to_score().readable())
            record["cAcc"] = checked["right"] / checked["baskets"]
        labels = self._labels(till, reviews)
        learnt = RoundState(card.threshold, card.threshold, framing.variables() | {"materials": materials}, record)
        return [labels[path] for path in teacher.photos], learnt
