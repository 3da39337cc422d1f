"""torchrun on loopback: with gloo, or with NCCL where there are GPUs."""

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


@pytest.mark.slow
def test_two_nodes_finish_noisy_student(shelf_photos, tmp_path):
    config = ROOT / "configs/noisy_student_gfl_sku110k.py"
    history = torchrun(config, shelf_photos, tmp_path, tiny_shelf_options(), 2, 1)
    assert list(history) == ["source", "round_01", "round_02"]
