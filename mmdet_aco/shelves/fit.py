"""`fit-shelves`: noisy student training, from a few labelled shelf photos and many unlabelled ones."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..inference.frames import delete_frames, unlabelled_files, with_frames
from ..inference.loading import BACKBONE, backbone_options, write_detector
from ..io.files import CACHE, PathLike, atomic, fingerprint, job_folder, refuse_overwrite, write_json
from ..io.labels import read_labels
from ..io.photos import readable_photos
from ..io.pseudo_labels import PseudoLabelFile
from ..io.report import Section, round_sections, write_report

MINUTES = 25.0


@dataclass(frozen=True)
class ShelvesResult:
    """``measured`` has the teacher's and the student's AP50 on photos that neither trained on."""

    model: Path
    stages: dict[str, dict[str, Any]]
    kept: str
    threshold: float
    measured: dict[str, float]

    def lines(self) -> list[str]:
        scores = ", ".join(f"{name} {value:.3f}" for name, value in self.measured.items())
        return [
            f"Held-out AP50: {scores or 'not measured, which takes two labelled photos'}",
            f"Kept the {self.kept}, at threshold {self.threshold:.2f}",
        ]


def fit_shelves(
    labelled: PathLike,
    unlabelled: PathLike,
    out: PathLike,
    val: PathLike | None = None,
    minutes: float = MINUTES,
    seed: int = 0,
    photos: PathLike | None = None,
    backbone: str | None = BACKBONE,
    options: dict[str, Any] | None = None,
) -> ShelvesResult:
    """Learn to find every product, and write ``out/model`` and ``out/report.html``. Run again, it continues.

    Without ``val``, two-fold cross-validation of a short teacher and student gives the threshold, and says
    whether students help. With it, each student is measured on ``val``, and the best model is kept.

    Args:
        labelled, val: Labels, as ``read_labels`` takes them. ``photos`` may give the first one's folder.
        unlabelled: A folder of photos or videos, or one video.
        options: Changes to ``configs/fit_shelves.py``, as ``--cfg-options`` gives them.
    """
    deadline = time.monotonic() + 60 * minutes
    refuse_overwrite(Path(out, "model"))
    # A shelf with no box on it has not been labelled, whichever tool wrote the file.
    given = [read_labels(labelled, photos, split="train"), *([read_labels(val)] if val else [])]
    sets = [one.with_boxes().to_train_on().readable() for one in given]
    for one in sets:
        one.check_photos()
    listed, videos = unlabelled_files(unlabelled)
    stills = readable_photos(listed)

    from .runs import ShelfRuns

    start = backbone_options(backbone)
    settings, sources = (minutes, seed, backbone, options), [file for one in sets for file in one.files]
    # Damaged photos are no input, so removing one does not make this another run.
    inputs = fingerprint(settings, [*sources, *stills, *videos])
    in_format_1 = fingerprint(settings, [*sources, *filter(Path.is_file, listed), *videos])
    with job_folder(out, "fit-shelves", inputs, in_format_1) as run:
        runs = ShelfRuns(run, sets, deadline, minutes, start | {"randomness.seed": seed}, options or {})
        real = with_frames(stills, videos, run / CACHE, runs.most_photos)
        outcome = runs.with_validation(real) if val else runs.with_cross_validation(real)
        result = ShelvesResult(
            run / "model", outcome.stages, outcome.kept, outcome.card_fields["threshold"], outcome.measured
        )
        write_json(run / "summary.json", vars(result) | {"model": "model"}, indent=1)
        labels = list(PseudoLabelFile(run / "training/rounds/final.jsonl"))
        write_report(
            run / "report.html",
            "Shelf model",
            [Section("Summary", result.lines()), *round_sections(result.stages, labels)],
        )
        # The model appears last, since it marks the run as finished.
        with atomic(run / "model") as model:
            write_detector(model, outcome.network, **outcome.card_fields)
        delete_frames(run / CACHE)
    return result
