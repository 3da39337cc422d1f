"""A short `fit` of the toy shop that is killed 20 times, in every stage, beside unbroken ones."""

import multiprocessing
import random
import time

from common import run_named

from mmdet_aco import fit
from mmdet_aco.io.files import read_json
from mmdet_aco.synthesis.toy_shop import ToyShop

SCHEDULE = {
    "train_cfg.source": {"iters": 200, "seconds": None},
    "train_cfg.rounds": {"iters": 40, "count": 2, "seconds": None},
}
# Two kills follow the first sight of each of these files.
SIGNS = ["job.json", "prepared/views-*", "training/prepared", "training/iter_200.pth", "training/rounds/round_01.jsonl"]
SIGNS += ["training/rounds/history.json", "training/iter_240.pth", "training/rounds/round_02.jsonl"]
SIGNS += ["training/iter_280.pth", "training/rounds/final.jsonl"]


def short_fit(shop, run, seed=0):
    offline = {"segmenter": None, "backbone": None, "encoder": None, "minutes": 2, "seed": seed, "options": SCHEDULE}
    fit(shop / "exemplars", shop / "unlabelled", run, val=shop / "val.json", **offline)


def kills(folder):
    ToyShop(0).write(shop := folder / "shop", unlabelled=60, val=60)
    processes, rng, run = multiprocessing.get_context("forkserver"), random.Random(0), folder / "killed"
    processes.set_forkserver_preload(["mmdet_aco.till.fit.training", "albumentations", "torch._dynamo"])
    for sign in (sign for sign in SIGNS for _ in range(2)):
        (child := processes.Process(target=short_fit, args=(shop, run))).start()
        while child.is_alive() and not any(run.glob(sign)):
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.5))
        child.kill()
        child.join()
        assert child.exitcode == -9, sign
    for name, seed in (("killed", 0), ("unbroken", 0), ("another-seed", 1)):
        short_fit(shop, folder / name, seed)
        print(f"{name}: F1 {read_json(folder / name / 'summary.json')['validation']['item_f1']:.3f}", flush=True)


if __name__ == "__main__":
    run_named(kills)
