"""torchrun on loopback: with gloo, or with NCCL where there are GPUs."""

import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import ROOT, as_cfg_options, load, run, tiny_rpc_options, tiny_shelf_options

from mmdet_aco.engine.training import load_config, train
from mmdet_aco.io.pseudo_labels import PseudoLabelFile


def torchrun(config, root, work, options, nodes, ranks):
    if gpus := torch.cuda.device_count():  # NCCL gives each rank a GPU of its own.
        nodes, ranks = 1, min(gpus, nodes * ranks)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def node(index):
        launch = [sys.executable, "-m", "torch.distributed.run", "--master_addr", "127.0.0.1", "--master_port", port]
        launch += ["--nnodes", nodes, "--node_rank", index, "--nproc_per_node", ranks, ROOT / "tools/train.py", config]
        return run(*launch, "--launcher", "pytorch", "--data-root", root, "--work-dir", work, *as_cfg_options(options))

    with ThreadPoolExecutor(nodes) as pool:
        for done in pool.map(node, range(nodes)):
            assert done.returncode == 0, done.stderr[-6000:]
    return load(work / "rounds/history.json")


@pytest.mark.parametrize(
    ("name", "nodes", "ranks"),
    [("gfl", 2, 1), *(pytest.param(*case, marks=pytest.mark.slow) for case in [("gfl", 1, 3), ("cascade", 2, 1)])],
)
def test_ranks_label_and_score_as_one_process_does(toy_rpc, tmp_path, name, nodes, ranks):
    # With a rate of nothing, both runs have the same weights throughout.
    options = tiny_rpc_options(name, tmp_path) | {"optim_wrapper.optimizer.lr": 0.0, "log_level": "WARNING"}
    options |= {"train_dataloader.dataset.renderers": "plain", "train_cfg.rounds.count": 1}
    config = ROOT / f"configs/dpsnet_{name}_rpc.py"
    alone = train(load_config(config, str(toy_rpc), str(tmp_path / "one"), options)).train_loop.history
    together = torchrun(config, toy_rpc, tmp_path / "many", options, nodes, ranks)

    def labels(work):
        rows = PseudoLabelFile(tmp_path / work / "rounds/round_01.jsonl")
        return [(row.path, row.rejected, row.boxes.round().tolist()) for row in rows]

    assert labels("one") == labels("many")
    assert together["instance"]["metrics"] == pytest.approx(alone["instance"]["metrics"], nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "accepted"), [({"custom_hooks.0.score_thr": 0.999}, 0), ({}, 1)])
def test_rounds_with_fewer_photos_than_ranks_do_not_hang(toy_rpc, tmp_path, changes, accepted):
    options = tiny_rpc_options("gfl", tmp_path) | changes | {"train_cfg.unlabelled.split": [0, 0.1]}
    options["train_dataloader.dataset.renderers"] = "plain"
    history = torchrun(ROOT / "configs/dpsnet_gfl_rpc.py", toy_rpc, tmp_path, options, 1, 2)
    assert (history["source"]["accepted"], list(history)[-1]) == (accepted, "instance")


SLOW_JUDGE = """
import os, time
from mmdet.registry import HOOKS
from mmdet_aco.datasets import shared_cutting
from mmdet_aco.engine.consistency import ConsistencyCheckHook

def noted(share, cache, segmenter, cut_out=shared_cutting.cut_out):
    if not cache.exists():
        time.sleep(2)
        (cache.parent / f"cut-by-{os.environ['RANK']}").touch()
    return cut_out(share, cache, segmenter)

shared_cutting.SHARE, shared_cutting.cut_out = 4, noted

@HOOKS.register_module()
class SlowJudge(ConsistencyCheckHook):
    def calibrate(self, sample, tuning):
        time.sleep(45)
        return super().calibrate(sample, tuning)
"""


@pytest.mark.slow
def test_every_rank_cuts_out_and_none_times_out_while_the_first_judges(toy_rpc, tmp_path, monkeypatch):
    (tmp_path / "slow_judge.py").write_text(SLOW_JUDGE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    config = tmp_path / "mine.py"
    base = str(ROOT / "configs/dpsnet_gfl_rpc.py")
    config.write_text(f"_base_ = {base!r}\ncustom_imports = dict(imports=['mmdet_aco', 'slow_judge'])\n")
    options = tiny_rpc_options("gfl", tmp_path) | {"custom_hooks.0.type": "SlowJudge", "env_cfg.dist_cfg.timeout": 30}
    options |= {"train_dataloader.dataset.renderers": "plain", "train_cfg.rounds": None}
    assert list(torchrun(config, toy_rpc, tmp_path, options, 1, 2)) == ["source", "instance"]
    assert len(list(tmp_path.glob("prepared/shares/cut-by-*"))) == min(2, torch.cuda.device_count() or 2)


@pytest.mark.slow
def test_two_nodes_finish_noisy_student(shelf_photos, tmp_path):
    config = ROOT / "configs/noisy_student_gfl_sku110k.py"
    history = torchrun(config, shelf_photos, tmp_path, tiny_shelf_options(), 2, 1)
    assert list(history) == ["source", "round_01", "round_02"]
