import json
import sys

import pytest
import torch
from helpers import BIN, ROOT, as_cfg_options, cli, load, run, tiny_rpc_options

import mmdet_aco


def test_mim_trains_and_tests_and_the_checkpoint_becomes_a_model(toy_rpc, tmp_path, capsys):
    options = ["--data-root", toy_rpc, "--work-dir", tmp_path, *as_cfg_options(tiny_rpc_options("cascade", tmp_path))]
    # Away from the checkout, mim finds the config inside the package.
    config, checkpoint = "configs/dpsnet_cascade_rpc.py", tmp_path / "iter_8.pth"
    done = run(BIN / "mim", "train", "mmdet_aco", config, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert torch.load(checkpoint, weights_only=True)["meta"]["iter"] == 8
    done = run(BIN / "mim", "test", "mmdet_aco", config, "--checkpoint", checkpoint, *options, cwd=tmp_path)
    assert "strict protocol" in done.stdout, done.stderr
    assert "rpctool protocol" in done.stdout

    truth = toy_rpc / "instances_test2019.json"
    assert cli("export", checkpoint, "--out", tmp_path / "model") == 0
    assert cli("detect", tmp_path / "model", truth, "--out", tmp_path / "results.json") == 0
    assert [row["image_id"] for row in load(tmp_path / "results.json")] == [1, 2, 3, 4, 5, 6]
    capsys.readouterr()
    assert cli("checkout", tmp_path / "model", toy_rpc / "test2019/0001.jpg", "--json") == 0
    receipt = json.loads(capsys.readouterr().out)
    assert (receipt["image"], len(receipt["items"])) in [("0001.jpg", 0), ("0001.jpg", 1)]


def test_a_missing_data_root_is_one_line(tmp_path):
    done = run(sys.executable, ROOT / "tools/train.py", ROOT / "configs/dpsnet_gfl_rpc.py", cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert done.stderr == (
        "error: data/rpc: no such data root; give yours with --data-root. It must hold instances_train2019.json, "
        "test2019, instances_test2019.json or instances_val2019.json, and the photos that the labels name\n"
    )


def test_an_installed_config_can_be_inherited(tmp_path):
    from mmengine.config import Config

    (tmp_path / "mine.py").write_text('_base_ = __import__("mmdet_aco").config_path("dpsnet_gfl_rpc.py")\n')
    assert Config.fromfile(tmp_path / "mine.py").model.type == "DPSNet"


@pytest.mark.parametrize(
    "first", ["import mmdet_aco", "import mmdet, mmdet_aco", "import mmdet_aco.evaluation.metrics"]
)
def test_any_order_of_imports_registers_everything(first):
    check = "from mmdet.registry import *; assert 'DPSNet' in MODELS and 'RPCMetric' in METRICS.module_dict"
    done = run(sys.executable, "-c", f"{first}; {check}; assert 'IterativePseudoLabelLoop' in LOOPS.module_dict")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--minutes", "-1"], ["evaluate", "a", "b", "--map"]])
def test_light_commands_do_not_import_torch(arguments):
    done = run(sys.executable, "-X", "importtime", "-m", mmdet_aco.__name__, *arguments)
    assert "argparse" in done.stderr
    assert "torch" not in done.stderr
    assert "Traceback" not in done.stderr
