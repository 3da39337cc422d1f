"""`fit`: from catalogue photos and unlabelled checkout photos to a model that reads baskets."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from .. import config_path
from ..io.annotations import Annotations
from ..io.coco import read_coco
from ..io.errors import listing
from ..io.exemplars import Catalogue, read_catalogue
from ..io.files import CACHE, PathLike, fingerprint, job_folder, refuse_overwrite, whole, write_json
from ..io.model_folder import write_arrays
from ..io.photos import list_photos, photo_size, read_photo, resize, with_long_side
from ..io.pseudo_labels import PseudoLabelFile
from ..io.sizes import with_sizes
from ..recognition.confusions import confusions
from ..recognition.features import CROP, Encoder
from ..recognition.finding import Finder
from ..recognition.quality import brightness, sharpness
from ..recognition.reader import Reader
from ..recognition.views import Camera, Views, view_catalogue
from ..synthesis.cutout import SEGMENTER, cut_out
from ..synthesis.scenes import Recipe
from ..synthesis.sprites import even_scales
from ..synthesis.studio import Studio
from ..synthesis.survey import Survey, survey
from .cutout import write_cutouts
from .frames import unlabelled_files, with_frames
from .models import BACKBONE, ENCODER, backbone_options, card_for, open_model, write_detector
from .report import checkout_report
from .validation import validate_checkout

MINUTES = 15.0
_PHOTOS_PER_MINUTE = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FitResult:
    """``stages`` is the loop's record of each stage, and ``validation`` is there if ``val`` was given."""

    model: Path
    stages: dict[str, dict[str, Any]]
    never_seen: list[str]
    confused: list[dict[str, Any]]
    validation: dict[str, Any] | None = None

    def lines(self) -> list[str]:
        """The summary that the command prints and the report opens with."""
        accepted = ", ".join(f"{record['accepted']} of {record['photos']}" for record in self.stages.values())
        lines = [f"Photos accepted after each stage: {accepted}"]
        lines += [f"Never recognised in the checkout photos: {listing(self.never_seen, 20)}"] * bool(self.never_seen)
        lines += [f"Confused: {pair['first']} and {pair['second']}; {pair['advice']}" for pair in self.confused[:20]]
        if checked := self.validation:
            by_stage = (
                f"{name.replace('_0', ' ')} {row['cAcc']:.0%}" for name, row in self.stages.items() if "cAcc" in row
            )
            lines += [
                f"Validation cAcc after each stage: {', '.join(by_stage)}",
                "Validation: {right} of {baskets} baskets exactly right, and {count_right} with the right number of "
                "items; F1 over items {item_f1:.3f}".format(**checked),
                "Validation: {passed} baskets pass without review, and {passed_right} of those are right".format(
                    **checked
                ),
            ]
        return lines


def _views(catalogue: Catalogue, encoder: Encoder | None, camera: Camera, cache: Path, minutes: float) -> Views:
    """The catalogue's views, from the cache if a run that was cut short got this far."""
    if not (file := cache / f"views-{catalogue.fingerprint(encoder is None)}.safetensors").exists():
        turns = int(np.clip(250 * minutes / len(catalogue.exemplars), 4, 24))
        with whole(file) as scratch:
            save_file(vars(view_catalogue(catalogue, encoder, camera, turns)), scratch)
    return Views(**load_file(file))


def _camera(catalogue: Catalogue, photos: list[Path], shop: Survey, cache: Path) -> Camera:
    """How the till's camera shows products, at the size at which the gallery looks at them."""
    item = 0.7 * CROP
    size = with_long_side(shop.size, min(1024, round(item / shop.item)))
    sample = replace(catalogue, exemplars=catalogue.exemplars[:: 1 + len(catalogue.exemplars) // 100])
    recipe = Recipe(size, (0.8 * item, 1.2 * item), items=(2, 6))
    studio = Studio(sample, recipe, cache, unlabelled=photos, view_scales=even_scales(sample, 0.5))
    return Camera.of(shop.surface, studio.look)


def _usual(photos: list[Path]) -> dict[str, float]:
    sample = (read_photo(path) for path in photos[:: 1 + len(photos) // 32])
    sharp, bright = np.median([(sharpness(photo), brightness(photo)) for photo in sample], axis=0)
    return {"sharpness": float(sharp), "brightness": float(bright)}


def fit(
    exemplars: PathLike,
    unlabelled: PathLike,
    out: PathLike,
    backgrounds: PathLike | None = None,
    val: PathLike | None = None,
    sizes: PathLike | None = None,
    minutes: float = MINUTES,
    seed: int = 0,
    photos: PathLike | None = None,
    segmenter: str | None = SEGMENTER,
    backbone: str | None = BACKBONE,
    encoder: str | None = ENCODER,
    options: dict[str, Any] | None = None,
) -> FitResult:
    """Learn a till, and write ``out/model`` and ``out/report.html``. Run again, it continues.

    Args:
        exemplars: A COCO file, whose photos' folder ``photos`` may give, or a folder per product.
        unlabelled: A folder of checkout photos or videos, or one video.
        backgrounds: A folder of photos of the empty counter. Without it, the surface is recovered.
        val: Labelled checkout photos, for the report alone.
        sizes: A CSV file of names and longest sides in millimetres.
        minutes: The schedule grows with it, and is cut short to end within it.
        segmenter, backbone, encoder: Pretrained models, by Hugging Face name or folder. With None,
            cut-outs are coarse, the finder starts from nothing, and products are named by colour.
        options: Changes to ``configs/fit_checkout.py``, as ``--cfg-options`` gives them.
    """
    deadline = time.monotonic() + 60 * minutes
    refuse_overwrite(Path(out, "model"))
    catalogue = read_catalogue(exemplars, photos)
    catalogue = with_sizes(catalogue, sizes) if sizes else catalogue
    stills, videos = unlabelled_files(unlabelled)
    surfaces = list_photos(backgrounds) if backgrounds else []
    for path in (*stills, *surfaces):
        photo_size(path)
    truth = read_coco(val) if val else None
    if truth:
        truth.check_photos()
        truth.labels_in(catalogue.names)
    settings = (catalogue.fingerprint(), minutes, seed, segmenter, backbone, encoder, options)

    from ..engine.identity import IdentityCheckHook
    from ..engine.progress import AfterStageHook
    from ..models.encoder import EncoderGraph, as_encoder, pretrained_encoder
    from ..models.networks import as_network
    from .fit_plan import plan_fit
    from .training import load_config, train_quietly

    start = backbone_options(backbone)
    shape, weights = pretrained_encoder(encoder) if encoder else (None, {})
    with job_folder(out, "fit", fingerprint(settings, [*stills, *videos, *surfaces])) as run:
        cache = run / CACHE
        real = with_frames(stills, videos, cache, max(100, round(_PHOTOS_PER_MINUTE * minutes)))
        cut = cut_out(catalogue, cache, segmenter)
        cutouts = cache / f"cutouts-{cut.catalogue.fingerprint()}.json"
        write_cutouts(cut.catalogue, cutouts)
        shop = survey(real)
        plan = plan_fit(shop, minutes)
        log.info("%d products, %d checkout photos, scenes of %dx%d", len(catalogue.products), len(real), *plan.size)

        encode = as_encoder(EncoderGraph(shape, weights), fast=True) if shape else None
        camera = _camera(cut.catalogue, real, shop, cache)
        views = _views(cut.catalogue, encode, camera, cache, minutes)
        check = IdentityCheckHook(views, encode, resize(shop.surface, plan.size), round(CROP / shop.item))

        # What is left after training goes on labelling, which takes about a quarter as long.
        seconds = max(0.7 * (deadline - time.monotonic()), 15 * minutes)
        config = load_config(config_path("fit_checkout.py"), work_dir=str(run / "training"), options=start)
        config.merge_from_dict(plan.options(seconds) | {"randomness.seed": seed} | (options or {}))
        names = [str(path) for path in real]
        data = {
            "exemplars": str(cutouts),
            "unlabelled": names,
            "backgrounds": backgrounds and str(backgrounds),
        }
        config.merge_from_dict({"train_dataloader.dataset": data, "train_cfg.unlabelled.photos": names})
        fields = {
            "kind": "checkout",
            "products": catalogue.products,
            "long_side": max(plan.size),
            **_usual(real),
        }

        def stage_score(runner: Any) -> dict[str, Any]:
            if truth is None:
                return {}
            finder = Finder(as_network(runner.model), card_for(runner.model, **fields))
            checked = validate_checkout(Reader(finder, check.gallery, encode), truth)
            return {"cAcc": checked["right"] / checked["baskets"]}

        runner = train_quietly(config, [check, AfterStageHook(stage_score)])

        labels = list(PseudoLabelFile(run / "training/rounds/final.jsonl"))
        check.learn_from(labels)
        with whole(run / "model") as model:
            write_detector(model, runner.model, **fields, has_gallery=True, encoder=shape)
            parts = {"gallery": check.gallery, "views": views, "camera": camera, "crops": check.crops}
            for name, part in parts.items():
                if part is not None:
                    write_arrays(model, name, vars(part))
            if shape:
                write_arrays(model, "encoder", weights)
        result = _summary(run / "model", runner.train_loop.history, check, catalogue, truth)
        write_json(run / "summary.json", vars(result) | {"model": "model"}, indent=1)
        checkout_report(run / "report.html", result, cut, runner.train_loop.source.studio, labels)
    return result


def _summary(
    model: Path, stages: dict[str, Any], check: Any, catalogue: Catalogue, truth: Annotations | None
) -> FitResult:
    names, naming = catalogue.names, check.gallery.name(check.crops) if check.crops else None
    seen = set(naming.labels[check.gallery.known(naming), 0].tolist()) if naming else set()
    confused = [
        vars(pair) | {"first": names[pair.first], "second": names[pair.second]}
        for pair in confusions(check.gallery, naming)
    ]
    never_seen = [name for label, name in enumerate(names) if label not in seen]
    return FitResult(
        model, stages, never_seen, confused, validate_checkout(open_model(model), truth) if truth else None
    )
