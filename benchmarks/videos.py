"""The live counter on the case videos, and its speed and memory at 720p.

Usage: videos.py MODEL [NAME...], with a model fitted on snacks. A name is a video's, or `speed`.
"""

import json
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import av
import cv2
from common import DATA

from mmdet_aco import Till
from mmdet_aco.io.video import read_video

VIDEOS = DATA.parent / "cases" / "videos"
ORDINARY = {"normal", "pack_2_singly", "pack_4_in_two", "busy", "sleeve", "shake", "blink"}
UNFINISHED = {"ends_mid0"}


def is_right(name, receipts, baskets):
    """Whether one stretch of a video has the result that the cases' README asks for."""
    flagged = any(receipt.needs_review for receipt in receipts)
    exact = [receipt.counts for receipt in receipts] == baskets
    if name in ORDINARY:
        return exact and not flagged
    if name in UNFINISHED:
        return flagged
    return exact or flagged


def score(till, path, stretches):
    closed, right = [update for update in till.watch(path) if update.closed], 0
    for stretch in stretches:
        receipts = [update.receipt for update in closed if stretch["start"] <= update.time < stretch["end"]]
        if is_right(path.stem, receipts, stretch["baskets"]):
            right += 1
        else:
            billed = [(receipt.counts, receipt.reason_codes) for receipt in receipts]
            print(f"  from {stretch['start']} s: {billed}, but the truth is {stretch['baskets']}")
    codes = Counter(code for update in closed for code in update.receipt.reason_codes)
    flagged = sum(update.receipt.needs_review for update in closed)
    print(f"{path.stem}: {right} of {len(stretches)} right, {len(closed)} receipts, {flagged} flagged {dict(codes)}")
    return right == len(stretches)


def speed(till, passes=3):
    """`busy`, which never stops moving, as H.264 at 720x1280 and 30 frames a second. Decoding is timed too."""
    with tempfile.TemporaryDirectory() as scratch:
        path, frames = Path(scratch) / "720p.mp4", 0
        with av.open(str(path), "w") as file:
            stream = file.add_stream("libx264", rate=30, width=720, height=1280, options={"preset": "veryfast"})
            for moment, frame in read_video(VIDEOS / "busy.mp4"):
                while frames <= moment * 30 < 16 * 30:
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(frame, (720, 1280)), format="bgr24")))
                    frames += 1
            file.mux(stream.encode())
        for _ in range(passes):
            start, cpu = time.perf_counter(), time.process_time()
            baskets = sum(update.closed for update in till.watch(path))
            wall, cpu = time.perf_counter() - start, time.process_time() - cpu
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            print(f"720p: {frames / wall:.0f} frames a second, {frames / cpu:.0f} a CPU second,", end=" ")
            print(f"{baskets} baskets, peak {peak} MB")


def main(till, names):
    truth = json.loads((VIDEOS / "truth.json").read_text())
    chosen = [file for file in truth if not names or Path(file).stem in names]
    passed = sum(score(till, VIDEOS / file, truth[file]) for file in chosen)
    print(f"{passed} of {len(chosen)} videos give the right result")
    if not names or "speed" in names:
        speed(till)
    return int(passed < len(chosen))


if __name__ == "__main__":
    sys.exit(main(Till(sys.argv[1]), sys.argv[2:]))
