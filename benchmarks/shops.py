"""`fit` with default settings and no labels on every shop, scored afterwards on `val`.

python benchmarks/shops.py                 # the table: each real shop, and three seeds of tray and snacks
python benchmarks/shops.py tray:1 cabinet  # some shops, each with a seed or with 0
python benchmarks/shops.py sales           # the same from sales alone, with the catalogue too, and with a dirty log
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
from made_up_shops import other_shop, spoil, wide_shop

from mmdet_aco import Till
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.files import read_json, write_json
from mmdet_aco.synthesis.cutout_folder import cutout
from mmdet_aco.till.reader import open_model
from mmdet_aco.till.validation import validate_checkout


def real_shop(name):
    return DATA / name / "exemplars.json", DATA / name / "unlabelled", DATA / name / "val.json"


def with_sales(name, catalogue, *extra, log=None):
    exemplars, *others = real_shop(name)
    return exemplars if catalogue else None, *others, "--sales", log or DATA / name / "sales.csv", *extra


def dirty(name):
    """One sale in twenty is spoilt, and one in five has a bag."""
    log = RUNS / f"{name}-dirty.csv"
    if not log.exists():
        write_json(log.with_suffix(".json"), spoil(DATA / name / "sales.csv", log))
    return with_sales(name, False, log=log)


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
    "tray-sales": lambda: with_sales("tray", False, "--backgrounds", DATA / "tray/backgrounds"),
    "tray-both": lambda: with_sales("tray", True, "--backgrounds", DATA / "tray/backgrounds"),
    "snacks-sales": lambda: with_sales("snacks", False),
    "snacks-both": lambda: with_sales("snacks", True),
    "cabinet-sales": lambda: with_sales("cabinet", False),
    "cabinet-both": lambda: with_sales("cabinet", True),
    "tray-dirty": lambda: (*dirty("tray"), "--backgrounds", DATA / "tray/backgrounds"),
    "snacks-dirty": lambda: dirty("snacks"),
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
SALES = [f"{shop}-{given}:{seed}" for shop in ("tray", "snacks") for given in ("sales", "both") for seed in range(3)]
SALES += ["cabinet-sales", "cabinet-both", "tray-dirty", "snacks-dirty"]
CHANGED_LIGHT = {"warm", "cool", "dim0.55", "haze", "shadow_half"}


def fitted(name, exemplars, unlabelled, *extra):
    run, start = RUNS / name, time.perf_counter()
    if not (run / "model").exists():
        command = [BIN / "mmdet-aco", "fit", "--unlabelled", unlabelled, "--out", run, *extra]
        command += ["--exemplars", exemplars] if exemplars else []
        before = sum(os.times()[2:4])
        subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
        # On one core, CPU time is what the clock would show if the machine had no other work.
        cores = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
        seconds = sum(os.times()[2:4]) - before if cores == 1 else time.perf_counter() - start
        write_json(RUNS / f"{name}.json", {"minutes": seconds / 60, "cores": cores})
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
    if shop.endswith("-dirty"):
        spoilt = set(read_json(RUNS / f"{shop}.json"))
        with model.with_name("set_aside.csv").open(encoding="utf-8-sig") as file:
            listed = {sale["photo"] for sale in csv.DictReader(file)}
        print(
            f"{len(spoilt & listed)} of {len(spoilt)} spoilt sales are listed, and {len(listed - spoilt)} others",
            file=sys.stderr,
        )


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
    asked = [one for name in sys.argv[1:] or TABLE for one in {"sabotage": SABOTAGE, "sales": SALES}.get(name, [name])]
    if shops := [name for name in asked if name != "cases"]:
        headings = (
            "Shop, Seed, Baskets, Right, Right number, Item F1, Pass review, Wrong among those, Verdict, Minutes, Cores"
        )
        print(f"| {headings.replace(',', ' |')} |\n{'|---' * len(headings.split(','))}|")
    for name in shops:
        row(*name.split(":"))
    if "cases" in asked:
        cases()
