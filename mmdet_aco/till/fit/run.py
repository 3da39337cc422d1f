"""`fit`: from checkout photos, with catalogue photos or a sales log, to a model that reads baskets."""

import logging
import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from natsort import natsorted

from ...inference.frames import delete_frames, with_frames
from ...inference.loading import BACKBONE, ENCODER, backbone_options
from ...io.errors import InputError
from ...io.files import CACHE, PathLike, job_folder, refuse_overwrite, write_json
from ...io.model_folder import ModelFolder, write_arrays
from ...io.pseudo_labels import PseudoLabelFile
from ...synthesis.cutout import SEGMENTER
from .examination import Examination
from .inputs import FitInputs, read_inputs
from .plan import Effort, default_encoder
from .preparation import prepare
from .report import checkout_report
from .result import FitResult, summarise
from .sales_plan import plan_sales
from .sales_result import settle_sales

if TYPE_CHECKING:
    from .training import Training

# Of the time that is left when training starts. The rest goes to labelling and examining after each stage.
_TRAINING_SHARE = 0.65
MAX_ERROR = 0.01
AUTO = "auto"

log = logging.getLogger(__name__)


def _minutes_in_format_1(given: FitInputs) -> float:
    """The default that is part of such a run's fingerprint."""
    minutes = float(np.clip(len(given.catalogue.exemplars if given.catalogue else ()) / 4, 15, 55))
    return minutes / 5 if given.start else minutes


def _train_and_examine(
    training: "Training", item: float | None, start: ModelFolder | None, deadline: float | None
) -> tuple[Any, Examination]:
    """Returns the loop of the last attempt. If the detector is at fault, and time is not limited, there is a second."""
    seconds = None
    if deadline is not None and training.minutes is not None:
        seconds = max(_TRAINING_SHARE * (deadline - time.monotonic()), 15 * training.minutes)
    loop = training.attempt("training", item, seconds, start, in_full=start is None)
    examination = Examination(**loop.state.record["examination"])
    if examination.cause in ("missed", "count") and deadline is None:
        log.warning("%s; measuring the shop again, and training further", examination.failure.capitalize())
        first = ModelFolder(loop.folder / "model")
        loop = training.attempt("training_2", training.groundwork.opinion.item, None, first, in_full=True)
        examination = Examination(**loop.state.record["examination"])
    return loop, examination


def fit(
    exemplars: PathLike | None = None,
    unlabelled: PathLike | None = None,
    out: PathLike | None = None,
    backgrounds: PathLike | None = None,
    *,
    sales: PathLike | None = None,
    max_error: float = MAX_ERROR,
    labelled: PathLike | None = None,
    start: PathLike | None = None,
    val: PathLike | None = None,
    sizes: PathLike | None = None,
    products: PathLike | None = None,
    photos: PathLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    item_size: float | None = None,
    seed: int = 0,
    segmenter: str | None = SEGMENTER,
    backbone: str | None = BACKBONE,
    encoder: str | None = AUTO,
    options: dict[str, Any] | None = None,
) -> FitResult:
    """Learn a till, and write ``out/model`` and ``out/report.html``. Run again, it continues.

    Args:
        exemplars: A COCO file, whose photos' folder ``photos`` may give, or a folder per product.
            With ``sales`` it may be left out.
        unlabelled, out: Always needed. The first is a folder of checkout photos or videos, or one video.
        sales: The till's log of those baskets.
        max_error: The share of passed baskets that may be wrong. Review is set for it on held-out sales.
        backgrounds: A folder of photos of the empty counter. Without it, the surface is recovered.
        labelled: A COCO file of corrected baskets, trusted over the model's own labels.
        start: A model to continue. Its networks take the place of ``backbone`` and ``encoder``, and its
            products are kept.
        val: Labelled checkout photos, for the report alone.
        sizes: A table of names and longest sides.
        products: A table of names with their SKUs, barcodes or sizes.
        minutes: A limit on the time. The schedule grows with it, and is cut short to end within it.
        steps: The number of training steps. By default it follows the size of a full basket and of the catalogue.
            Without ``minutes``, the machine's speed has no effect on the model.
        item_size: A first guess at the side of a usual item, as a share of the photo's long side. It is measured
            if not given, and corrected in either case.
        segmenter, backbone, encoder: Pretrained models, by Hugging Face name or folder. With None,
            cut-outs are coarse, the detector starts from nothing, and products are named by colour.
            The ``"auto"`` encoder is SigLIP 2, or DINOv2 where ``minutes`` is under 10.
        options: Changes to ``configs/fit_checkout.py``, as ``--cfg-options`` gives them.
    """
    began = time.monotonic()
    if unlabelled is None or out is None:
        raise InputError("fit needs unlabelled and out")
    if minutes and steps:
        raise InputError("give minutes or steps, not both")
    if not 0 < max_error < 1 or (max_error != MAX_ERROR and not sales):
        raise InputError("--max-error is a share, such as 0.01, and needs --sales to measure it on")
    refuse_overwrite(Path(out, "model"))
    given = read_inputs(exemplars, sales, photos, sizes, products, unlabelled, backgrounds, labelled, val, start)

    from ...inference.encoders import pretrained_encoder
    from .training import Training

    if given.start:
        shape = given.start.card.encoder
        weights, first_weights = given.start.arrays("encoder") if shape else {}, {}
    else:
        chosen = default_encoder(minutes) if encoder == AUTO else encoder
        shape, weights = pretrained_encoder(chosen) if chosen else (None, {})
        first_weights = backbone_options(backbone)
    settings = seed, segmenter, backbone, encoder, options, *([max_error] if sales else [])
    old_settings = seed, segmenter, backbone, ENCODER if encoder == AUTO else encoder, options
    in_format_1 = given.fingerprint(minutes or _minutes_in_format_1(given), *old_settings, in_format_1=True)
    with job_folder(out, "fit", given.fingerprint(minutes, steps, item_size, *settings), in_format_1) as folder:
        run, effort = folder.resolve(), Effort.within(minutes)
        plan = given.sales and plan_sales(
            given.sales, given.stills, given.videos, run / CACHE, max_error, effort.photos if minutes else None
        )
        sold = {str(path): sale.counts for path, sale in plan.learnt.items()} if plan else {}
        real = natsorted(map(Path, sold), key=str) or [
            path.resolve() for path in with_frames(given.stills, given.videos, run / CACHE, effort.photos)
        ]
        log.info("Learning %d products from %d checkout photos", len(given.products), len(real))
        if shape:
            write_arrays(run / CACHE / "groundwork", "encoder", weights)
            del weights
        cut, groundwork = prepare(given, real, sold, run / CACHE, effort, segmenter, shape)
        val_file = given.val.source.resolve() if given.val else None
        training = Training(
            run, cut.catalogue, groundwork, real, val_file, first_weights, minutes, steps, seed, options or {}
        )
        deadline = began + 60 * minutes if minutes else None
        loop, examination = _train_and_examine(training, item_size, given.start, deadline)

        model = loop.folder / "model"
        from_sales = settle_sales(model, plan, given.new_names, max_error, run) if plan else None
        result = summarise(model, folder / "model", loop.history, examination, from_sales, given.val)
        write_json(run / "summary.json", result.to_json(), indent=1)
        labels = list(PseudoLabelFile(loop.folder / "final.jsonl"))
        checkout_report(run / "report.html", result, cut, loop.source.generator, labels)
        # The model appears last, since it marks the run as finished.
        model.replace(run / "model")
        delete_frames(run / CACHE)
        for materials in run.glob(f"training*/{CACHE}/materials_*"):
            shutil.rmtree(materials)
    return result
