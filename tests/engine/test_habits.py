"""What users of mmdet do with a config and its checkpoint."""

import json
import pickle
import sys

import cv2
import numpy as np
import pytest
import torch
from helpers import ROOT, as_cfg_options, load, tiny_rpc_options, tiny_shelf_options
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import init_default_scope

from mmdet_aco.cli import mim
from mmdet_aco.engine import flags, training
from mmdet_aco.engine.training import load_config, train
from mmdet_aco.inference.export import export
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.model_folder import ModelFolder
from mmdet_aco.io.photos import photo_size

pytestmark = pytest.mark.xdist_group("habits")
GFL = ROOT / "configs/dpsnet_gfl_rpc.py"


class Watch(Hook):
    def __init__(self):
        self.validated, self.rates = [], []

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.rates.append(runner.optim_wrapper.get_lr()["lr"][0])

    def before_val_iter(self, runner, batch_idx, data_batch=None):
        self.validated.append(runner.train_loop.stage.name)


def tiny_options(work):
    changes = {"train_dataloader.dataset.renderers": "plain", "train_cfg.rounds.count": 1, "log_level": "WARNING"}
    changes |= {"default_hooks.checkpoint.interval": 1, "default_hooks.checkpoint.max_keep_ckpts": 1}
    return tiny_rpc_options("gfl", work) | changes | {"train_dataloader.dataset.cache_dir": str(work / "prepared")}


@pytest.fixture(scope="module")
def finished(toy_rpc, tmp_path_factory):
    """The work directory of a run of three stages of two steps, and what it did."""
    work, watch = tmp_path_factory.mktemp("habits"), Watch()
    # mmengine keeps one visualiser of each name for the whole process.
    options = tiny_options(work) | {"visualizer.name": "habits"}
    train(load_config(GFL, str(toy_rpc), str(work), options), hooks=[watch])
    return work, watch


def script(monkeypatch, main, *arguments):
    monkeypatch.setattr(sys, "argv", ["script", *map(str, arguments)])
    monkeypatch.setenv("LOCAL_RANK", "0")
    return main()


def test_each_stages_last_checkpoint_is_kept(finished):
    assert {file.name for file in finished[0].glob("iter_*")} == {"iter_2.pth", "iter_4.pth", "iter_6.pth"}


def test_an_ablation_starts_from_one_in_its_own_folder_at_its_own_rate(finished, toy_rpc, tmp_path):
    (work, first), second = finished, Watch()
    options = tiny_options(work) | {"train_cfg.instance": None, "optim_wrapper.optimizer.lr": 1e-5}
    runner = train(load_config(GFL, str(toy_rpc), str(tmp_path), options), str(work / "iter_2.pth"), [second])
    assert list(runner.train_loop.history) == ["source", "round_01"]
    assert (tmp_path / "rounds/round_01.jsonl").read_text() == (work / "rounds/round_01.jsonl").read_text()
    assert second.rates == pytest.approx([rate / 10 for rate in first.rates[2:4]])


def test_rounds_reach_the_visualiser(finished):
    (folder,) = [file.parent for file in finished[0].glob("*/vis_data/vis_image")]
    history = load(finished[0] / "rounds/history.json")
    lines = [line for line in map(json.loads, (folder / "scalars.json").open()) if "rounds/accepted" in line]
    expected = [(2, history["source"]["accepted"]), (4, history["round_01"]["accepted"])]
    assert [(line["step"], line["rounds/accepted"]) for line in lines] == expected
    assert cv2.imread(str(folder / "vis_image/accepted_1_4.png")).shape[1] == 720


def test_the_teachers_pass_serves_for_validation_and_scores_the_same(finished, toy_rpc, tmp_path):
    work, watch = finished
    assert set(watch.validated) == {"instance"}
    config = load_config(GFL, str(toy_rpc), str(tmp_path), tiny_options(work))
    expected = training.test(config, str(work / "iter_4.pth"))
    assert load(work / "rounds/history.json")["round_01"]["metrics"] == pytest.approx(expected, nan_ok=True)


def test_an_export_has_the_counting_head_only_while_it_was_trained(finished, tmp_path):
    cards = [ModelFolder(export(finished[0] / f"iter_{step}.pth", tmp_path / str(step))).card for step in (4, 6)]
    assert [(card.kind, bool(card.counting_head)) for card in cards] == [("checkout", True), ("checkout", False)]


def test_the_test_script_takes_mmdets_flags(finished, toy_rpc, tmp_path, monkeypatch):
    work, out = finished[0], tmp_path / "results.pkl"
    options = tiny_options(work) | {"model.detector.test_cfg.max_per_img": 2, "test_dataloader.dataset.indices": 2}
    common = GFL, work / "iter_6.pth", "--data-root", toy_rpc, "--work-dir", tmp_path
    given = "--tta", "--out", out, "--show-dir", "shown", *as_cfg_options(options)
    assert script(monkeypatch, mim.test_main, *common, *given) == 0
    results = pickle.loads(out.read_bytes())
    assert [(len(result["pred_instances"]["bboxes"]), result["flip"]) for result in results] == [(2, False)] * 2
    width, height = photo_size(toy_rpc / "test2019/0001.jpg")
    assert photo_size(next(tmp_path.glob("*/shown/0001.jpg"))) == (2 * width, height)  # The truth, and the results.
    assert script(monkeypatch, mim.test_main, *common, "--out", "results.json") == 2


def test_the_train_script_takes_mmdets_flags(finished, toy_rpc, tmp_path, monkeypatch):
    options = tiny_options(finished[0]) | {"train_cfg.rounds": None, "train_cfg.instance": None}
    given = "--data-root", toy_rpc, "--work-dir", tmp_path, "--amp", "--auto-scale-lr", *as_cfg_options(options)
    assert script(monkeypatch, mim.train_main, GFL, *given) == 0
    saved = torch.load(tmp_path / "iter_2.pth")
    assert saved["optimizer"]["param_groups"][0]["initial_lr"] == pytest.approx(1e-4 * 2 / 8)
    assert "loss_scaler" in saved["optimizer"] if torch.cuda.is_available() else "bf16=True" in saved["meta"]["cfg"]


def test_a_flag_that_cannot_work_says_why(monkeypatch):
    monkeypatch.setenv("MMDET_ACO_DEVICE", "cpu")
    for flag, message in ((flags.use_amp, "needs a GPU"), (flags.scale_lr, "base_batch_size")):
        with pytest.raises(InputError, match=message):
            flag(Config({"model": {"type": "GFL"}}))


@pytest.mark.parametrize(
    "name",
    [
        "dpsnet_gfl_snacks",
        "dpsnet_mask_rpc",
        "noisy_student_gfl_sku110k",
        *(pytest.param(f"dpsnet_{name}_rpc", marks=pytest.mark.slow) for name in ("fpn", "libra", "cascade", "gfl")),
    ],
)
def test_mmdets_inference_apis_take_files_and_arrays_without_the_data(name, toy_rpc, tmp_path):
    kind = name.split("_")[1]
    if name.endswith("rpc"):
        options = tiny_rpc_options(kind, tmp_path) | {"model.detector.backbone.norm_eval": False}
    else:
        options = tiny_shelf_options() if kind == "student" else {}
        options |= {"model.detector.test_cfg.max_per_img": 3, "test_dataloader.dataset.pipeline.0.long_side": 96}
    config, checkpoint = str(tmp_path / "mine.py"), str(tmp_path / "weights.pth")
    load_config(ROOT / f"configs/{name}.py", options=options).dump(config)
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(Config.fromfile(config).model)
    meta = {"dataset_meta": {"classes": [f"product {label}" for label in range(model.num_classes)]}}
    torch.save({"meta": meta, "state_dict": model.state_dict()}, checkpoint)

    file = str(toy_rpc / "test2019/0001.jpg")
    model, inferencer = init_detector(config, checkpoint, device="cpu"), DetInferencer(config, checkpoint, "cpu")
    samples = [inference_detector(model, photo) for photo in (file, cv2.imread(file))]
    samples += inferencer([file, cv2.imread(file)], return_datasamples=True)["predictions"]
    for sample in samples:
        assert (sample.ori_shape[::-1], max(sample.img_shape)) == (photo_size(file), 96)
        assert len(sample.pred_instances)
        np.testing.assert_allclose(sample.pred_instances.bboxes, samples[0].pred_instances.bboxes)
    inferencer(file, out_dir=str(tmp_path / "out"))
    assert photo_size(tmp_path / "out/vis/0001.jpg") == photo_size(file)


SMALL_RESNET = {"depth": 18, "base_channels": 8, "stem_channels": 8, "init_cfg": None}
SMALL_DETR = {
    "backbone": SMALL_RESNET,
    "neck": {"in_channels": [16, 32, 64]},
    "encoder": {"num_layers": 1},
    "decoder": {"num_layers": 2},
    "num_queries": 20,
    "test_cfg": {"max_per_img": 10},
}
# Each with the changes that make it small.
SIXTH = {
    "rtmdet/rtmdet_tiny_8xb32-300e_coco.py": {"backbone": {"init_cfg": None}},
    "deformable_detr/deformable-detr_r50_16xb2-50e_coco.py": SMALL_DETR,
    "yolox/yolox_nano_8xb8-300e_coco.py": {},
    "dino/dino-4scale_r50_8xb2-12e_coco.py": SMALL_DETR,
}


@pytest.mark.parametrize(
    ("paper", "detector"),
    [
        pytest.param(paper, detector, marks=[] if row == column else [pytest.mark.slow])
        for row, paper in enumerate(["dpsnet_rpc", "noisy_student_sku110k"])
        for column, detector in enumerate(SIXTH)
    ],
)
def test_a_sixth_detector_runs_every_stage(paper, detector, toy_rpc, shelf_photos, finished, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDET_ACO_DEVICE", "cpu")  # On a GPU, deformable attention needs a compiled mmcv.
    base = f'_base_ = __import__("mmdet_aco").config_path("_base_/{paper}.py")'
    (tmp_path / "mine.py").write_text(f"{base}\nmodel = dict(detector=dict(cfg_path='mmdet::{detector}'))\n")
    root, options = (toy_rpc, tiny_options(finished[0])) if "rpc" in paper else (shelf_photos, tiny_shelf_options())
    options = {key: value for key, value in options.items() if not key.startswith(("model.detector", "load_from"))}
    options |= {"model.detector": SIXTH[detector], "train_cfg.rounds.count": 1, "train_cfg.checks": 1}
    options |= {"default_hooks.checkpoint.interval": -1, "default_hooks.rounds.pictures": 0}
    if "rpc" in paper:
        options |= {"custom_hooks.0.score_thr": "count", "model.bf16": True}
    history = train(load_config(tmp_path / "mine.py", str(root), str(tmp_path), options)).train_loop.history
    assert list(history) == ["source", "round_01", "instance"][: 3 if "rpc" in paper else 2]
    assert ("count_gap" in history["round_01"]) == ("rpc" in paper)
