"""The paper's recipe on snacks, through mim.

python benchmarks/snacks_paper.py rounds     # the rounds against a control on synthetic scenes alone
python benchmarks/snacks_paper.py renderers  # the source stage alone, short enough to leave errors
"""

import json
import shutil
import subprocess
import sys
import time

from common import BIN, DATA, RUNS


def train(name, *options):
    work, start = RUNS / f"snacks-paper-{name}", time.perf_counter()
    command = [BIN / "mim", "train", "mmdet_aco", "configs/dpsnet_gfl_snacks.py", "--resume"]
    command += ["--data-root", DATA / "snacks", "--work-dir", work, "--cfg-options", "log_level=WARNING", *options]
    subprocess.run(command, check=True, capture_output=True)
    stages = json.loads((work / "rounds/history.json").read_text())
    scores = (
        f"{stage} {row['metrics']['rpc/cAcc']:.0%} ({row['metrics']['rpc/mmAP']:.3f})" for stage, row in stages.items()
    )
    print(f"{name}, {(time.perf_counter() - start) / 60:.1f} min. cAcc (mmAP) after {', '.join(scores)}", flush=True)
    return work


def rounds():
    work = train("rounds", "default_hooks.checkpoint.max_keep_ckpts=-1")
    # The control shares the source stage, so it resumes from there.
    if not (control := RUNS / "snacks-paper-control").exists():
        shutil.copytree(work, control)
        (control / "last_checkpoint").write_text("iter_1000.pth")
    train("control", "train_cfg.rounds.real_share=0", "train_cfg.instance.real_share=0")


def renderers():
    short = [
        "train_cfg.source.iters=300",
        "train_cfg.rounds=None",
        "train_cfg.instance=None",
        "train_dataloader.dataset.gan_iters=600",
    ]
    for names in ("plain", "photometric", "cyclegan", "plain,photometric,cyclegan"):
        train(names.replace(",", "-"), *short, f"train_dataloader.dataset.renderers={names}")


if __name__ == "__main__":
    {"rounds": rounds, "renderers": renderers}[sys.argv[1]]()
