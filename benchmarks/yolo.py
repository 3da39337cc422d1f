"""Whole receipts against Ultralytics' YOLO11n at 640 px, from a photo's file to boxes, with the models of shops.py.

Ultralytics is under the AGPL, and is no dependency. Install it and openvino in an environment of their own, and name
that Python in ACO_YOLO_PYTHON. The peer is built from its YAML: untrained, it costs the same. Times are CPU time.

python benchmarks/yolo.py snacks tray cabinet large
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import BIN, DATA, RUNS, enlarged

from mmdet_aco import Till
from mmdet_aco.inference.export import export
from mmdet_aco.io.photos import evenly, list_photos

PEER = """
import json, sys, time
from ultralytics import YOLO
runtime, *photos = sys.argv[1:]
model = YOLO("yolo11n.yaml")
if runtime == "openvino":
    model = YOLO(model.export(format="openvino"), task="detect")
model(photos[0], verbose=False)
times = []
for photo in photos:
    start = time.process_time()
    model(photo, verbose=False)
    times.append(time.process_time() - start)
print(json.dumps(times))
"""


def child(command, folder):
    """Its last line of output, and its CPU time."""
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder), "CI": "true"}
    before = sum(os.times()[2:4])
    done = subprocess.run(command, cwd=folder, env=os.environ | offline, check=True, capture_output=True, text=True)
    return done.stdout.splitlines()[-1], sum(os.times()[2:4]) - before


def timed_receipts(model, photos):
    till, times, bills = Till(model), [], []
    for path in [photos[0], *photos]:
        start = time.process_time()
        receipt = till(path)
        times.append(time.process_time() - start)
        bills.append((receipt.counts, receipt.needs_review))
    return times[1:], bills[1:]


def race(name, folder):
    shop = "snacks" if name == "large" else name
    model, photos = RUNS / f"fit-{shop}-0/model", list_photos(DATA / shop / "val")
    if name != "snacks":
        photos = evenly(photos, 10 if name == "cabinet" else 20)
    if name == "large":
        photos = list_photos(enlarged(photos, 6, folder / "large"))
    peer, times = [os.environ["ACO_YOLO_PYTHON"], "-c", PEER], {}
    line, peer_command = child([*peer, "torch", *photos], folder)
    times["YOLO11n, torch"] = json.loads(line)
    times["YOLO11n, OpenVINO"] = json.loads(child([*peer, "openvino", *photos], folder)[0])
    times["ours, torch"], bills = timed_receipts(model, photos)
    times["ours, ONNX"], exported = timed_receipts(export(model, folder / "onnx"), photos)
    for side, seconds in times.items():
        print(f"{name}, {side}: median {np.median(seconds) * 1e3:.0f} ms, mean {np.mean(seconds) * 1e3:.0f} ms")
    print(f"{name}: the export agrees on {sum(map(tuple.__eq__, bills, exported))} of {len(bills)}")
    if name == "snacks":
        ours = child([BIN / "mmdet-aco", "checkout", model, *photos, "--json"], folder)[1]
        print(f"{name}, from start to exit: ours {ours:.1f} s, YOLO11n {peer_command:.1f} s", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["snacks", "tray", "cabinet", "large"]:
        with tempfile.TemporaryDirectory() as scratch:
            race(name, Path(scratch))
