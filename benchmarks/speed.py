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
from common import BIN, DATA, best_time

import mmdet_aco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import list_photos


def compare(work, ours, peer, theirs):
    print(f"{work}: {ours * 1e3:.4g} ms, {peer} {theirs * 1e3:.4g} ms, ratio {theirs / ours:.2f}", flush=True)


def nms():
    import supervision as sv
    import torch

    for count in (10, 100, 1000, 10_000):
        rng = np.random.default_rng(count)
        # As from a dense detector: five jittered boxes around each product.
        corners = rng.uniform(0, 40 * count**0.5, (count // 5, 2)).repeat(5, 0) + rng.normal(0, 3, (count, 2))
        rows = np.c_[corners, corners + rng.uniform(30, 50, (count, 2)), rng.random(count)].astype(np.float32)
        boxes, scores = torch.tensor(rows[:, :4]), torch.tensor(rows[:, 4])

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


def evaluate():
    with tempfile.TemporaryDirectory() as folder:
        files = _result_files(Path(folder), 24_000, 200, 12)
        parsing = best_time(lambda: [json.loads(file.read_bytes()) for file in files], 2)
        ours = {
            name: best_time(lambda name=name: mmdet_aco.evaluate(*files, protocol=name), 2)
            for name in ("strict", "rpctool")
        }
        ours["command"] = best_time(
            lambda: subprocess.run([BIN / "mmdet-aco", "evaluate", *files, "--json"], capture_output=True), 2
        )
        for name, seconds in ours.items():
            compare(f"evaluate, 24,000 baskets, {name}", seconds, "json.load", parsing)
        script = "import sys; from rpctool.evaluate_v1.evaluateByBbox import evaluateByJsp as f; f(*sys.argv[1:], method='m')"
        theirs = best_time(
            lambda: subprocess.run([sys.executable, "-c", script, *files], capture_output=True, check=True), 1
        )
        compare("evaluate, 24,000 baskets, command", ours["command"], "rpctool with its mAP", theirs)


def average_precision():
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    from mmdet_aco.apis.evaluate import read_pair
    from mmdet_aco.evaluation.detection import average_precision

    for name, shape in {"1,000 baskets": (1000, 200, 12), "100 shelves": (100, 1, 147)}.items():
        with tempfile.TemporaryDirectory() as folder:
            found, truth = _result_files(Path(folder), *shape)

            def ours(found=found, truth=truth):
                labelled, predicted = read_pair(found, truth)
                return average_precision(labelled.boxes, predicted)

            def theirs(found=found, truth=truth):
                with contextlib.redirect_stdout(io.StringIO()):
                    peer = COCOeval(labels := COCO(truth), labels.loadRes(str(found)), "bbox")
                    peer.params.maxDets, peer.params.areaRng = [300], [[0, 1e10]]
                    peer.evaluate()
                    peer.accumulate()

            compare(f"mAP, {name}", best_time(ours), "pycocotools", best_time(theirs, 1))


def synthesis():
    from mmdet_aco.apis.synthesize import write_scenes
    from mmdet_aco.synthesis.poses import prune
    from mmdet_aco.synthesis.scenes import Recipe
    from mmdet_aco.synthesis.studio import Studio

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
                studio = Studio(catalogue, recipe, Path(name), list_photos(root / "backgrounds"), photos, [renderer])
                start = clock()
                if side == 800:
                    sum(len(studio[k].labels) for k in range(200))
                else:
                    write_scenes(studio, catalogue.products, 200, Path(name), workers=1)
                print(f"scene of {side} px, {renderer}: {(clock() - start) / 200 / unit:.2f} units", flush=True)


def counting_head():
    """The head's own forward, loss and backward, against a whole step of the paper's Cascade R-CNN without it."""
    import torch
    from mmdet.registry import MODELS
    from mmdet.structures import DetDataSample
    from mmengine.config import Config
    from mmengine.registry import init_default_scope
    from mmengine.structures import InstanceData

    init_default_scope("mmdet")
    model = MODELS.build(Config.fromfile(mmdet_aco.config_path("dpsnet_cascade_rpc.py")).model).train()
    corners = torch.rand(12, 2) * 600
    truth = InstanceData(bboxes=torch.cat([corners, corners + 150], 1), labels=torch.arange(12))
    sample = DetDataSample(metainfo={"img_shape": (800, 800), "pad_shape": (800, 800)}, gt_instances=truth)
    image, head = torch.randn(1, 3, 800, 800), model.counting_head
    with torch.no_grad():
        pyramid = [level.clone().requires_grad_() for level in model.extract_feat(image)]
    step = best_time(lambda: model.parse_losses(model.detector.loss(image, [sample]))[0].backward(), 2)
    added = best_time(lambda: head.loss(head(pyramid), [truth.bboxes], [0 * truth.labels])["loss_density"].backward())
    print(f"counting head: {added:.2f} s on a step of {step:.2f} s, {added / step:.1%}")


def gallery():
    from mmdet_aco.models.encoder import EncoderGraph, as_encoder, pretrained_encoder
    from mmdet_aco.recognition.gallery import Gallery
    from mmdet_aco.recognition.reader import real_crops
    from mmdet_aco.recognition.views import Views

    rng, encoder = np.random.default_rng(0), as_encoder(EncoderGraph(*pretrained_encoder("facebook/dinov2-small")))
    photo, boxes = rng.integers(255, size=(640, 360, 3), dtype=np.uint8), np.tile([20.0, 20, 220, 200], (4, 1))
    width, times = real_crops(photo, boxes, encoder).features.shape[1], []
    for products in (200, 5000):
        labels = np.arange(products).repeat(3)
        features = rng.standard_normal((len(labels), width), np.float32)
        fitted = Gallery.fit(
            Views(labels, features, np.zeros((len(labels), 18, 2), np.float32), labels * 0 + 1, np.eye(width))
        )
        times.append(best_time(lambda fitted=fitted: fitted.name(real_crops(photo, boxes, encoder)), 8))
    print(
        f"naming 4 items: {times[0] * 1e3:.0f} ms among 200 products, {times[1] / times[0]:.2f} times that among 5,000"
    )


if __name__ == "__main__":
    for benchmark in (nms, evaluate, average_precision, synthesis, counting_head, gallery):
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            benchmark()
