"""The live counter and corrections, on the shop and the model of the demo.

Give the names of some benchmarks to run only those.
"""

import resource
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
from common import RUNS, run_named
from peers import demo_shop

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from toy_video import RATE, film, write_video

from mmdet_aco import Till, fit
from mmdet_aco.io.coco import box_rows, read_coco, write_coco
from mmdet_aco.io.photos import list_photos, read_photo, write_photo
from mmdet_aco.synthesis import toy_shop
from mmdet_aco.till.live_policy import LivePolicy
from mmdet_aco.till.reader import open_model
from mmdet_aco.till.validation import validate_checkout

REGION = 160, 0, 1120, 720


def at_720p(frame):
    return cv2.copyMakeBorder(cv2.resize(frame, (960, 720)), 0, 0, 160, 160, cv2.BORDER_CONSTANT)


def baskets(folder):
    till, truth = Till(demo_shop() / "run/model", region=REGION), []
    video = write_video(folder / "a.avi", map(at_720p, film(toy_shop.ToyShop(0), 20, truth)), (1280, 720))
    frames, start = cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT), time.perf_counter()
    closed = [update for update in till.watch(video) if update.closed]
    speed = frames / (time.perf_counter() - start)
    print(f"{len(closed)} baskets in {frames / RATE:.0f} s of 720p, read at {speed:.0f} frames a second")
    outcomes = [
        (update.receipt.counts == true, update.receipt.needs_review)
        for update, true in zip(closed, truth, strict=False)
    ]
    right, flagged = map(sum, zip(*outcomes, strict=True))
    print(f"{right} right, {flagged} flagged, {outcomes.count((False, False))} wrong and unflagged")
    start = time.perf_counter()
    till(closed[0].frame)
    wait = LivePolicy().settle_seconds + LivePolicy().glance_seconds
    print(f"a receipt comes at most {wait} + {time.perf_counter() - start:.2f} s after the scene settles")


def hour(folder):
    till, clip = (
        Till(demo_shop() / "run/model", region=REGION),
        list(map(at_720p, film(toy_shop.ToyShop(0), 1, [])))[::2],
    )
    peaks = {}
    for update in till.follow(
        (2 * index / RATE, frame) for index, frame in enumerate(islice(cycle(clip), 1800 * RATE))
    ):
        peaks[int(update.time // 600)] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print("peak MB after each ten minutes of video:", *peaks.values())


def corrections(folder):
    """The demo shop after two products changed their packs, which the catalogue does not know."""
    toy = toy_shop.ToyShop(0)
    for label in (0, 6):
        toy.designs[label] = toy.designs[label][..., [1, 2, 0, 3]].copy()
    for part in ("week", "fresh"):
        toy.write_baskets(folder / part, 200)
    till, week = Till(demo_shop() / "run/model"), read_coco(folder / "week.json")
    chosen = week.subset([index for index in range(200) if till(week.path(index)).needs_review][:20])
    rows = (box_rows(chosen.boxes.xyxy[own], (chosen.boxes.label[own] + 1).tolist()) for own in chosen.rows)
    write_coco(folder / "fixed.json", chosen.products, zip(chosen.photos, rows, strict=True))
    for index, photo in enumerate(chosen.photos):
        write_photo(folder / "fixed" / photo.name, read_photo(chosen.path(index)))
    start = time.perf_counter()
    given = {"labelled": folder / "fixed.json", "start": demo_shop() / "run/model", "segmenter": None, "minutes": 1}
    result = fit(demo_shop() / "shop/exemplars", folder / "week", folder / "run", **given)
    print(f"continued in {time.perf_counter() - start:.0f} s")
    for name, model in (("before", demo_shop() / "run/model"), ("after", result.model)):
        print(
            f"wrong among 200 fresh baskets {name}:",
            200 - validate_checkout(open_model(model), read_coco(folder / "fresh.json"))["right"],
        )


def snacks_clip(folder):
    """The first real frames, each held for a second. The baskets are drawn, to be looked at."""
    from common import DATA

    from mmdet_aco.till.receipt import draw_receipt

    frames = (read_photo(path) for path in list_photos(DATA / "snacks/unlabelled")[:60])
    video = write_video(folder / "a.avi", (frame for frame in frames for _ in range(RATE)), (360, 640))
    for update in Till(RUNS / "fit-snacks-0/model").watch(video):
        if update.closed:
            print(f"{update.time:.0f} s", update.receipt.counts, update.receipt.reasons)
            write_photo(RUNS / f"snacks-clip/{update.number:02d}.jpg", draw_receipt(update.frame, update.receipt))


if __name__ == "__main__":
    run_named(baskets, hour, corrections, snacks_clip)
