"""The paper's recipe on snacks through mim: the rounds against a control, and the renderers against each other.

Give the names of some runs to do only those.
"""

import json
import subprocess
import sys
import time

from common import BIN, DATA, RUNS

SOURCE_ONLY = ["train_cfg.rounds=None", "train_cfg.instance=None"]
OPTIONS = {
    "rounds": [],
    "control": ["train_cfg.rounds.real_share=0", "train_cfg.instance.real_share=0"],
    "plain": [*SOURCE_ONLY, "train_dataloader.dataset.renderers=plain"],
    "cyclegan": [*SOURCE_ONLY, "train_dataloader.dataset.renderers=cyclegan"],
    "mix": [*SOURCE_ONLY, "train_dataloader.dataset.renderers=plain,photometric,cyclegan"],
}

if __name__ == "__main__":
    for name in sys.argv[1:] or OPTIONS:
        work, start = RUNS / f"snacks-paper-{name}", time.perf_counter()
        command = [BIN / "mim", "train", "mmdet_aco", "configs/dpsnet_gfl_snacks.py", "--resume"]
        command += ["--data-root", DATA / "snacks", "--work-dir", work, "--cfg-options", "log_level=WARNING"]
        subprocess.run([*command, *OPTIONS[name]], check=True, stdout=subprocess.DEVNULL)
        stages = json.loads((work / "rounds/history.json").read_text())
        scores = ", ".join(f"{stage} {record['metrics']['rpc/cAcc']:.0%}" for stage, record in stages.items())
        print(f"{name} ({(time.perf_counter() - start) / 60:.1f} min): cAcc after {scores}")
