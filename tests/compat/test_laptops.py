import os
import pkgutil
import sys
from types import SimpleNamespace

import pytest
import torch
from helpers import cli
from mmengine.device import get_device, utils
from mmengine.utils.dl_utils.misc import mmcv_full_available

from mmdet_aco.cli.process import choose_device
from mmdet_aco.compat.device import on_default_device
from mmdet_aco.compat.find_loader import restore_find_loader
from mmdet_aco.inference.onnx_backend import _session
from mmdet_aco.ops.precision import default_device, on_gpu


@pytest.fixture(autouse=True)
def no_device_chosen(monkeypatch):
    monkeypatch.setenv("MMDET_ACO_DEVICE", "")


def test_mmengine_is_kept_off_mps_and_gets_its_choice_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(utils, "DEVICE", "mps")  # As on Apple silicon.
    with on_default_device():
        assert get_device() == "cpu"
    assert get_device() == "mps"


def test_the_cpu_can_be_chosen_beside_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert on_gpu()
    choose_device("cpu")
    assert (default_device().type, on_gpu()) == ("cpu", False)


@pytest.mark.parametrize(("name", "message"), [("gpu", "must be cpu, cuda"), ("cuda:99", "finds no device cuda:99")])
def test_a_device_that_is_not_there_is_refused_first(name, message, capsys):
    assert cli("detect", "model", "photos", "--out", "absent.json", "--device", name) == 2
    assert message in capsys.readouterr().err


def test_mmengine_finds_the_kernels_without_pkgutils_find_loader(monkeypatch):
    import mmdet  # noqa: F401

    monkeypatch.delattr(pkgutil, "find_loader")  # As on Python 3.14.
    restore_find_loader()
    assert mmcv_full_available()


def test_onnx_runtime_starts_with_its_telemetry_off_and_the_environment_is_left_alone(monkeypatch, tmp_path):
    seen = []
    runtime = SimpleNamespace(
        disable_telemetry_events=lambda: seen.append("off"),
        SessionOptions=lambda: SimpleNamespace(add_session_config_entry=lambda *entry: None),
        InferenceSession=lambda *given, providers: seen.append(os.environ["ORT_DISABLE_TELEMETRY"]),
    )
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    _session(SimpleNamespace(path=tmp_path, file=tmp_path.joinpath, read=str.encode), "detector")
    assert (seen, "ORT_DISABLE_TELEMETRY" in os.environ) == (["off", "1"], False)
