"""The paper's recipe on real photos, through mim. A run that was stopped continues.

python benchmarks/paper.py rounds cabinet 0 1 2  # for each seed, the rounds against a control on scenes alone
python benchmarks/paper.py renderers             # on snacks, a source stage that is short enough to leave errors
"""

import json
import subprocess
import sys

from common import BIN, DATA, RUNS
from mmengine.config import Config

from mmdet_aco import config_path


def train(shop, name, *options, start=None):
    """Train the shop's config with these options, from the checkpoint ``start`` if given, and print each stage."""
    work = RUNS / f"paper-{shop}-{name}"
    resume = [start] if start and not (work / "last_checkpoint").exists() else []
    command = [BIN / "mim", "train", "mmdet_aco", config_path(f"dpsnet_gfl_{shop}.py"), "--data-root", DATA / shop]
    command += ["--work-dir", work, "--resume", *resume, "--cfg-options", *options]
    command += [f"train_dataloader.dataset.cache_dir={RUNS / f'paper-{shop}-prepared'}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    for stage, row in json.loads((work / "rounds/history.json").read_text()).items():
        scores = (f"{metric} {row['metrics'][f'rpc/{metric}']:.1%}" for metric in ("cAcc", "mCIoU", "mmAP"))
        accepted = [f"accepts {row['accepted']} of {row['photos']} photos"] if "accepted" in row else []
        print(f"{name}, {stage}: {', '.join([*scores, *accepted])}", flush=True)
    return work


def rounds(shop, *seeds):
    schedule = Config.fromfile(config_path(f"dpsnet_gfl_{shop}.py"), import_custom_modules=False).train_cfg
    # One curve of the rate spans all rounds, so a single long one has the same steps, and labels no photos in vain.
    control = ["rounds.count=1", f"rounds.iters={schedule.rounds.count * schedule.rounds.iters}"]
    control += ["rounds.real_share=0", "instance.real_share=0"]
    for seed in seeds or "0":
        source = train(shop, f"seed-{seed}", f"randomness.seed={seed}") / f"iter_{schedule.source.iters}.pth"
        train(shop, f"control-{seed}", *(f"train_cfg.{option}" for option in control), start=source)


def renderers():
    short = [
        "train_cfg.source.iters=300",
        "train_cfg.rounds=None",
        "train_cfg.instance=None",
        "train_dataloader.dataset.gan_iters=600",
    ]
    for names in ("plain", "photometric", "cyclegan", "plain,photometric,cyclegan"):
        train("snacks", names.replace(",", "-"), *short, f"train_dataloader.dataset.renderers={names}")


if __name__ == "__main__":
    {"rounds": rounds, "renderers": renderers}[sys.argv[1]](*sys.argv[2:])
