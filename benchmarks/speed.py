"""Speed beside each peer, in one run. Give the names of some benchmarks to run only those."""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from common import BIN, DATA, best_time, compare, run_named

import mmdet_aco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import list_photos


def nms(folder):
    import supervision as sv

    for count in (10, 100, 1000, 10_000):
        rng = np.random.default_rng(count)
        # As from a dense detector: five jittered boxes around each product.
        corners = rng.uniform(0, 40 * count**0.5, (count // 5, 2)).repeat(5, 0) + rng.normal(0, 3, (count, 2))
        rows = np.c_[corners, corners + rng.uniform(30, 50, (count, 2)), rng.random(count)].astype(np.float32)
        boxes, scores = rows[:, :4], rows[:, 4]

        def ours(boxes=boxes, scores=scores):
            return mmdet_aco.ops.nms_inter(boxes, scores, 0.5)[1]

        def theirs(rows=rows):
            return sv.box_non_max_suppression(rows, 0.5, overlap_metric=sv.OverlapMetric.IOS)

        assert sorted(ours().tolist()) == np.flatnonzero(theirs()).tolist()
        repeats = max(3, 10_000 // count)
        compare(f"nms_inter, {count} boxes", best_time(ours, repeats), "supervision", best_time(theirs, repeats))


def _result_files(folder, photos, products, items):
    rng = np.random.default_rng(0)
    images = [
        {"id": i, "file_name": f"{i}.jpg", "width": 1800, "height": 1800, "level": ("easy", "medium", "hard")[i % 3]}
        for i in range(1, photos + 1)
    ]
    owners = np.arange(1, photos + 1).repeat(items)
    boxes = np.c_[rng.uniform(0, 1500, (len(owners), 2)), rng.uniform(60, 300, (len(owners), 2))]
    rows = [{"image_id": int(i), "category_id": int(rng.integers(products)) + 1} for i in owners]
    true = [
        row | {"id": k, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        for k, (row, box) in enumerate(zip(rows, boxes.round(2).tolist(), strict=True), 1)
    ]
    moved = abs(boxes + rng.normal(0, 6, boxes.shape)).round(2).tolist()
    found = [row | {"bbox": box, "score": rng.beta(20, 1)} for row, box in zip(rows, moved, strict=True)]
    found += [row | {"score": rng.beta(1, 6)} for row in found[::5]]
    categories = [{"id": k, "name": str(k)} for k in range(1, products + 1)]
    (folder / "r.json").write_text(json.dumps(found))
    (folder / "t.json").write_text(
        json.dumps({"info": {}, "images": images, "annotations": true, "categories": categories})
    )
    return folder / "r.json", folder / "t.json"


def run(*command):
    return subprocess.run(command, capture_output=True, check=True)


def evaluate(folder):
    files = _result_files(folder, 24_000, 200, 12)

    parsing = best_time(lambda: [json.loads(file.read_bytes()) for file in files])
    for name in ("strict", "rpctool"):
        ours = best_time(lambda name=name: mmdet_aco.evaluate(*files, protocol=name))
        compare(f"evaluate, 24,000 baskets, {name}", ours, "json.load", parsing)
    ours = best_time(lambda: run(BIN / "mmdet-aco", "evaluate", *files, "--json"))
    compare("evaluate, 24,000 baskets, command", ours, "json.load", parsing)


def rpctool(folder):
    """It always computes mAP too, and takes ten minutes."""
    files = _result_files(folder, 24_000, 200, 12)
    ours = best_time(lambda: run(BIN / "mmdet-aco", "evaluate", *files, "--protocol", "rpctool", "--map"), 1)
    script = "import sys, rpctool.evaluate_v1.evaluateByBbox as e; e.evaluateByJsp(*sys.argv[1:], method='m')"
    theirs = best_time(lambda: run(sys.executable, "-c", script, *files), 1)
    compare("evaluate, 24,000 baskets, command with --map", ours, "rpctool", theirs)


def average_precision(folder):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    from mmdet_aco.evaluation.detection import average_precision
    from mmdet_aco.evaluation.evaluate import read_pair

    def ours():
        labelled, predicted = read_pair(found, truth)
        answers.append(average_precision(labelled.boxes, predicted)["AP"])

    def theirs():
        with contextlib.redirect_stdout(io.StringIO()):
            peer = COCOeval(labels := COCO(truth), labels.loadRes(str(found)), "bbox")
            peer.params.maxDets, peer.params.areaRng = [300], [[0, 1e10]]
            peer.evaluate()
            peer.accumulate()
        answers.append(peer.eval["precision"].mean())

    for name, shape in {"6,000 baskets": (6000, 200, 12), "588 shelves": (588, 1, 147)}.items():
        (found, truth), answers = _result_files(folder, *shape), []
        compare(f"mAP, {name}", best_time(ours), "pycocotools", best_time(theirs, 1))
        assert np.ptp(answers) < 1e-6


def synthesis(folder):
    from mmdet_aco.synthesis.generator import SceneGenerator
    from mmdet_aco.synthesis.poses import prune
    from mmdet_aco.synthesis.scenes import Recipe
    from mmdet_aco.synthesis.synthesize import write_scenes

    cv2.setNumThreads(0)
    root, clock = DATA / "rpc-mini", time.process_time
    catalogue = prune(read_catalogue(root / "instances_train2019.json", masks=root / "train2019_masks.json"))
    photos = list_photos(root / "test2019")
    unit = best_time(lambda: [cv2.resize(cv2.imread(str(path)), (800, 800)) for path in photos], 3, clock) / len(photos)
    print(f"unit, decoding a checkout photo and resizing it: {unit * 1e3:.1f} ms")
    for side in (800, 1815):
        for renderer in ("plain", "photometric"):
            with tempfile.TemporaryDirectory() as name:
                recipe = Recipe((side, side), (0.4 * side / 1815, 0.7 * side / 1815))
                generator = SceneGenerator(
                    catalogue, recipe, Path(name), list_photos(root / "backgrounds"), photos, [renderer]
                )
                start = clock()
                if side == 800:
                    sum(len(generator[k].labels) for k in range(200))
                else:
                    write_scenes(generator, catalogue.products, 200, Path(name), workers=1)
                print(f"scene of {side} px, {renderer}: {(clock() - start) / 200 / unit:.2f} units", flush=True)


def gallery(folder):
    from mmdet_aco.gallery.calibration import fit_gallery
    from mmdet_aco.gallery.gallery import real_crops
    from mmdet_aco.gallery.views import Views
    from mmdet_aco.inference.loading import PRINT_ENCODER, pretrained_by_kind

    rng, encoder = np.random.default_rng(0), pretrained_by_kind(PRINT_ENCODER)
    photo, boxes = rng.integers(255, size=(640, 360, 3), dtype=np.uint8), np.tile([20.0, 20, 220, 200], (4, 1))
    width, times = real_crops(photo, boxes, encoder).features.shape[1], []
    for products in (200, 5000):
        labels = np.arange(products).repeat(3)
        features = rng.standard_normal((len(labels), width), np.float32)
        fitted = fit_gallery(
            Views.of(labels, features, np.zeros((len(labels), 18, 2), np.float32), labels * 0 + 1, np.eye(width))
        )
        times.append(best_time(lambda fitted=fitted: fitted.match(real_crops(photo, boxes, encoder)), 8))
    print(
        f"naming 4 items: {times[0] * 1e3:.0f} ms among 200 products, {times[1] / times[0]:.2f} times that among 5,000"
    )


if __name__ == "__main__":
    run_named(nms, evaluate, average_precision, synthesis, gallery, rpctool)
