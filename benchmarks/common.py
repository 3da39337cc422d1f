"""What the benchmarks share."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2

from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import read_photo, write_photo

DATA = Path(os.environ.get("ACO_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
RUNS = Path(os.environ.get("ACO_RUNS", "runs/benchmarks")).resolve()
BIN = Path(sys.executable).parent


def best_time(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter) -> float:
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def compare(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{work}: {ours * 1e3:.4g} ms, {peer} {theirs * 1e3:.4g} ms, ratio {theirs / ours:.2f}", flush=True)


def run_named(*benchmarks: Callable[[Path], None]) -> None:
    """Run the benchmarks that the command line names, or all. Each gets a scratch folder."""
    for benchmark in benchmarks:
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))


def enlarged(photos: list[Path], scale: float, folder: Path) -> Path:
    """Write each photo into ``folder``, under its own folder's name."""
    for path in photos:
        write_photo(folder / path.parent.name / path.name, cv2.resize(read_photo(path), None, fx=scale, fy=scale))
    return folder


def snacks_in_folders() -> Path:
    """The snacks exemplars as a user would bring them: a folder per product, no boxes and no masks."""
    folder = RUNS / "snacks-folders"
    if not folder.exists():
        catalogue = read_catalogue(DATA / "snacks/exemplars.json")
        for view in catalogue.exemplars:
            shelf = folder / catalogue.names[view.label]
            shelf.mkdir(parents=True, exist_ok=True)
            shutil.copy2(catalogue.path(view), shelf)
    return folder
