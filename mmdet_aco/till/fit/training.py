"""One training run within `fit`: the class-agnostic detector, through the papers' loop."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ... import config_path
from ...engine.training import last_checkpoint, load_config, loader_workers, train_quietly
from ...inference.loading import backbone_options
from ...io.exemplars import Catalogue
from ...io.files import CACHE, atomic
from ...io.model_folder import ModelFolder
from ...ops.precision import on_gpu
from ...synthesis.cutout_folder import write_cutouts
from ...synthesis.poses import mask_areas
from ...synthesis.sprites import even_scales, write_sprites
from .framing import Framing, most_items_for
from .groundwork import Groundwork
from .plan import PROFILES, default_steps, schedule


def _architecture(stages: int, narrow: bool) -> dict[str, Any]:
    """Changes to the config for a backbone of so many stages. Models and runs of format 1 have four."""
    backbone = {"num_stages": stages, "strides": (1, 2, 2, 2)[:stages], "dilations": (1,) * stages}
    return {
        "model.detector.backbone": backbone | {"out_indices": tuple(range(stages))},
        "model.detector.neck": {
            "in_channels": [(16 if narrow else 64) << stage for stage in range(stages)],
            "num_outs": stages - 1,
        },
        "model.counting_head.levels": tuple(range(stages - 1)),
    }


def _stages_so_far(work_dir: Path, start: ModelFolder | None) -> int | None:
    """Those of the backbone that is being resumed or continued."""
    if checkpoint := last_checkpoint(work_dir):
        return torch.load(checkpoint, map_location="cpu", mmap=True)["meta"]["model_config"]["detector"]["backbone"][
            "num_stages"
        ]
    return start.card.detector["backbone"]["num_stages"] if start else None


@dataclass(frozen=True)
class Training:
    """What stays the same from one attempt to the next.

    Attributes:
        catalogue: It has been cut out.
        photos: The unlabelled ones to learn from.
        backbone: From ``backbone_options``. It is ignored if a model is being continued.
        options: Changes to the config, applied last.
    """

    run: Path
    catalogue: Catalogue
    groundwork: Groundwork
    photos: list[Path]
    val: Path | None
    backbone: dict[str, Any]
    minutes: float | None
    steps: int | None
    seed: int
    options: dict[str, Any]

    def _data(self, work_dir: Path, framing: Framing) -> dict[str, Any]:
        ground = self.groundwork
        cutouts = self.run / CACHE / f"cutouts-{self.catalogue.fingerprint()}.json"
        write_cutouts(self.catalogue, cutouts)
        items = work_dir / CACHE / "items"
        write_sprites(items, [sprite for one in ground.opinion.photos for sprite in one.sprites(framing.long_side)])
        # A few corrected baskets would be lost among hundreds of others, so each is listed several times.
        repeats = int(np.clip(len(self.photos) / 2 / max(1, len(ground.trusted)), 1, 8))
        return {
            "train_dataloader.dataset.exemplars": str(cutouts),
            "train_dataloader.dataset.backgrounds": ground.backgrounds(),
            "train_cfg.unlabelled.photos": [*map(str, self.photos), *list(ground.trusted) * repeats],
            "train_cfg.variables": framing.variables() | {"materials": str(items)},
            "custom_hooks": [
                {"type": "TillCheckHook", "groundwork": str(ground.folder), "val": self.val and str(self.val)}
            ],
        }

    def _start(self, work_dir: Path, start: ModelFolder, narrow: bool) -> dict[str, Any]:
        with atomic(file := work_dir / CACHE / "start.pth") as scratch:
            torch.save({name: torch.from_numpy(array) for name, array in start.arrays("detector").items()}, scratch)
        backbone = backbone_options(None) if narrow else {"model.detector.backbone.init_cfg": None}
        return backbone | {"load_from": str(file)}

    def attempt(
        self, name: str, item: float | None, seconds: float | None, start: ModelFolder | None, in_full: bool
    ) -> Any:
        """Train or resume in the run's folder ``name``, and return the loop. Its model is in ``rounds/model`` there.

        Args:
            item: The first guess at a usual item's size, in photo lengths. By default it is the one that
                ``start`` was trained for, or else the second opinion's.
            start: A model to continue, for a part of the usual steps unless ``in_full``.
        """
        work_dir, ground = self.run / name, self.groundwork
        narrow = (
            "base_channels" in start.card.detector["backbone"] if start else self.backbone == backbone_options(None)
        )
        profile, most_items = PROFILES[not narrow, on_gpu()], most_items_for(ground.opinion.crowd)
        item = item or (profile.target_item_px / start.card.long_side if start else ground.opinion.item)
        # Until real boxes show otherwise, sizes in the catalogue say little, so every product is shown at many.
        guesses = (even_scales(self.catalogue, 0.7) * np.sqrt(mask_areas(self.catalogue))).round(2).tolist()
        if ground.cut_out_sides:
            guesses = np.divide(ground.cut_out_sides, ground.opinion.item).round(2).tolist()
        framing = Framing(
            ground.photo_size, profile.target_item_px, item, most_items, guesses, False, ground.camera.numbers.tolist()
        )
        steps = self.steps or default_steps(
            profile, most_items, len(self.catalogue.products), self.minutes, continued=not in_full
        )
        config = load_config(config_path("fit_checkout.py"), work_dir=str(work_dir))
        for layer in (
            self._start(work_dir, start, narrow) if start else self.backbone,
            _architecture(_stages_so_far(work_dir, start) or config.model.detector.backbone.num_stages, narrow),
            {"train_dataloader": {"batch_size": profile.batch_size, "num_workers": loader_workers()}},
            schedule(steps, seconds, len(self.photos) + len(ground.trusted), continued=not in_full),
            self._data(work_dir, framing),
            {"randomness.seed": self.seed},
            self.options,
        ):
            config.merge_from_dict(layer)
        loop = train_quietly(config).train_loop
        if not (loop.state.record and (loop.folder / "model").exists()):
            # The run was stopped as it wrote its model, or is of format 1, which wrote none until the end.
            loop.history[loop.stages[-1].name] |= loop.label(loop.stages[0], "final")
        return loop
