"""`fit` with default settings and no labels on every shop, scored afterwards on `val`.

python benchmarks/shops.py                 # the table: each real shop, and three seeds of tray and snacks
python benchmarks/shops.py tray:1 cabinet  # some shops, each with a seed or with 0
python benchmarks/shops.py cases           # with snacks:0, the perturbed photos, and the two sizes of one design
python benchmarks/shops.py sabotage        # fits that are set up to fail. Each has a name of its own too

A finished fit is kept under ACO_RUNS, and is only scored again.
"""

import csv
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict

from common import BIN, DATA, RUNS
from made_up_shops import other_shop, wide_shop

from mmdet_aco import Till
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.files import read_json, write_json
from mmdet_aco.synthesis.cutout_folder import cutout
from mmdet_aco.till.reader import open_model
from mmdet_aco.till.validation import validate_checkout


def real_shop(name):
    return DATA / name / "exemplars.json", DATA / name / "unlabelled", DATA / name / "val.json"


def rpc_mini():
    """Its large catalogue is cut out once, apart from the timed fit."""
    root, cutouts = DATA / "rpc-mini", RUNS / "rpc-cutouts/cutouts.json"
    if not cutouts.exists():
        cutout(root / "instances_train2019.json", cutouts.parent)
    return cutouts, root / "test2019", root / "instances_val2019.json"


# Exemplars, unlabelled photos, val, and any other arguments.
SHOPS = {
    "tray": lambda: (*real_shop("tray"), "--backgrounds", DATA / "tray/backgrounds"),
    "tray-no-backgrounds": lambda: real_shop("tray"),
    "snacks": lambda: real_shop("snacks"),
    "cabinet": lambda: real_shop("cabinet"),
    "rpc-mini": rpc_mini,
    "other-shop": other_shop,
    "wide-shop": wide_shop,
}
# The root of the area of a snacks item is about a quarter of the photo's length.
SABOTAGE = {
    "three-times-the-size": lambda: (*real_shop("snacks"), "--item-size", 0.72, "--steps", 600),
    "a-third-of-the-size": lambda: (*real_shop("snacks"), "--item-size", 0.08, "--steps", 600),
    "one-minute": lambda: (*real_shop("snacks"), "--minutes", 1),
    "another-catalogue": lambda: (DATA / "snacks/exemplars.json", *real_shop("tray")[1:], "--steps", 300),
}
TABLE = ["tray:0", "tray:1", "tray:2", "snacks:0", "snacks:1", "snacks:2", "cabinet", "rpc-mini"]
CHANGED_LIGHT = {"warm", "cool", "dim0.55", "haze", "shadow_half"}


def fitted(name, exemplars, unlabelled, *extra):
    run, start = RUNS / name, time.perf_counter()
    if not (run / "model").exists():
        command = [BIN / "mmdet-aco", "fit", "--exemplars", exemplars, "--unlabelled", unlabelled, "--out", run, *extra]
        subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
        cores = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
        write_json(RUNS / f"{name}.json", {"minutes": (time.perf_counter() - start) / 60, "cores": cores})
    return run / "model"


def score(model, val):
    return {key: value for key, value in validate_checkout(open_model(model), read_coco(val)).items() if key != "worst"}


def row(shop, seed=0):
    exemplars, unlabelled, val, *extra = (SHOPS | SABOTAGE)[shop]()
    model = fitted(name := f"fit-{shop}-{seed}", exemplars, unlabelled, "--seed", seed, *extra)
    scores, timing = score(model, val), read_json(RUNS / f"{name}.json")
    verdict = read_json(model.with_name("summary.json"))["verdict"].partition(":")[0].capitalize()
    cells = [f"`{shop}`", seed, scores["baskets"], scores["right"], scores["count_right"], f"{scores['item_f1']:.3f}"]
    cells += [
        scores["passed"],
        scores["passed"] - scores["passed_right"],
        verdict,
        f"{timing['minutes']:.1f}",
        timing["cores"],
    ]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def outcomes(till, truth):
    """How many of the photos are right or wrong, and passed or flagged."""
    receipts = ((till(path), counts) for path, counts in truth.items())
    return Counter(
        f"{'right' if receipt.counts == counts else 'wrong'} and {'flagged' if receipt.needs_review else 'passed'}"
        for receipt, counts in receipts
    )


def cases():
    till, folder = Till(RUNS / "fit-snacks-0/model"), DATA.parent / "cases/photos"
    truth = {folder / name: counts for name, counts in json.loads((folder / "truth.json").read_text()).items()}
    light = outcomes(till, {path: counts for path, counts in truth.items() if path.parent.name in CHANGED_LIGHT})
    others = outcomes(till, {path: counts for path, counts in truth.items() if path.parent.name not in CHANGED_LIGHT})
    print(f"changed light: {dict(light)}\nall the cases: {dict(light + others)}")
    sales = defaultdict(dict)
    with (DATA / "snacks/sales.csv").open() as file:
        for sale in csv.DictReader(file):
            sales[DATA / "snacks/unlabelled" / sale["photo"]][sale["product"]] = int(sale["quantity"])
    two_sizes = {path: counts for path, counts in sales.items() if any("Cheetoz snack" in name for name in counts)}
    print(f"either size of Cheetoz snack: {dict(outcomes(till, two_sizes))}")


if __name__ == "__main__":
    asked = [one for name in sys.argv[1:] or TABLE for one in (SABOTAGE if name == "sabotage" else [name])]
    if shops := [name for name in asked if name != "cases"]:
        headings = (
            "Shop, Seed, Baskets, Right, Right number, Item F1, Pass review, Wrong among those, Verdict, Minutes, Cores"
        )
        print(f"| {headings.replace(',', ' |')} |\n{'|---' * len(headings.split(','))}|")
    for name in shops:
        row(*name.split(":"))
    if "cases" in asked:
        cases()
