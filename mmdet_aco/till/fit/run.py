"""`fit`: from catalogue photos and unlabelled checkout photos to a model that reads baskets."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...inference.frames import with_frames
from ...inference.loading import BACKBONE, ENCODER, backbone_options, write_detector
from ...inference.quality import brightness, sharpness
from ...io.files import CACHE, PathLike, atomic, job_folder, refuse_overwrite, write_json
from ...io.model_folder import write_arrays
from ...io.photos import evenly, read_photo
from ...synthesis.cutout import SEGMENTER, cut_out
from ..reader import UNTRAINED, open_model
from ..validation import validate_checkout
from .inputs import read_inputs
from .report import checkout_report
from .result import FitResult, review_gallery
from .survey import survey
from .views import catalogue_views, measure_camera, with_corrections

_PHOTOS_PER_MINUTE = 30

log = logging.getLogger(__name__)


def _default_minutes(exemplars: int, continued: bool) -> float:
    """A larger catalogue takes longer to cut out, to describe and to learn."""
    minutes = float(np.clip(exemplars / 4, 15, 55))
    return minutes / 5 if continued else minutes


def _usual_quality(photos: list[Path]) -> dict[str, float]:
    sample = (read_photo(path) for path in evenly(photos, 32))
    sharp, bright = np.median([(sharpness(photo), brightness(photo)) for photo in sample], axis=0)
    return {"sharpness": float(sharp), "brightness": float(bright)}


def fit(
    exemplars: PathLike,
    unlabelled: PathLike,
    out: PathLike,
    backgrounds: PathLike | None = None,
    *,
    labelled: PathLike | None = None,
    start: PathLike | None = None,
    val: PathLike | None = None,
    sizes: PathLike | None = None,
    photos: PathLike | None = None,
    minutes: float | None = None,
    seed: int = 0,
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
        labelled: A COCO file of corrected baskets, trusted over the model's own labels.
        start: A model to continue. Its networks take the place of ``backbone`` and ``encoder``.
        val: Labelled checkout photos, for the report alone.
        sizes: A CSV file of names and longest sides in millimetres.
        minutes: The schedule grows with it, and is cut short to end within it. By default, one for every four
            exemplars, from 15 to 55, and a fifth of that with ``start``.
        segmenter, backbone, encoder: Pretrained models, by Hugging Face name or folder. With None,
            cut-outs are coarse, the detector starts from nothing, and products are named by colour.
        options: Changes to ``configs/fit_checkout.py``, as ``--cfg-options`` gives them.
    """
    began = time.monotonic()
    refuse_overwrite(Path(out, "model"))
    given = read_inputs(exemplars, photos, sizes, unlabelled, backgrounds, labelled, val, start)
    products, names = given.catalogue.products, given.catalogue.names
    minutes = minutes or _default_minutes(len(given.catalogue.exemplars), start is not None)
    deadline = began + 60 * minutes

    from ...inference.dinov2 import EncoderGraph, as_encoder, pretrained_encoder
    from .training import DetectorTraining

    if given.start:
        shape = given.start.card.encoder
        weights, first_weights = given.start.arrays("encoder") if shape else {}, {}
    else:
        shape, weights = pretrained_encoder(encoder) if encoder else (None, {})
        first_weights = backbone_options(backbone)
    with job_folder(out, "fit", given.fingerprint(minutes, seed, segmenter, backbone, encoder, options)) as run:
        cache = run / CACHE
        real = with_frames(given.stills, given.videos, cache, max(100, round(_PHOTOS_PER_MINUTE * minutes)))
        cut, shop = cut_out(given.catalogue, cache, segmenter), survey(real)
        log.info("Learning %d products from %d checkout photos", len(products), len(real))

        encode = as_encoder(EncoderGraph(shape, weights), fast=True) if shape else None
        camera = measure_camera(cut.catalogue, real, shop, cache)
        views = catalogue_views(cut.catalogue, encode, camera, cache, minutes)
        views = with_corrections(views, names, given.labelled, given.start, encode)

        training = DetectorTraining(
            replace(given, catalogue=cut.catalogue), real, shop, views, encode, minutes, first_weights
        )
        fields = {
            "kind": "checkout",
            "products": products,
            "has_gallery": True,
            "long_side": max(training.plan.size),
            **_usual_quality(real),
        }
        loop, labels = training.run(run, deadline, [{"randomness.seed": seed}, options or {}], fields)
        fields["count_gain"] = list(loop.history.values())[-1]["count_gain"]
        gallery, crops = training.check.gallery, training.check.crops
        if not gallery.calibrated:
            log.warning("Every basket will need review, since %s", UNTRAINED.text)

        # The model appears last, since it marks the run as finished.
        with atomic(run / "model") as model:
            write_detector(model, loop.model, **fields, encoder=shape)
            for name, part in {"gallery": gallery, "views": views, "camera": camera, "crops": crops}.items():
                if part is not None:
                    write_arrays(model, name, vars(part))
            if shape:
                write_arrays(model, "encoder", weights)
            checked = validate_checkout(open_model(model), given.val) if given.val else None
            result = FitResult(run / "model", loop.history, *review_gallery(gallery, crops, names), checked)
            write_json(run / "summary.json", vars(result) | {"model": "model"}, indent=1)
            checkout_report(run / "report.html", result, cut, loop.source.generator, labels)
    return result
