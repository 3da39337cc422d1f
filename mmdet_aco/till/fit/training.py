"""The training run within `fit`: the class-agnostic detector, through the papers' loop."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from ...engine.progress import AfterStageHook, BeforeRoundHook, StartFromHook
from ...engine.training import load_config, train_quietly
from ...gallery.gallery import FEWEST_CROPS
from ...gallery.views import Views
from ...inference.crops import CROP, Encoder
from ...inference.detector import Detector
from ...inference.loading import backbone_options, card_for
from ...inference.torch_backend import as_network, load_state
from ...io.files import CACHE
from ...io.photos import resize
from ...io.pseudo_labels import PseudoLabel, PseudoLabelFile
from ...synthesis.cutout_folder import write_cutouts
from ... import config_path
from ..reader import Reader
from ..validation import validate_checkout
from .check import IdentityCheckHook
from .inputs import FitInputs
from .plan import SCALE, in_pixels, plan_fit
from .survey import Survey
from .views import sizes_at_the_till


class DetectorTraining:
    """``given``'s catalogue has been cut out, and ``photos`` are the unlabelled ones to learn from.

    ``backbone`` is from ``backbone_options``, and is ignored if a model is being continued.
    """

    def __init__(
        self,
        given: FitInputs,
        photos: list[Path],
        shop: Survey,
        views: Views,
        encoder: Encoder | None,
        minutes: float,
        backbone: dict[str, Any],
    ) -> None:
        self.given, self.photos, self.encoder, self.minutes = given, photos, encoder, minutes
        narrow, long_side = backbone == backbone_options(None), None
        if given.start:
            narrow, long_side = "base_channels" in given.start.card.detector["backbone"], given.start.card.long_side
            backbone = backbone_options(None) if narrow else {"model.detector.backbone.init_cfg": None}
        sizes = sizes_at_the_till(views, shop, encoder)
        self.backbone, self.plan = backbone, plan_fit(shop, given.catalogue, sizes, minutes, not narrow, long_side)
        self.trusted: dict[Path, np.ndarray] = {}
        if labelled := given.labelled:
            for index, (photo, rows) in enumerate(zip(labelled.photos, labelled.rows, strict=True)):
                self.trusted[labelled.path(index).resolve()] = labelled.boxes.xyxy[rows] / max(photo.size)
        surface = resize(shop.surface, self.plan.size)
        self.check = IdentityCheckHook(views, encoder, surface, round(CROP / shop.item), self.trusted)

    def _data(self, run: Path) -> dict[str, Any]:
        cutouts = run / CACHE / f"cutouts-{self.given.catalogue.fingerprint()}.json"
        write_cutouts(self.given.catalogue, cutouts)
        real, surfaces = list(map(str, self.photos)), list(map(str, self.given.backgrounds))
        # A few corrected baskets would be lost among hundreds of others, so each is listed several times.
        repeats = int(np.clip(len(real) / 2 / max(1, len(self.trusted)), 1, 8))
        return {
            "train_dataloader.dataset": {"exemplars": str(cutouts), "unlabelled": real, "backgrounds": surfaces},
            "train_cfg.unlabelled.photos": real + list(map(str, self.trusted)) * repeats,
        }

    def _true_sizes(self, runner: Any) -> None:
        """Where few items lie alone, the catalogue's scale only shows once the detector has parted the heaps."""
        if (sizes := self.check.gallery.exemplar_sizes(self.check.views)) is not None:
            runner.train_loop.source.generator.rescale(in_pixels(sizes, max(self.plan.size)), SCALE)

    def run(
        self, run: Path, deadline: float, layers: list[dict[str, Any]], fields: dict[str, Any]
    ) -> tuple[Any, list[PseudoLabel]]:
        """Train or resume. Returns the loop and its last labels.

        Args:
            layers: Changes to the config, applied in turn over the plan's.
            fields: Those of the model's card, for scoring each stage.
        """
        start, val = self.given.start, self.given.val
        hooks: list[Any] = [self.check]
        if not self.plan.sized:
            hooks.append(BeforeRoundHook(self._true_sizes))
        config = load_config(config_path("fit_checkout.py"), work_dir=str(run / "training"))
        if start:
            hooks.append(StartFromHook(lambda model: load_state(model, start.arrays("detector"), start.path)))
        # The rest goes to labelling, and to writing the model.
        training_share = max(0.7, 0.88 - 0.007 * len(self.photos) / self.minutes)
        seconds = max(training_share * (deadline - time.monotonic()), 15 * self.minutes)
        planned = self.plan.options(seconds, len(self.photos) + len(self.trusted), start is not None)
        for layer in (self.backbone, planned, self._data(run), *layers):
            config.merge_from_dict(layer)

        def stage_record(runner: Any) -> dict[str, Any]:
            gain = {"count_gain": self.check.count_gain}
            if val is None:
                return gain
            detector = Detector(as_network(runner.model), card_for(runner.model, **fields, **gain))
            checked = validate_checkout(Reader(detector, self.check.gallery, self.encoder), val)
            return gain | {"cAcc": checked["right"] / checked["baskets"]}

        runner = train_quietly(config, [*hooks, AfterStageHook(stage_record)])
        labels = list(PseudoLabelFile(run / "training/rounds/final.jsonl"))
        # A detector that hardly ever agrees with its count has shown the gallery nothing to calibrate by.
        agreed = sum(len(label.boxes) for label in labels if not label.rejected)
        self.check.learn_from(labels if agreed >= FEWEST_CROPS else [])
        return runner.train_loop, labels
