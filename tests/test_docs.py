"""The manual's ``sh`` and ``python`` blocks, run on toy data with small untrained networks for the pretrained ones."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from helpers import ROOT, cli
from mmengine.config import Config
from safetensors.torch import save_file
from toy_shelves import write_sku110k

from mmdet_aco import Till
from mmdet_aco.synthesis.toy_shop import ToyShop
from mmdet_aco.till.reader import open_model

QUICKER = {
    "fit": "--minutes 0.1 --coarse --encoder dino --backbone resnet",
    "fit-shelves": "--minutes 0.1 --backbone resnet",
    "audit": "--coarse --encoder dino --cache cache",
    "enroll": "--coarse",
    "cutout": "--coarse",
    "render": "--iters 2",
}


def blocks(page):
    return re.findall(r"```(.+)\n((?s:.*?))```", (ROOT / page).read_text(encoding="utf-8"))


def follow(page):
    for kind, code in blocks(page):
        for _, command, *arguments in map(shlex.split, code.splitlines()) if kind == "sh" else ():
            assert cli(command, *arguments, *QUICKER.get(command, "").split()) == 0
        if kind == "python":
            exec(code, {})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    ToyShop(0).write(Path("shop"), unlabelled=8, val=3)
    for name in ("shelves", "resnet"):
        Path(name).mkdir()
    write_sku110k(Path("shelves"), {"train": 1, "test": 1})
    torch.manual_seed(0)
    save_file(torchvision.models.resnet18().state_dict(), "resnet/model.safetensors")
    shape = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    transformers.Dinov2Model(shape).save_pretrained("dino")


def test_your_own_shop(folder):
    pytest.importorskip("onnxruntime")
    follow("docs/shop.md")
    # A model that trained for seconds finds nothing, and must not pass that as an empty basket.
    assert "unfit" in Till("run/model")("shop/val/0001.jpg").reason_codes
    crops = np.random.default_rng(0).integers(256, size=(3, 140, 140, 3), dtype=np.uint8)
    assert open_model("till-onnx").encoder(crops) == pytest.approx(open_model("run/model").encoder(crops), abs=1e-4)


@pytest.mark.parametrize(
    ("page", "result"), [("sales", "run/set_aside.csv"), ("shelves", "audit.csv"), ("papers", "rendered/scenes.json")]
)
def test_other_pages(folder, page, result):
    follow(f"docs/{page}.md")
    assert Path(result).stat().st_size


@pytest.mark.parametrize("code", [code for kind, code in blocks("docs/mmdet.md") if kind == "python config"])
def test_config_snippets_train_the_counting_head(code, tmp_path):
    from mmdet.registry import MODELS
    from mmdet.testing import demo_mm_inputs
    from mmengine.registry import init_default_scope

    (tmp_path / "mine.py").write_text(code)
    config = Config.fromfile(tmp_path / "mine.py")
    init_default_scope("mmdet")
    model = MODELS.build(config.model)
    losses = model(**model.data_preprocessor(demo_mm_inputs(1, [[3, 64, 64]]), True), mode="loss")
    assert (losses["loss_density"] > 0, config.val_evaluator.type) == (True, "RPCMetric")


def test_the_papers_table_rows_are_options_that_the_loop_and_the_model_take():
    from mmdet.registry import MODELS
    from mmengine.config import DictAction

    from mmdet_aco.engine.schedule import plan

    rows = re.findall(r"\| `(\S+=[^`]+)` \|\n", (ROOT / "docs/papers.md").read_text(encoding="utf-8"))
    assert len(rows) > 10
    for row in rows:
        config = Config.fromfile(ROOT / "configs/dpsnet_fpn_rpc.py")
        config.merge_from_dict({k: DictAction._parse_iterable(v) for k, v in (part.split("=") for part in row.split())})
        assert plan({kind: config.train_cfg[kind] for kind in ("source", "rounds", "instance")}, {}, 1)
        if head := config.model.counting_head:
            maps = MODELS.build(head)([torch.zeros(1, 256, side, side) for side in (16, 8, 4, 2, 1)])
            assert maps.shape == (1, head.num_categories, 8, 8)


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
