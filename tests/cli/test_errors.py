import shutil
import sys

import pytest
from helpers import ROOT, cli, load, save


@pytest.fixture
def without_onnx(tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/stored/v1.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in ("onnx", "onnxruntime"):
        monkeypatch.setitem(sys.modules, name, None)


def test_an_export_without_the_onnx_extra_is_one_line(without_onnx, tmp_path, capsys):
    assert cli("export", "model", "--out", "exported") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith('error: onnx is not installed: install the extra with: pip install "mmdet_aco[onnx]"')
    assert not (tmp_path / "exported").exists()


def test_an_onnx_till_without_the_extra_is_one_line(without_onnx, tmp_path, capsys):
    save(tmp_path / "model/model.json", load("model/model.json") | {"runtime": "onnx"})
    assert cli("checkout", "model", "photos") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith('error: onnxruntime is not installed: install the extra with: pip install "mmdet_aco[onnx]"')
