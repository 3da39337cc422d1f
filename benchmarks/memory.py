"""Peak memory as the job grows. Each case runs in a process of its own."""

import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import DATA


def scenes(count, folder):
    """53,739 exemplars, simulated by listing those of rpc-mini again and again, each with a mask of its own."""
    from mmdet_aco.io.exemplars import read_catalogue
    from mmdet_aco.io.photos import list_photos
    from mmdet_aco.synthesis.generator import SceneGenerator
    from mmdet_aco.synthesis.scenes import Composer, Recipe
    from mmdet_aco.synthesis.synthesize import write_scenes

    root = DATA / "rpc-mini"
    small = read_catalogue(root / "instances_train2019.json", masks=root / "train2019_masks.json")
    generator = SceneGenerator(small, Recipe((1815, 1815)), folder, list_photos(root / "backgrounds"))
    # Packing is one exemplar at a time, so the pack is repeated on disk instead of being decoded 231 times.
    bank, rows = generator.composer.bank, np.arange(53_739) % len(small.exemplars)
    views = [
        replace(
            small.exemplars[row],
            mask=dict(small.exemplars[row].mask, counts=small.exemplars[row].mask["counts"][:-1] + " "),
        )
        for row in rows
    ]
    packed = (bank.folder / "pixels.bin").read_bytes()
    with (bank.folder / "pixels.bin").open("wb") as file:
        file.writelines([packed] * (len(rows) // len(bank) + 1))
    bank._offsets = np.cumsum([0, *np.diff(bank._offsets).reshape(-1, 2)[rows].ravel()])
    bank.labels = replace(small, exemplars=views).labels
    generator.composer = Composer(bank, generator.composer.backgrounds, generator.composer.recipe)
    write_scenes(generator, small.products, count, folder, workers=2)


def nms(count, folder):
    from mmdet_aco.ops import nms_inter

    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 20_000, (count, 2)).astype(np.float32)
    nms_inter(np.c_[corners, corners + 40], rng.random(count), 0.5)


def assigner(count, folder):
    import torch
    from mmengine.structures import InstanceData

    from mmdet_aco.models.assigner import ChunkedATSSAssigner

    def boxes(number):
        corners = torch.rand(number, 2) * 1300
        return torch.cat([corners, corners + 40], 1)

    levels = [(1344 // stride) ** 2 for stride in (8, 16, 32, 64, 128)]
    truth = InstanceData(bboxes=boxes(count), labels=torch.zeros(count, dtype=torch.long))
    ChunkedATSSAssigner(topk=9).assign(InstanceData(priors=boxes(sum(levels))), levels, truth)


def labelling(count, folder):
    """A round's passes over its labels, with a stand-in teacher that sees 10 products in every frame."""
    from mmdet_aco.engine.consistency import ConsistencyCheckHook
    from mmdet_aco.engine.labelling import Labeller
    from mmdet_aco.engine.round_report import summarise
    from mmdet_aco.io.pseudo_labels import PseudoLabel, PseudoLabelFile
    from mmdet_aco.structures import Product

    class StandIn(Labeller):
        def predict(self, model, dataset, rank=0, ranks=1):
            boxes = np.arange(10.0)[:, None] * 50 + (0, 0, 40, 40)
            return (PseudoLabel(path, (640, 640), boxes, np.ones(10), np.zeros(10, int)) for path in dataset.paths)

    predictions = StandIn([]).predict_to_disk(None, [Path(f"{k}.jpg") for k in range(count)], folder)
    labels = PseudoLabelFile.write(folder / "round.jsonl", map(ConsistencyCheckHook().judge, predictions))
    labels.export_coco(folder / "round.json", [Product(1, "object")])
    assert summarise(labels, {}, np.zeros(0))["accepted"] == count


CASES = {scenes: (64, 640), nms: (50_000,), assigner: (10, 1000), labelling: (2000, 200_000)}

if __name__ == "__main__":
    if len(sys.argv) == 1:
        for case, counts in CASES.items():
            for count in counts:
                subprocess.run([sys.executable, __file__, case.__name__, str(count)], check=True)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[sys.argv[1]](int(sys.argv[2]), Path(scratch))
        print(*sys.argv[1:], f"peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")
