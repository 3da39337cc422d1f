"""What a till does with the models of shops.py (seed 0): review flags, enrolment, export and speed.

Give the names of some benchmarks to run only those.
"""

import shutil
import subprocess
import time

from common import BIN, DATA, RUNS, best_time, run_named, snacks_in_folders
from networks import beside_detinferencer
from shops import fitted, score

from mmdet_aco import Till
from mmdet_aco.inference.export import export
from mmdet_aco.io.photos import list_photos

MODEL, VAL = RUNS / "fit-snacks-0/model", DATA / "snacks/val.json"
FREQUENT = ["Maz Maz ketchup chips", "Mini Lina", "Cheetoz ketchup chips", "Naderi mini cookie"]


def flags(folder):
    till = Till(export(MODEL, folder / "onnx"))
    print(
        "foreign baskets flagged:",
        sum(till(path).needs_review for path in list_photos(DATA / "rpc-mini/val2019")),
        "of 29",
    )


def enrolment(folder):
    if not (rest := RUNS / "snacks-without-four").exists():
        shutil.copytree(snacks_in_folders(), rest, ignore=lambda *_: FREQUENT)
    model = fitted("fit-without-four", rest, DATA / "snacks/unlabelled")
    for name in FREQUENT:
        shutil.copytree(snacks_in_folders() / name, folder / "new" / name / name)
        command = [
            BIN / "mmdet-aco",
            "enroll",
            model,
            "--exemplars",
            folder / "new" / name,
            "--out",
            model := folder / name,
        ]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        print(f"enroll {name}: {time.perf_counter() - start:.1f} s")
    print(score(model, VAL))


def receipts(folder):
    from mmdet.apis import DetInferencer

    from mmdet_aco.models.detector_config import mmdet_config

    photos, tills = (
        list_photos(DATA / "snacks/val"),
        {"torch": Till(MODEL), "ONNX": Till(export(MODEL, folder / "onnx"))},
    )
    read = [[(r.counts, r.reasons) for r in map(till, photos)] for till in tills.values()]
    print("ONNX receipts equal to torch's:", sum(a == b for a, b in zip(*read, strict=True)), "of", len(photos))
    peer = DetInferencer(
        str(mmdet_config("mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py")), device="cpu", show_progress=False
    )
    theirs = best_time(lambda: peer(str(photos[0])), 2)
    for name, till in tills.items():
        ours = best_time(lambda till=till: [till(path) for path in photos[::10]], 2) / 10
        print(f"receipt, {name}: {ours * 1e3:.0f} ms, Faster R-CNN {theirs * 1e3:.0f} ms, ratio {theirs / ours:.1f}")
    command = [BIN / "mmdet-aco", "checkout", folder / "onnx", photos[0], "--json"]
    cold = best_time(lambda: subprocess.run(command, check=True, capture_output=True))
    print(f"first ONNX receipt from a cold start: {cold:.2f} s")


def prediction(folder):
    beside_detinferencer(MODEL, list_photos(DATA / "snacks/val"), folder)


def cascade(folder):
    """The Cascade R-CNN of `precision.py cascade 0`, which names products itself."""
    model = export(RUNS / "precision-cascade-0-True/iter_400.pth", folder / "model")
    beside_detinferencer(model, list_photos(DATA / "snacks/val")[:32], folder)


if __name__ == "__main__":
    run_named(flags, enrolment, receipts, prediction, cascade)
