import multiprocessing
import random
import shutil
import time
from itertools import pairwise

import pytest
import torch
from helpers import ROOT, load, save, tiny_rpc_options, tiny_shelf_options
from mmengine.hooks import Hook
from natsort import natsorted
from safetensors.torch import load_file

from mmdet_aco.engine.training import load_config, train
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.pseudo_labels import PseudoLabelFile

STAGES = ["source", "round_01", "round_02", "instance"]


class Spy(Hook):
    """Records each iteration's stage, rate and photos, and can end the run as a kill would."""

    def __init__(self, die_at=None):
        self.seen, self.die_at = [], die_at

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter == self.die_at:
            raise KeyboardInterrupt
        photos = [sample.get("img_path") or sample.img_id for sample in data_batch["data_samples"]]
        self.seen.append((runner.train_loop.stage.name, runner.optim_wrapper.get_lr()["lr"][0], photos))

    def stages_with_real_photos(self):
        return sorted({stage for stage, _, photos in self.seen if any(isinstance(photo, str) for photo in photos)})


def tiny_config(name, root, work, changes=None):
    options = tiny_rpc_options(name, work) | {"log_level": "WARNING", "train_dataloader.dataset.renderers": ["plain"]}
    return load_config(ROOT / f"configs/dpsnet_{name}_rpc.py", str(root), str(work), options | (changes or {}))


def trained(name, root, work, changes=None, spy=None, resume=False):
    return train(tiny_config(name, root, work, changes), resume, [spy or Spy()])


@pytest.mark.parametrize("name", ["fpn", "mask", "libra", "cascade", "gfl"])
def test_every_config_runs_every_stage_on_pseudo_labels(name, toy_rpc, tmp_path):
    spy = Spy()
    trained(name, toy_rpc, tmp_path, {"train_dataloader.dataset.renderers": ["cyclegan"]}, spy)
    history = load(tmp_path / "rounds/history.json")
    assert list(history) == STAGES
    assert spy.stages_with_real_photos() == sorted(STAGES[1:])
    for before, stage in pairwise(STAGES):
        assert len(read_coco(tmp_path / f"rounds/{stage}.json").photos) == history[before]["accepted"] > 0
        assert {"count_mae", "label_accuracy"} <= set(history[before])
    assert {"rpc/hard/cAcc", "rpc/rpctool/cAcc", "rpc/mmAP"} <= set(history["instance"]["metrics"])


def test_true_labels_never_reach_training_unless_the_oracle_is_asked_for(toy_rpc, tmp_path):
    other = shutil.copytree(toy_rpc, tmp_path / "other")
    labels = load(other / "instances_test2019.json")
    for row in labels["annotations"]:
        row.update(category_id=row["category_id"] % 10 + 1, bbox=[5, 5, 90, 90])
    save(other / "instances_test2019.json", labels)

    def weights(root, work, **changes):
        model = trained("gfl", root, tmp_path / work, changes).model
        return torch.cat([parameter.flatten() for parameter in model.parameters()])

    honest = weights(toy_rpc, "a")
    told = (honest - weights(other, "c", **{"train_cfg.oracle": True})).norm()
    # A GPU adds its terms in a varying order.
    assert (honest - weights(other, "b")).norm() <= told * (0.05 if honest.is_cuda else 0) and told > 0


def test_a_round_that_accepts_nothing_says_why_and_training_goes_on(toy_rpc, tmp_path, capsys):
    spy = Spy()
    trained("gfl", toy_rpc, tmp_path, {"custom_hooks.0.score_thr": 0.999, "log_level": "INFO"}, spy)
    assert "6 rejected: no confident box; training goes on" in capsys.readouterr().out
    assert (len(spy.seen), spy.stages_with_real_photos()) == (8, [])


@pytest.mark.parametrize(
    ("changes", "stages"),
    [
        ({"model.counting_head": None, "train_cfg.rounds.count": 1, "custom_hooks.0.score_thr": 0.3}, 3),
        ({"model.counting_head.levels": [0], "model.counting_head.dilation": 2, "train_cfg.rounds": None}, 2),
        ({"model.counting_head.num_categories": 3, "train_cfg.instance": None, "load_from": None}, 3),
        ({"model.counting_head.num_categories": 10, "val_dataloader.dataset.ann_file": "instances_val2019.json"}, 4),
    ],
)
def test_the_ablations_run(toy_rpc, tmp_path, changes, stages):
    assert len(trained("gfl", toy_rpc, tmp_path, changes).train_loop.history) == stages


def test_resuming_continues_with_the_same_stage_rate_and_photos(toy_rpc, tmp_path):
    changes, whole, parts = {"default_hooks.checkpoint.interval": 1}, Spy(), [*map(Spy, (1, 2, 5, 7, None))]
    trained("gfl", toy_rpc, tmp_path / "whole", spy=whole)
    for part in parts[:-1]:
        with pytest.raises(KeyboardInterrupt):
            trained("gfl", toy_rpc, tmp_path, changes, part, resume=True)
    with pytest.raises(InputError, match="--resume"):
        trained("gfl", toy_rpc, tmp_path, changes)
    runner = trained("gfl", toy_rpc, tmp_path, changes, parts[-1], resume=True)
    assert [step for part in parts for step in part.seen] == whole.seen
    assert list(runner.train_loop.history) == STAGES


def test_sigkill_at_random_moments_redoes_no_finished_round(toy_rpc, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # A forked process cannot start CUDA.
    config = tiny_config("gfl", toy_rpc, tmp_path, {"default_hooks.checkpoint.interval": 1})
    # Each attempt is forked from a process that has done the imports and nothing else.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["mmdet_aco.engine.training", "albumentations", "torch._dynamo"])

    def finished_labels():
        saved = natsorted(tmp_path.glob("iter_*.pth"))
        done = len(torch.load(saved[-1])["message_hub"]["runtime_info"]["stages"]) if saved else 0
        return {name: (tmp_path / f"rounds/{name}.jsonl").stat().st_mtime_ns for name in STAGES[1 : done + 1]}

    rng, kept = random.Random(0), {}
    for sign in ("prepared", "iter_2.pth", "iter_3.pth", "rounds/round_02.jsonl", "iter_7.pth", "nothing"):
        (child := processes.Process(target=train, args=(config, True))).start()
        deadline = time.monotonic() + 180
        while child.is_alive() and not (tmp_path / sign).exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 0.2))
        child.kill()
        child.join()
        assert child.exitcode in (0, -9)
        assert kept.items() <= (kept := finished_labels()).items()
        (tmp_path / "last_checkpoint").write_text("")  # As when the kill lands while mmengine writes it.
    assert (child.exitcode, list(load(tmp_path / "rounds/history.json"))) == (0, STAGES)


def test_a_non_finite_loss_reaches_no_checkpoint(toy_rpc, tmp_path):
    with pytest.raises(FloatingPointError, match="diverged: the loss of iteration 1 "):
        trained("gfl", toy_rpc, tmp_path, {"model.counting_head.loss_weight": float("inf")})
    assert not list(tmp_path.glob("iter_*"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_cfg.unlabelled.data_root": "absent"}, "absent: no such data root"),
        ({"train_cfg.unlabelled.photos": "absent"}, "absent: no such folder"),
        (
            {"model.detector.backbone.init_cfg": {"type": "Pretrained", "checkpoint": "absent.pth"}},
            "absent.pth: no such",
        ),
        ({"model.num_classes": 200}, "has 10 products, but model.num_classes is 200"),
        ({"val_dataloader.dataset.metainfo.classes": ["Cola small"]}, "not in the catalogue"),
    ],
)
def test_bad_input_stops_before_any_work(toy_rpc, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        trained("gfl", toy_rpc, tmp_path, changes)
    assert not (tmp_path / "prepared").exists()


def test_each_student_starts_afresh_and_the_best_becomes_the_teacher(shelf_photos, tmp_path):
    starts = []

    class Starts(Hook):
        def before_stage(self, runner, stage):
            bias = runner.model.detector.bbox_head.gfl_reg.bias
            starts.append((bias.detach().clone(), len(runner.optim_wrapper.optimizer.state)))

    options = tiny_shelf_options()
    config = load_config(ROOT / "configs/noisy_student_gfl_sku110k.py", str(shelf_photos), str(tmp_path), options)
    runner = train(config, hooks=[Starts()])
    history, bias = runner.train_loop.history, runner.model.detector.bbox_head.gfl_reg.bias
    assert list(history) == STAGES[:3]
    assert all(torch.equal(start, starts[0][0]) and momentum == 0 for start, momentum in starts)
    kept = load_file(tmp_path / f"rounds/{history['round_02']['kept']}.safetensors")
    assert torch.equal(bias.cpu(), kept["detector.bbox_head.gfl_reg.bias"])
    assert not torch.equal(bias, starts[0][0])


def test_a_config_can_check_by_sales(toy_rpc, tmp_path):
    names = read_coco(toy_rpc / "instances_train2019.json").names
    rows = [f"000{number}.jpg,{name},1\n" for number in (1, 2) for name in names]
    (tmp_path / "sales.csv").write_text("photo,product,quantity\n" + "".join(rows))
    check = {"type": "SalesCheckHook", "sales": str(tmp_path / "sales.csv")}
    trained("gfl", toy_rpc, tmp_path, {"custom_hooks": [check], "train_cfg.rounds": None, "train_cfg.instance": None})
    reasons = [label.rejected for label in PseudoLabelFile(tmp_path / "rounds/final.jsonl")]
    assert reasons == ["an item that was sold has no box"] * 2 + ["it has no sale"] * 4
