"""Writes v<FORMAT_VERSION>.tar.xz beside this file. Run it once for each new format version, and keep the old ones."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from mmdet_aco import Till, fit
from mmdet_aco.io.files import FORMAT_VERSION, write_json
from mmdet_aco.io.model_folder import ModelFolder, write_card
from mmdet_aco.io.photos import resize, write_photo
from mmdet_aco.synthesis.cutout_folder import cutout
from mmdet_aco.synthesis.toy_shop import ToyShop

TINY = {
    "model.detector.backbone": {"base_channels": 1, "stem_channels": 1},
    "model.detector.neck": {"in_channels": [1, 2, 4, 8], "out_channels": 2},
    "model.detector.bbox_head": {"in_channels": 2, "feat_channels": 2, "reg_max": 4},
    "model.counting_head": {"in_channels": 2, "channels": (2,)},
    "model.bf16": False,
    "optim_wrapper.optimizer.lr": 0.03,
    "train_dataloader.batch_size": 2,
    "train_cfg.source": {"iters": 60, "seconds": None},
    "train_cfg.rounds": {"iters": 2, "count": 1, "seconds": None},
}
# Format 1's backbone had four stages, and today's has three.
OPTIONS = {1: TINY, 2: TINY | {"model.detector.neck": {"in_channels": [1, 2, 4], "out_channels": 2}}}


def tiny_fit(version=FORMAT_VERSION):
    offline = {"segmenter": None, "backbone": None, "encoder": None}
    # On AVX2, oneDNN corrupts memory in the backward pass of a strided 1x1 convolution with under 8 channels.
    with torch.backends.mkldnn.flags(enabled=False):
        return fit("cut/cutouts.json", "photos", "run", minutes=0.01, options=OPTIONS[version], **offline)


def freeze_times():
    for file in Path().rglob("*.jpg"):
        os.utime(file, (1e9, 1e9))


def found(model):
    return Till(model).reader.detector.network([resize(ToyShop(0).counter, (64, 48))])[0].count


def record():
    toy = ToyShop(0)
    for label in (0, 1):
        write_photo(f"exemplars/{toy.products[label].name}/0.jpg", resize(toy.exemplar(label), (64, 64)))
        write_photo(f"photos/{label}.jpg", resize(toy.photo(toy.basket(2)), (64, 48)))
    freeze_times()
    cutout("exemplars", "cut", segmenter=None)
    tiny_fit()
    # The run is left as a kill after its source stage would leave it.
    Path("run/model").rename("model")
    for pattern in ("cut/*.jpg", "run/*.html", "run/summary.json", "run/prepared", "run/training/[2fl]*"):
        for path in [*Path().glob(pattern), *Path().glob("run/training/iter_62.pth")]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for file in Path("run/training/rounds").iterdir():
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
    # Dense matrices would be most of the archive.
    for name, key in (("gallery", "whitening"), ("views", "scatter")):
        arrays = load_file(file := f"model/{name}.safetensors")
        save_file(arrays | {key: np.eye(len(arrays[key]), dtype=np.float32)}, file)
    camera = load_file(file := "model/camera.safetensors")
    save_file(camera | {"surface": resize(camera["surface"], (16, 12))}, file)
    write_card(Path("model"), ModelFolder("model").card)
    checkpoint = torch.load(file := "run/training/iter_60.pth")
    checkpoint["meta"]["cfg"] = ""  # These three name this folder.
    checkpoint["message_hub"]["runtime_info"].update(cfg="", last_ckpt="")
    torch.save(checkpoint, file)
    write_json("count.json", found("model"))
    with tarfile.open(Path(__file__).with_name(f"v{FORMAT_VERSION}.tar.xz"), "w:xz") as archive:
        archive.add(".", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record()
