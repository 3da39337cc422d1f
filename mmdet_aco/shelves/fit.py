"""`fit-shelves`: a detector of products, from a few labelled shelf photos and any number of unlabelled ones."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import config_path
from ..inference.frames import delete_frames, unlabelled_files, with_frames
from ..inference.loading import BACKBONE, backbone_options, write_detector
from ..io.annotations import Annotations
from ..io.coco import box_rows, write_coco
from ..io.files import CACHE, PathLike, atomic, fingerprint, job_folder, refuse_overwrite, write_json
from ..io.labels import read_labels
from ..io.photos import evenly, readable_photos
from ..io.report import Section, round_sections, write_report
from ..structures import Product

MINUTES = 25.0
PRODUCT = Product(1, "object")
# More than a CPU gets through, so that the time is what ends a run.
_ITERS_PER_MINUTE, _PHOTOS_PER_MINUTE = 1200, 60
# For starting the process, and for writing the report and the model.
_SPARE_SECONDS, _SPARE_SHARE = 8, 0.01
# The most of the time that goes to picking frames.
_VIDEO_SHARE = 0.2
# A model that has seen no unlabelled photo is too sure of itself on new ones.
_TEACHER_THRESHOLD = 0.5
_FEW_STEPS = 300


@dataclass(frozen=True)
class ShelvesResult:
    """``measured`` has the teacher's and the student's AP50 on ``val``, if that was given."""

    model: Path
    stages: dict[str, dict[str, Any]]
    kept: str
    threshold: float
    measured: dict[str, float]

    def lines(self) -> list[str]:
        teacher, student = self.stages["source"], self.stages.get("round_01")
        lines = [f"{teacher['steps']} steps on the labelled photos alone"]
        if student:
            lines.append(f"{student['steps']} more, with {student['accepted']} pseudo-labelled photos")
        elif teacher["steps"] < _FEW_STEPS:
            lines.append("Warning: that is too few to find products well. Give it more --minutes")
        elif teacher["unlabelled"]:
            lines.append("The unlabelled photos went unused: time was short, or no product was found in them")
        scores = ", ".join(f"{name} {value:.3f}" for name, value in self.measured.items())
        return [
            *lines,
            f"Held-out AP50: {scores or 'not measured, which takes --val'}",
            f"Kept the {self.kept}, at threshold {self.threshold:.2f}",
        ]


def _as_one_class(labelled: Annotations, file: Path) -> str:
    photos = (replace(photo, name=labelled.path(i).resolve().as_posix()) for i, photo in enumerate(labelled.photos))
    boxes = labelled.boxes
    rows = (
        box_rows(boxes.xyxy[own], [PRODUCT.id] * len(own), iscrowd=boxes.crowd[own].astype(int).tolist())
        for own in labelled.rows
    )
    write_coco(file, [PRODUCT], zip(photos, rows, strict=True))
    return str(file)


def _labelled_shelves(labels: Annotations) -> Annotations:
    """A shelf with no box on it has not been labelled, whichever tool wrote the file."""
    boxed = labels.clipped().with_boxes().to_train_on()
    with_items = [index for index, rows in enumerate(boxed.rows) if not boxed.boxes.crowd[rows].all()]
    shelves = boxed.subset(with_items).readable()
    shelves.check_photos()
    return shelves


def _train(run: Path, sets: list[Annotations], schedule: dict[str, Any], changes: list[dict[str, Any]]) -> Any:
    """Returns the finished loop. ``sets`` holds the labelled photos, and then any validation photos."""
    from ..engine.training import load_config, train_quietly
    from ..ops.precision import on_gpu

    labelled, *val = (_as_one_class(one, run / CACHE / f"labels-{index}.json") for index, one in enumerate(sets))
    data = {"train_dataloader.dataset.ann_file": labelled, "train_cfg": schedule | {"val": val[0] if val else None}}
    config = load_config(config_path("fit_shelves.py"), work_dir=str(run / "student"), options=data)
    config.train_dataloader.batch_size *= 4 if on_gpu() else 1
    for layer in changes:
        config.merge_from_dict(layer)
    # A backbone without pretrained weights is narrower, and gives the widths of all four stages.
    neck = config.model.detector.neck
    neck.in_channels = neck.in_channels[: config.model.detector.backbone.num_stages]
    return train_quietly(config).train_loop


def _result(model: Path, loop: Any) -> ShelvesResult:
    stages = {"source": {"steps": loop.steps["teacher"], "unlabelled": len(loop.photos)}}
    if loop.steps["student"]:
        accepted = [label for label in loop.labeller.labels.values() if not label.rejected]
        counts = {"accepted": len(accepted), "items": sum(len(label.boxes) for label in accepted)}
        stages["round_01"] = {"steps": loop.steps["student"], **counts}
    threshold = loop.teacher.detector.card.threshold if loop.kept == "student" else _TEACHER_THRESHOLD
    if loop.validations:
        threshold = loop.validations[loop.kept].threshold
    measured = {name: validation.ap50 for name, validation in loop.validations.items()}
    return ShelvesResult(model, stages, loop.kept, threshold, measured)


def fit_shelves(
    labelled: PathLike,
    unlabelled: PathLike | None,
    out: PathLike,
    val: PathLike | None = None,
    minutes: float = MINUTES,
    seed: int = 0,
    photos: PathLike | None = None,
    backbone: str | None = BACKBONE,
    options: dict[str, Any] | None = None,
) -> ShelvesResult:
    """Learn to find every product, and write ``out/model`` and ``out/report.html``. Run again, it continues.

    Args:
        labelled, val: Labels, as ``read_labels`` takes them. ``photos`` may give the first one's folder.
        unlabelled: A folder of photos or videos, one video, or None.
        options: Changes to ``configs/fit_shelves.py``, as ``--cfg-options`` gives them.
    """
    deadline = time.monotonic() + 60 * minutes * (1 - _SPARE_SHARE) - _SPARE_SECONDS
    refuse_overwrite(Path(out, "model"))
    given = [read_labels(labelled, photos, split="train"), *([read_labels(val)] if val else [])]
    sets = list(map(_labelled_shelves, given))
    listed, videos = unlabelled_files(unlabelled) if unlabelled else ([], [])
    most_photos = max(200, round(_PHOTOS_PER_MINUTE * minutes))
    stills = readable_photos(evenly(listed, most_photos))
    start = backbone_options(backbone) | {"randomness.seed": seed}
    settings, sources = (minutes, seed, backbone, options), [file for one in sets for file in one.files]
    # Damaged photos are no input, so removing one does not make this another run.
    inputs = fingerprint(settings, [*sources, *stills, *videos])
    in_format_1 = fingerprint(settings, [*sources, *filter(Path.is_file, listed), *videos])
    with job_folder(out, "fit-shelves", inputs, in_format_1) as run:
        picked = with_frames(stills, videos, run / CACHE, most_photos, 60 * minutes * _VIDEO_SHARE)
        real = [str(path.resolve()) for path in picked]
        # Checking the inputs may have taken all of a short run's time, and no model at all is worse than a late one.
        deadline = max(deadline, time.monotonic() + 15 * minutes)
        schedule = {"iters": max(1, round(_ITERS_PER_MINUTE * minutes)), "deadline": deadline, "unlabelled": real}
        loop = _train(run, sets, schedule, [start, options or {}])
        result, card = _result(run / "model", loop), loop.teacher.detector.card
        write_json(run / "summary.json", vars(result) | {"model": "model"}, indent=1)
        pictures = round_sections({}, list(loop.labeller.labels.values()))
        write_report(run / "report.html", "Shelf model", [Section("Summary", result.lines()), *pictures])
        # The model appears last, since it marks the run as finished.
        with atomic(run / "model") as model:
            fields = {name: getattr(card, name) for name in ("kind", "products", "long_side", "item_range")}
            write_detector(model, loop.teacher.model, threshold=result.threshold, **fields)
        delete_frames(run / CACHE)
    return result
