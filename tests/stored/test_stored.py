"""What each format version stored still opens."""

import shutil
from pathlib import Path

import pytest
from helpers import cli, load, save
from stored.record import found, tiny_fit

from mmdet_aco import InputError, Till, enroll
from mmdet_aco.io.exemplars import read_catalogue


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*.tar.xz")), ids=lambda path: path.name, autouse=True)
def unpacked(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    return int(request.param.name[1:].partition(".")[0])


def test_a_model_computes_what_it_did_and_can_be_enrolled_in():
    assert found("model") == pytest.approx(load("count.json"), rel=1e-2)
    assert cli("checkout", "model", "photos") == 0
    assert [product.name for product in enroll("model", "less", remove=["Apple juice"])] == ["Blueberry tea"]


def test_a_model_can_be_exported():
    pytest.importorskip("onnxruntime")
    assert cli("export", "model", "--out", "onnx") == 0
    receipts = [Till(model)("photos/0.jpg") for model in ("model", "onnx")]
    assert receipts[0].counts == receipts[1].counts
    assert "unfit" in receipts[1].reason_codes  # It was fitted on two photos.
    assert found("onnx") == pytest.approx(load("count.json"), rel=1e-2)


def test_cut_outs_keep_their_masks_and_their_folder():
    before = read_catalogue("cut/cutouts.json")
    assert [bool(view.mask) for view in before.exemplars] == [True, True]
    assert cli("cutout", "exemplars", "--coarse", "--out", "cut") == 0
    assert read_catalogue("cut/cutouts.json") == before


def test_a_run_resumes_after_its_last_stage(unpacked):
    labelled_at = Path("run/training/rounds/round_01.jsonl").stat().st_mtime
    assert list(tiny_fit(unpacked).stages) == ["source", "round_01"]
    assert Path("run/training/rounds/round_01.jsonl").stat().st_mtime == labelled_at


@pytest.mark.parametrize("file", ["cut/cutouts.json", "run/job.json"])
def test_a_newer_version_is_refused(file):
    save(Path(file), load(file) | {"format_version": 99})
    with pytest.raises(InputError, match="format version 99"):
        tiny_fit()
