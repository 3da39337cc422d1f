import csv
import json
import shutil
import sys
import time
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import ROOT, cli, run
from toy_shelves import shelf

from mmdet_aco import Auditor, evaluate, fit_shelves
from mmdet_aco.inference.loading import backbone_options
from mmdet_aco.io.labels import read_labels
from mmdet_aco.io.model_folder import ModelFolder
from mmdet_aco.io.photos import read_photo, write_photo
from mmdet_aco.io.planogram import read_planogram
from mmdet_aco.ops.boxes import match
from mmdet_aco.shelves import fit, loop
from mmdet_aco.shelves.audit import write_csv
from mmdet_aco.shelves.pseudo_labelling import PseudoLabeller
from mmdet_aco.shelves.validation import Validation, Validator
from mmdet_aco.shelves.windows import Shelf
from mmdet_aco.synthesis.toy_shop import RANGE
from mmdet_aco.till.reader import open_model


def test_the_student_learns_from_pseudo_labels_and_finds_the_products(shelf_model, shelf_photos, tmp_path):
    assert [stage["steps"] for stage in shelf_model.stages.values()] == [150, 50]
    assert shelf_model.stages["round_01"]["items"] >= 8 * shelf_model.stages["round_01"]["accepted"] > 0
    assert set(shelf_model.measured) == {"teacher", "student"}
    truth = shelf_photos / "annotations/annotations_test.csv"
    assert cli("detect", shelf_model.model, truth, "--out", tmp_path / "r.json", "--draw", tmp_path / "drawn") == 0
    assert evaluate(tmp_path / "r.json", truth, with_map=True)["averaged"]["mAP50"] > 0.9
    assert len(list((tmp_path / "drawn").iterdir())) == 2


def test_a_run_continues_from_its_checkpoint(shelf_model, shelf_photos, tmp_path):
    shutil.copytree(shelf_model.model.parent / "student", tmp_path / "student")
    train = shelf_photos / "annotations/annotations_train.csv"
    schedule = {"iters": 203, "deadline": time.monotonic() + 10**6, "unlabelled": []}
    finished = fit._train(tmp_path, [read_labels(train)], schedule, [backbone_options(None)])
    assert finished.steps == {"teacher": 153, "student": 50}


def test_unlabelled_photos_are_optional_and_the_time_ends_the_run(shelf_photos, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=count(time.monotonic(), 60).__next__))
    result = fit_shelves(shelf_photos / "annotations/annotations_val.csv", None, tmp_path, backbone=None)
    # Each reading of the loop's clock takes one of the 25 minutes.
    assert 3 < result.stages["source"]["steps"] < 25
    assert (result.kept, result.measured) == ("teacher", {})
    assert "more --minutes" in " ".join(result.lines())


def test_a_student_that_measured_worse_is_not_handed_back(shelf_photos, tmp_path, monkeypatch):
    weights = []

    def worse_each_time(validator, teacher):
        weights.append(teacher.model.detector.bbox_head.gfl_reg.bias.tolist())
        return Validation(1 / len(weights), 1 / len(weights), 0.3)

    monkeypatch.setattr(Validator, "__call__", worse_each_time)
    monkeypatch.setattr(
        PseudoLabeller,
        "label",
        lambda self, path: self.bank.add(path, Shelf(*shelf(np.random.default_rng(0))[:2], np.zeros(18, bool))),
    )
    labels = shelf_photos / "annotations/annotations_val.csv"
    options = {"train_cfg.iters": 4, "train_cfg.burn_in_steps": 2}
    result = fit_shelves(labels, shelf_photos / "images", tmp_path, labels, backbone=None, options=options)
    assert (result.kept, result.measured, result.threshold) == ("teacher", {"teacher": 1, "student": 0.5}, 0.3)
    saved = ModelFolder(result.model).arrays("detector")["detector.bbox_head.gfl_reg.bias"].tolist()
    assert saved == weights[0] != weights[1]


def test_a_dense_photo_is_tiled_and_exports_to_the_same_boxes(shelf_model, tmp_path):
    pytest.importorskip("onnxruntime")
    photo, true, _ = shelf(np.random.default_rng(1), rows=20, columns=45)
    assert cli("export", shelf_model.model, "--out", tmp_path / "onnx") == 0
    found, exported = (open_model(model).detector(photo) for model in (shelf_model.model, tmp_path / "onnx"))
    sure = found.boxes[found.scores >= 0.5]
    assert len(sure) == pytest.approx(900, rel=0.03)
    assert (match(sure, true) >= 0).sum() > 870
    # A GPU convolves in TF32, which can change the winner among an item's near-equal boxes.
    alike = 0.85 if torch.cuda.is_available() else 0.99
    assert (match(exported.boxes[exported.scores >= 0.5], sure, alike) >= 0).sum() == len(sure)


def test_a_panorama_is_searched_at_the_size_of_its_products(shelf_model):
    photo, true, _ = shelf(np.random.default_rng(4), rows=3, columns=60)
    detector, shapes = open_model(shelf_model.model).detector, []
    network = detector.network
    detector.network = lambda images: shapes.append(images[0].shape) or network(images)
    found = detector(photo)
    assert (match(found.boxes[found.scores >= 0.5], true) >= 0).sum() > 0.95 * len(true)
    assert shapes[0][0] > detector.card.long_side / 2


def test_the_plain_export_loads_in_detinferencer_without_the_plugin(shelf_model, shelf_photos, tmp_path):
    assert cli("export", shelf_model.model, "--format", "mmdet", "--out", tmp_path / "plain") == 0
    # mmcv-lite cannot run mmdet on its own, so the file of stand-ins takes the place of a compiled mmcv.
    script = f"""
import json, runpy, sys
runpy.run_path({str(ROOT / "mmdet_aco/compat/kernels.py")!r})["install"]()
from mmdet.apis import DetInferencer
found = DetInferencer("plain/config.py", "plain/checkpoint.pth", "cpu", show_progress=False)(sys.argv[1])
assert "mmdet_aco" not in sys.modules
print(json.dumps(found["predictions"][0]))
"""
    done = run(sys.executable, "-c", script, shelf_photos / "images/test_0.jpg", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    theirs, detector = json.loads(done.stdout.splitlines()[-1]), open_model(shelf_model.model).detector
    ours = detector(read_photo(shelf_photos / "images/test_0.jpg"))
    sure = np.array(theirs["bboxes"])[np.array(theirs["scores"]) >= detector.card.threshold]
    assert (match(sure, ours.boxes[ours.scores >= 0.5], 0.8) >= 0).sum() == (ours.scores >= 0.5).sum() > 10


def test_audit_gives_rows_facings_and_gaps_without_exemplars(shelf_model, tmp_path, capsys):
    write_photo(tmp_path / "=a.png", shelf(np.random.default_rng(2), missing=[(1, 2), (1, 3)])[0])
    assert (
        cli(
            "audit",
            shelf_model.model,
            tmp_path / "=a.png",
            "--json",
            "--csv",
            tmp_path / "a.csv",
            "--draw",
            tmp_path / "d",
        )
        == 0
    )
    record = json.loads(capsys.readouterr().out)
    assert ([len(row) for row in record["rows"]], [gap["row"] for gap in record["gaps"]]) == ([6, 4, 6], [2])
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["file_name"], row["kind"], row["count"]) for row in rows] == [
        ("'=a.png", "unknown", "16"),
        ("'=a.png", "gap", "1"),
    ]


def test_an_audit_that_is_refused_leaves_no_file(shelf_model, shelf_photos, shop, tmp_path, capsys):
    audit = "audit", shelf_model.model, shelf_photos / "images/test_0.jpg", "--csv", tmp_path / "a.csv"
    assert cli(*audit, "--region", 0, 0, 9000, 100) == 1
    assert cli(*audit, "--exemplars", shop / "exemplars", "--write-planogram", tmp_path / "a.csv") == 2
    assert "need a file each" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_audit_names_the_catalogue_and_forces_no_name_on_the_rest(shelf_model, shop, tmp_path):
    absent = {"Cola small", "Grape gum", "Mint soap"}
    catalogue = shutil.copytree(shop / "exemplars", tmp_path / "x", ignore=lambda *_: absent)
    photo, true, labels = shelf(np.random.default_rng(3), rows=4, columns=8)
    audit = Auditor(shelf_model.model, catalogue, segmenter=None, encoder=None, cache=tmp_path)(photo)
    shown = [RANGE[labels[index]][0].replace("small", "large") for index in match(audit.boxes, true)]
    assert audit.names == [None if name in absent else name for name in shown]
    assert sum(audit.shares().values()) == pytest.approx(1)


def test_a_plan_from_a_photo_finds_what_changed_in_its_bay(shelf_model, shop, tmp_path, capsys):
    def bay(missing):
        photo = shelf(np.random.default_rng(0), missing=missing, products=[0, 0, 1, 2, 2, 3])[0]
        # Another bay stands beside it.
        return np.hstack([shelf(np.random.default_rng(1))[0], photo])

    write_photo(tmp_path / "good.png", bay([]))
    write_photo(tmp_path / "bad.png", bay([(0, 2), (2, 0)]))
    offline = {"segmenter": None, "encoder": None, "cache": tmp_path}
    auditor = Auditor(shelf_model.model, shop / "exemplars", **offline, region=(252, 0, 504, 232))
    auditor(tmp_path / "good.png").write_planogram(tmp_path / "plan.csv")
    auditor.plan = read_planogram(tmp_path / "plan.csv", auditor.identifier.products)
    audit = auditor(tmp_path / "bad.png")
    found = audit.to_json()["planogram"]
    assert [(one["kind"], one["row"], one["position"]) for one in found["findings"]] == [
        ("out_of_stock", 1, 2),
        ("short", 3, 1),
    ]
    assert found["compliance"] == pytest.approx(16 / 18, abs=1e-3)
    assert found["findings"][0]["box"] == pytest.approx([336, 12, 380, 66], abs=6)
    write_csv(tmp_path / "a.csv", [audit])
    assert "short" in (tmp_path / "a.csv").read_text(encoding="utf-8")
    assert len(audit.draw(bay([]))) > len(replace(audit, planogram=None).draw(bay([])))
    assert cli("audit", shelf_model.model, tmp_path / "bad.png", "--planogram", tmp_path / "plan.csv") != 0
    assert "needs --exemplars" in capsys.readouterr().err
