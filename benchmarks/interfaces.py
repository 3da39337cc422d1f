"""Every feature as users call it, on a small and a large generated input: as a command, in Python and through mim.

A command's time includes starting Python. A function's includes loading its model, but no import.
Give the names of some benchmarks to run only those.
"""

import os
import subprocess
import sys
from functools import partial
from itertools import count, product
from pathlib import Path

from common import BIN, RUNS, best_time, compare, enlarged, run_named
from peers import STOCK, demo_shop, our_config, stock_config, write_shop

from mmdet_aco import Auditor, checkout, detect, enroll, evaluate, fit_shelves
from mmdet_aco.inference.export import export
from mmdet_aco.inference.frames import frames
from mmdet_aco.io.photos import list_photos
from mmdet_aco.synthesis.cutout_folder import cutout
from mmdet_aco.synthesis.synthesize import render, synthesize
from mmdet_aco.synthesis.toy_shop import ToyShop

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from toy_shelves import write_sku110k
from toy_video import film, write_video

_OUTS = count()
_PEER = """import sys, mmdet_aco; from mmdet.apis import DetInferencer
DetInferencer(*sys.argv[1:3], show_progress=False)(sys.argv[3], batch_size=8)"""


def timed(*command):
    trusting = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}  # For stock mmdet's own checkpoints.
    run = partial(subprocess.run, list(map(str, command)), check=True, capture_output=True, env=trusting)
    return best_time(run, 1)


def both(folder, work, function, *arguments, peer=None):
    """Time ``function(out)``, and the command. ``...`` among its arguments stands for a new path."""
    called = best_time(lambda: function(folder / f"out{next(_OUTS)}"), 1)
    typed = timed(BIN / "mmdet-aco", *(folder / f"out{next(_OUTS)}" if part is ... else part for part in arguments))
    beside = f", DetInferencer as a script {peer:.1f} s, ratio {peer / typed:.2f}" if peer else ""
    print(f"{work}: Python {called:.2f} s, command {typed:.1f} s{beside}", flush=True)


def till(folder):
    demo = demo_shop()
    shop, model = demo / "shop", demo / "run/model"
    plain, onnx = export(model, folder / "plain", "mmdet"), export(model, folder / "onnx")
    for photos, scale in ((10, 1), (100, 10)):
        given = enlarged(list_photos(shop / "val")[:photos], scale, folder / f"photos{scale}") / "val"
        size = f"{photos} photos of {384 * scale} px"
        peer = timed(sys.executable, "-c", _PEER, plain / "config.py", plain / "checkpoint.pth", given)
        for name, one in (("torch", model), ("ONNX", onnx)):
            read = partial(lambda *sources: list(checkout(*sources[:2])), one, given)
            both(folder, f"checkout, {name}, {size}", read, "checkout", one, given, peer=peer)
        both(folder, f"detect, {size}", partial(detect, model, given), "detect", model, given, "--out", ..., peer=peer)
    detect(model, shop / "val.json", found := folder / "found.json")
    both(
        folder,
        "evaluate, 200 baskets",
        lambda _: evaluate(found, shop / "val.json"),
        "evaluate",
        found,
        shop / "val.json",
    )
    both(folder, "export", partial(export, model), "export", model, "--out", ...)
    for photos, scale in ((2, 1), (20, 10)):
        given = enlarged(list_photos(shop / "exemplars")[:photos], scale, folder / f"exemplars{scale}")
        size, coarse = f"{photos} photos of {300 * scale} px", ("--coarse", "--out", ...)
        both(folder, f"cutout, {size}", partial(cutout, given, segmenter=None), "cutout", given, *coarse)
        add = partial(enroll, model, exemplars=given, segmenter=None)
        both(folder, f"enroll, {size}", add, "enroll", model, "--exemplars", given, *coarse)


def data(folder):
    write_shop(folder)
    cut, board, real = folder / "cut/cutouts.json", folder / "backgrounds", folder / "unlabelled"
    for scenes, side in ((10, 400), (200, 1815)):
        make = partial(synthesize, cut, count=scenes, size=side, backgrounds=board)
        options = ("--backgrounds", board, "--count", scenes, "--size", side, "--out", ...)
        both(folder, f"synthesize, {scenes} scenes of {side} px", make, "synthesize", cut, *options)
    for iters in (2, 40):
        train = partial(render, made := folder / "made/scenes.json", real, iters=iters)
        options = ("--unlabelled", real, "--iters", iters, "--out", ...)
        both(folder, f"render, {iters} iterations and 16 scenes", train, "render", made, *options)
    for baskets in (1, 10):
        video = write_video(folder / f"{baskets}.avi", film(ToyShop(0), baskets, []))
        both(folder, f"frames, a video of {baskets} baskets", partial(frames, [video]), "frames", video, "--out", ...)


def shelves(folder):
    write_sku110k(folder, {"train": 10})
    if not (model := RUNS / "toy-shelves/model").exists():
        labels = folder / "annotations/annotations_train.csv"
        schedule = {"train_cfg.iters": 200}
        fit_shelves(labels, folder / "images", model.parent, labels, backbone=None, options=schedule)
    plain = export(model, folder / "plain", "mmdet")
    for photos, scale in ((1, 1), (10, 6)):
        given = enlarged(list_photos(folder / "images")[:photos], scale, folder / f"photos{scale}") / "images"
        size = f"{photos} shelf photos at {scale} times their size"
        peer = timed(sys.executable, "-c", _PEER, plain / "config.py", plain / "checkpoint.pth", given)
        both(folder, f"detect, {size}", partial(detect, model, given), "detect", model, given, "--out", ..., peer=peer)
        look = partial(lambda paths, _: list(map(Auditor(model), paths)), list_photos(given))
        both(folder, f"audit, {size}", look, "audit", model, given)


def mim(folder):
    """ResNet-50 at 800 px, from start to exit. Ours has ``model.bf16=True``, and also labels two photos."""
    write_shop(folder)
    # mmdet's test script wants mmcv's kernels before it reads a config.
    (folder / "sitecustomize.py").write_text("import mmdet_aco")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(folder))))
    for name, steps in product(STOCK, (2, 12)):
        stock, ours, times = stock_config(name, folder), our_config(name, folder), {}
        stock.merge_from_dict({"train_cfg.max_iters": steps})
        schedule = {"source": {"iters": steps}, "rounds": None, "instance": None}
        ours.merge_from_dict({"train_cfg": schedule, "model.bf16": True})
        for package, config in (("mmdet", stock), ("mmdet_aco", ours)):
            config.dump(file := folder / f"{package}_{name}{steps}.py")
            work = ("--work-dir", file.with_suffix(""))
            times.setdefault(f"train, {steps} steps", []).append(timed(BIN / "mim", "train", package, file, *work))
            if steps > 2:
                test = (BIN / "mim", "test", package, file, "--checkpoint", file.with_suffix("") / f"iter_{steps}.pth")
                times.setdefault("test, 16 scenes", []).append(timed(*test, *work))
        for job, (theirs, own) in times.items():
            compare(f"mim {job}, {name}", own, "mmdet", theirs)


if __name__ == "__main__":
    run_named(till, data, shelves, mim)
