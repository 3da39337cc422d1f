"""`fit-shelves` with default settings, short schedules and no --val, and then the audit.

Give the names of some benchmarks to run only those.
"""

import resource
import shutil
import subprocess
import time
from dataclasses import replace
from unittest import mock

import numpy as np
import supermarket
from common import BIN, DATA, RUNS, run_named
from networks import beside_detinferencer

from mmdet_aco import Auditor, detect, evaluate, fit_shelves
from mmdet_aco.inference import detector as finding
from mmdet_aco.io.coco import box_rows, read_coco, write_coco
from mmdet_aco.io.photos import list_photos, read_photo, write_photo
from mmdet_aco.io.planogram import Slot
from mmdet_aco.ops.boxes import match, overlaps
from mmdet_aco.shelves.fit import PRODUCT
from mmdet_aco.till.reader import open_model

ROOT = DATA / "shelves"
TRUTH = read_coco(ROOT / "val.json")


def report(model, truth):
    if not (results := model.with_suffix(".json")).exists():
        detect(model, truth, results)
    scores = evaluate(results, truth, with_map=True)["averaged"]
    figures = f"AP {scores['mmAP']:.3f}, AP50 {scores['mAP50']:.3f}, count error {scores['mCCD']:.3f}"
    print(f"{model.parent.name}: {figures}", flush=True)


def fitted(name, labelled, unlabelled, minutes, seed=0):
    """The minutes are of CPU time, so that other work on the machine favours no run. Use one thread."""
    if not (RUNS / name / "model").exists():
        with mock.patch("time.monotonic", time.process_time):
            print(*fit_shelves(labelled, unlabelled, RUNS / name, minutes=minutes, seed=seed).lines(), sep="; ")
    return RUNS / name / "model"


def against_a_teacher(name, labelled, unlabelled, truth, minutes, seeds=1):
    for seed in range(seeds):
        report(fitted(f"{name}-student-{seed}", labelled, unlabelled, minutes, seed), truth)
        report(fitted(f"{name}-teacher-{seed}", labelled, None, minutes, seed), truth)


def some_photos(source, photos, name):
    """A file with these photos of a set, as one class."""
    labels = read_coco(source).subset(photos)
    records = (
        (replace(photo, name=str(labels.path(index))), box_rows(labels.boxes.xyxy[rows], [PRODUCT.id] * len(rows)))
        for index, (photo, rows) in enumerate(zip(labels.photos, labels.rows, strict=True))
    )
    if not (file := RUNS / f"{name}.json").exists():
        write_coco(file, [PRODUCT], records)
    return file


def shelves_model():
    return fitted("shelves", ROOT / "train.json", ROOT / "unlabelled", 4)


def five_photos(folder):
    report(shelves_model(), TRUTH.source)


def one_photo(folder):
    labelled = some_photos(ROOT / "train.json", [0], "shelves-one")
    against_a_teacher("shelves-one", labelled, ROOT / "unlabelled", TRUTH.source, 4, seeds=3)


def cabinet(folder):
    """Five of the first ten photos of `val` are labelled, and the ten after those are left out as their neighbours."""
    labelled = some_photos(DATA / "cabinet/val.json", range(0, 10, 2), "cabinet-five")
    truth = some_photos(DATA / "cabinet/val.json", range(20, 58), "cabinet-rest")
    against_a_teacher("cabinet-five", labelled, DATA / "cabinet/unlabelled", truth, 4)


def aisles():
    counts = {"train": 8, "unlabelled": 176, "val": 14}
    return [
        supermarket.write_aisles(RUNS / "aisles" / name, counts[name], seed, 3264) for seed, name in enumerate(counts)
    ]


def one_aisle(folder):
    train, unlabelled, truth = aisles()
    against_a_teacher("aisle-one", some_photos(train, [0], "aisle-one"), unlabelled.with_suffix(""), truth, 4)


def on_time(folder):
    """The command, by the clock."""
    train, unlabelled, truth = aisles()
    if not (run := RUNS / "aisles-eight").exists():
        start, data = time.perf_counter(), ["--labelled", train, "--unlabelled", unlabelled.with_suffix("")]
        subprocess.run([BIN / "mmdet-aco", "fit-shelves", *data, "--minutes", "5", "--out", run], check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"{time.perf_counter() - start:.0f} of 300 s, in {peak:.2f} GiB")
    report(run / "model", truth)


def untrained(folder):
    """At a low threshold, such a model sees products everywhere."""
    train, _, truth = aisles()
    for steps in (1, 20):
        model = fit_shelves(train, None, folder / str(steps), options={"train_cfg.iters": steps}).model
        detector = open_model(model).detector
        for threshold in (0.5, 0.06):
            detector.card, times = replace(detector.card, threshold=threshold), []
            for path in list_photos(truth.with_suffix(""))[:2]:
                start = time.process_time()
                detector(read_photo(path))
                times.append(time.process_time() - start)
            print(f"{steps} steps, threshold {threshold}: at most {max(times):.1f} s of CPU time a photo")


def nested(folder):
    detector = open_model(shelves_model()).detector
    for name, overlap in (("plain NMS", 1.0), ("nms-inter", finding.NESTED)):
        hits = false = 0
        for index, rows in enumerate(TRUTH.rows):
            with mock.patch.object(finding, "NESTED", overlap):
                right = match(detector(read_photo(TRUTH.path(index))).sure.boxes, TRUTH.boxes.xyxy[rows]) >= 0
            hits, false = hits + right.sum(), false + (~right).sum()
        print(f"{name}: {hits} true boxes, and {false} false")


def share_covered(box, others):
    covered = np.zeros((4096, 4096), bool)
    for left, top, right, bottom in np.reshape(others, (-1, 4)).round().astype(int).clip(0):
        covered[top:bottom, left:right] = True
    left, top, right, bottom = box.round().astype(int).clip(0)
    return covered[top:bottom, left:right].mean()


def gaps(folder):
    auditor, truth, real, found, suited = Auditor(shelves_model()), read_coco(DATA / "gaps/val.json"), [], [], []
    for index, rows in enumerate(truth.rows):
        audit, true = auditor(truth.path(index)), truth.boxes.xyxy[rows]
        reported = [box for _, box in audit.gaps]
        real += [share_covered(box, true) >= 0.5 for box in reported]
        found += [share_covered(box, reported) >= 0.3 for box in true]
        suited.append(audit.suited)
    print(f"{sum(real)} of {len(real)} reported gaps are real, and {sum(found)} of {len(found)} are found")
    print(f"{sum(suited)} of {len(suited)} photos suit the model")


def facings(folder):
    auditor, close, false, suited = Auditor(shelves_model()), 0, 0, 0
    for index, rows in enumerate(TRUTH.rows):
        audit, true = auditor(TRUTH.path(index)), TRUTH.boxes.xyxy[rows]
        close, suited = close + (abs(len(audit.boxes) - len(true)) <= 0.05 * len(true)), suited + audit.suited
        reported = np.reshape([box for _, box in audit.gaps], (-1, 4))
        false += (overlaps(reported, true, "smaller").max(1, initial=0) > 0.5).sum()
    print(f"of {len(TRUTH.rows)} photos, {close} have facings within 5%, and {suited} suit the model")
    print(f"{false} gaps hold a labelled product")


def changed(rng, blocks, stranger):
    """Rows with four changes, one to a row, and for each change the findings of which any one reports it."""
    rows = [[[name] * count for name, count in row] for row in blocks]
    emptied, thinned, swapped, added = (rows[index] for index in rng.permutation(4))
    gone, fewer = emptied[rng.integers(len(emptied))], max(thinned, key=len)
    first, second = rng.choice(len(swapped), 2, replace=False)
    expected = [
        {("out_of_stock", gone[0])},
        {("short", fewer[0])},
        {("misplaced", swapped[first][0]), ("misplaced", swapped[second][0])},
        {("unplanned", stranger), ("unplanned", None)},
    ]
    gone[:], fewer[-1] = [None] * len(gone), None
    swapped[first], swapped[second] = swapped[second], swapped[first]
    # Two blocks that change places around a narrower one are as well told as that one's move.
    expected[2] |= {("misplaced", block[0]) for block in swapped[min(first, second) : max(first, second)]}
    added.insert(rng.integers(len(added)), [stranger])
    return [[name for block in row for name in block] for row in rows], expected


def planograms(folder):
    """Bays of 20 of 40 catalogued products. Each has four changes from its plan."""
    rng, names = np.random.default_rng(0), list(supermarket.cutouts())[::4]
    names, strangers = [name for index, name in enumerate(names) if index % 5], names[::5]
    for name in names if not (catalogue := RUNS / "bay-products").exists() else ():
        shutil.copytree(RUNS / "supermarket-products" / name, catalogue / name)
    auditor, reported, false = Auditor(RUNS / "aisle-one-student-0/model", catalogue, cache=RUNS / "cache"), [], 0
    for number in range(10):
        blocks = [
            [(str(name), int(rng.integers(2, 4))) for name in row] for row in rng.permutation(names)[:20].reshape(4, 5)
        ]
        auditor.plan = [
            Slot(row, position, *block) for row, line in enumerate(blocks, 1) for position, block in enumerate(line, 1)
        ]
        correct = [[name for name, _ in row] for row in blocks]
        rows, expected = changed(
            rng, blocks, rng.choice([*strangers, *(name for name in names if not any(name in row for row in correct))])
        )
        audit = auditor(photo := supermarket.bay(rng, rows))
        findings = [(finding.kind, finding.product) for finding in audit.planogram.findings]
        reported += [bool(change.intersection(findings)) for change in expected]
        # One product was added, so every unplanned finding but one is false.
        added = sum(finding in expected[-1] for finding in findings)
        false += sum(finding not in set.union(*expected) for finding in findings) + max(0, added - 1)
        write_photo(RUNS / f"bays/{number}.jpg", audit.draw(photo))
    print(f"{sum(reported)} of {len(reported)} changes reported, with {false} false findings in 10 photos")


def prediction(folder):
    beside_detinferencer(shelves_model(), list_photos(ROOT / "val"), folder)


if __name__ == "__main__":
    run_named(
        five_photos, on_time, one_aisle, cabinet, one_photo, untrained, nested, gaps, facings, planograms, prediction
    )
