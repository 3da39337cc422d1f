"""The sales log at scale, on the generated shop, with no pretrained model.

python benchmarks/sales.py long_log  # the time and memory of `fit` on 10,000 and 100,000 sales, whose photos repeat
python benchmarks/sales.py bound     # how often the stated bound holds
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from common import RUNS, run_named

from mmdet_aco.io.sales import read_sales
from mmdet_aco.io.spreadsheet import write_rows
from mmdet_aco.synthesis.toy_shop import ToyShop
from mmdet_aco.till.fit.sales_result import read_held_out
from mmdet_aco.till.reader import open_model
from mmdet_aco.till.sales.promise import set_limits

HEADINGS = "photo", "product", "quantity"
FIT = """
import resource, sys, time
from mmdet_aco import fit
photos, sales, out = sys.argv[1:]
result = fit(None, photos, out, sales=sales, steps=800, segmenter=None, backbone=None, encoder=None)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(*result.lines()[:4], f"{time.process_time() / 60:.1f} CPU minutes, {peak:.2f} GB", sep="\\n")
"""


def fit_repeated(scratch: Path, baskets: int) -> Path:
    """Fit a log of 1,000 distinct photos, each linked under many names."""
    run, folder = RUNS / f"fit-toy-{baskets}", scratch / str(baskets)
    if not (run / "model").exists():
        rows = ToyShop(0).write_baskets(distinct := folder / "distinct", 1000)
        for turn in range(baskets // 1000):
            (folder / f"photos/{turn}").mkdir(parents=True)
            for photo in distinct.iterdir():
                os.link(photo, folder / f"photos/{turn}/{photo.name}")
        repeated = ((f"{turn}/{photo}", *line) for turn in range(baskets // 1000) for photo, *line in rows)
        write_rows(folder / "sales.csv", HEADINGS, repeated)
        subprocess.run([sys.executable, "-c", FIT, folder / "photos", folder / "sales.csv", run], check=True)
    return run / "model"


def long_log(scratch: Path) -> None:
    for baskets in (10_000, 100_000):
        fit_repeated(scratch, baskets)


def bound(scratch: Path) -> None:
    """One model reads fresh baskets. Each seed draws its held-out sales from those, and the truth is that of all."""
    reader, toy = open_model(fit_repeated(scratch, 100_000)), ToyShop(0)
    toy.rng = np.random.default_rng(1)
    write_rows(scratch / "fresh.csv", HEADINGS, toy.write_baskets(scratch / "fresh", 4000))
    sales = {scratch / "fresh" / sale.photo: sale for sale in read_sales(scratch / "fresh.csv").sales}
    right, passes = read_held_out(reader, sales, ())
    for log_error in (0, 0.01):
        agrees = right & (np.random.default_rng(0).random(len(right)) >= log_error)
        errors, held = {caution: 1 - agrees[passed].mean() for caution, passed in passes.items()}, 0
        for seed in range(20):
            rows = np.random.default_rng(seed).integers(len(right), size=1500)
            promise = set_limits(agrees[rows], {caution: passed[rows] for caution, passed in passes.items()}, 0.01)
            held += errors[promise.caution] <= promise.error_bound
        rates = ", ".join(
            f"{caution}: {passes[caution].mean():.1%} pass, {errors[caution]:.2%} wrong" for caution in errors
        )
        print(f"with {log_error:.0%} of the log wrong, the bound holds for {held} of 20 seeds. By caution, {rates}")


if __name__ == "__main__":
    run_named(long_log, bound)
