"""`fit-shelves` with default settings and no --val, then the paper's claims and the audit, all scored on `val`.

Give the names of some benchmarks to run only those.
"""

import time

import cv2
import numpy as np
from common import DATA, RUNS, run_named
from mmdet_aco.shelves.runs import STUDENT, TEACHER, ShelfRuns
from networks import beside_detinferencer

from mmdet_aco import Auditor, detect, evaluate, fit_shelves
from mmdet_aco.inference import detector as finding
from mmdet_aco.inference.loading import BACKBONE, backbone_options, write_detector
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.photos import evenly, list_photos, read_photo
from mmdet_aco.ops.boxes import match, overlaps
from mmdet_aco.ops.nms import nms_indices
from mmdet_aco.shelves.fit import MINUTES
from mmdet_aco.till.reader import open_model

ROOT, RUN = DATA / "shelves", RUNS / "shelves"
TRUTH = read_coco(ROOT / "val.json")


def report(name, model):
    if not (results := model.with_suffix(".json")).exists():
        detect(model, TRUTH.source, results)
    scores = evaluate(results, TRUTH.source, with_map=True)["averaged"]
    print(f"{name}: AP {scores['mmAP']:.3f}, AP50 {scores['mAP50']:.3f}, AR {scores['AR']:.3f}", flush=True)


def default(folder=None):
    if not (RUN / "model").exists():
        start = time.perf_counter()
        fit_shelves(ROOT / "train.json", ROOT / "unlabelled", RUN)
        print(f"fit-shelves: {(time.perf_counter() - start) / 60:.1f} min")
    report("default", RUN / "model")
    return RUN / "model"


def variant(name, photos, teacher, students):
    """Training on every labelled photo, at fixed thresholds, so that the variants differ in nothing else."""
    if not (model := RUNS / f"shelves-{name}/model").exists():
        labelled = [read_coco(ROOT / "train.json")]
        runs = ShelfRuns(model.parent, labelled, time.monotonic() + 10**5, MINUTES, backbone_options(BACKBONE), {})
        outcome = runs.on_every_photo(photos, teacher, students, 0.49, 0.47)
        write_detector(model, outcome.network, **outcome.card_fields)
    report(name, model)


def student(folder):
    variant("student", list_photos(ROOT / "unlabelled"), TEACHER, [STUDENT])


def teachers(folder):
    variant("teacher", list_photos(ROOT / "unlabelled"), TEACHER, [])
    variant("control", list_photos(ROOT / "unlabelled"), TEACHER + STUDENT, [])


def fewer_photos(folder):
    variant("14-photos", evenly(list_photos(ROOT / "unlabelled"), 14), TEACHER, [STUDENT])


def nested(folder):
    finding.NESTED = 1.0
    detector, false, hits = open_model(default()).detector, np.zeros((2, 2), int), np.zeros(2, int)
    for index, rows in enumerate(TRUTH.rows):
        found, true = detector(read_photo(TRUTH.path(index))), TRUTH.boxes.xyxy[rows]
        plain = found[found.scores >= 0.5]
        for kind, boxes in enumerate(
            (plain.boxes, plain.boxes[nms_indices(plain.boxes, plain.scores, 0.7, "smaller")])
        ):
            wrong = match(boxes, true) < 0
            false[kind] += wrong.sum(), (wrong & ((overlaps(boxes, boxes, "smaller") > 0.7).sum(1) > 1)).sum()
            hits[kind] += (~wrong).sum()
    for kind, name in enumerate(("plain NMS", "with nms-inter")):
        print(f"{name}: {hits[kind]} true positives, {false[kind, 0]} false, of which {false[kind, 1]} nested")


def audit(folder):
    auditor, rng, close, found, painted, false = Auditor(default()), np.random.default_rng(0), 0, 0, 0, 0
    for index, rows in enumerate(TRUTH.rows):
        photo, true = read_photo(TRUTH.path(index)), TRUTH.boxes.xyxy[rows]
        close += abs(len(auditor(photo).boxes) - len(true)) <= 0.05 * len(true)
        holes = true[rng.choice(len(true), 2, replace=False)]
        for left, top, right, bottom in holes.round().astype(int).tolist():
            cv2.rectangle(
                photo, (left, top), (right, bottom), np.quantile(photo, 0.1, axis=(0, 1)).tolist(), cv2.FILLED
            )
        gaps = np.reshape([box for _, box in auditor(photo).gaps], (-1, 4))
        found, painted = found + (overlaps(holes, gaps, "smaller").max(1, initial=0) > 0.5).sum(), painted + len(holes)
        # The shelves have real gaps too, so a gap is false where a labelled product stands in it.
        standing = true[overlaps(true, holes).max(1) < 0.99]
        false += (overlaps(gaps, standing, "smaller").max(1, initial=0) > 0.5).sum()
    print(
        f"facings within 5% on {close} of {len(TRUTH.rows)} photos; {found} of {painted} gaps found; {false} false gaps"
    )


def naming(folder):
    """Synthetic shelves of each snack's third view, named from the other two."""
    from dataclasses import replace

    from mmdet_aco.io.exemplars import read_catalogue
    from mmdet_aco.synthesis.cutout_folder import write_cutouts
    from mmdet_aco.synthesis.sprites import load_sprite, paste

    catalogue, rng = read_catalogue(DATA / "snacks/exemplars.json"), np.random.default_rng(0)
    held_out = catalogue.exemplars[2::3]
    write_cutouts(
        replace(catalogue, exemplars=[v for v in catalogue.exemplars if v not in held_out]), RUNS / "audit/x.json"
    )
    auditor, named, right, total = Auditor(default(), RUNS / "audit/x.json"), 0, 0, 0
    for _ in range(4):
        photo, boxes, names = np.full((1000, 1400, 3), 35, np.uint8), [], []
        for bottom in (240, 490, 740, 990):
            photo[bottom : bottom + 30], left = 190, 10
            while left < 1200:
                sprite = load_sprite(catalogue, view := held_out[rng.integers(len(held_out))], 1)
                sprite = np.rot90(sprite) if sprite.shape[1] > sprite.shape[0] else sprite
                sprite = cv2.resize(
                    np.ascontiguousarray(sprite),
                    None,
                    fx=190 / len(sprite),
                    fy=190 / len(sprite),
                    interpolation=cv2.INTER_AREA,
                )
                paste(photo[bottom - 190 : bottom, left : left + sprite.shape[1]], sprite)
                boxes.append((left, bottom - 190, left := left + sprite.shape[1], bottom))
                names.append(catalogue.names[view.label])
        result = auditor(photo)
        matches = match(result.boxes, np.array(boxes))
        right += sum(index >= 0 and name == names[index] for name, index in zip(result.names, matches, strict=True))
        named, total = named + sum(map(bool, result.names)), total + len(names)
    cv2.imwrite(str(RUNS / "audit/synthetic.jpg"), result.draw(photo))
    strangers = [name for index in range(0, len(TRUTH.rows), 8) for name in auditor(TRUTH.path(index)).names]
    print(f"{right} of {total} facings named rightly, {named - right} wrongly")
    print(f"{sum(map(bool, strangers))} of {len(strangers)} products from another shop were given a name")


def prediction(folder):
    beside_detinferencer(default(), list_photos(ROOT / "val"), folder)


if __name__ == "__main__":
    run_named(default, student, teachers, fewer_photos, audit, naming, nested, prediction)
