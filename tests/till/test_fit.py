import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import BIN, cli, load, run, save

from mmdet_aco import Till, enroll, fit
from mmdet_aco.gallery.views import Views
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.model_folder import ModelFolder
from mmdet_aco.io.report import Section, write_report
from mmdet_aco.synthesis.toy_shop import ToyShop
from mmdet_aco.till.validation import validate_checkout


def test_fit_learns_the_toy_shop_without_labels(fitted):
    assert list(fitted.stages) == ["source", "round_01", "round_02"]
    assert all(stage["accepted"] > 20 for stage in fitted.stages.values())
    assert fitted.validation["item_f1"] > 0.9
    assert fitted.never_seen == []


def test_baskets_that_pass_review_are_right_and_most_pass(fitted, tmp_path):
    toy = ToyShop(0)
    toy.rng = np.random.default_rng(1)
    toy.write_baskets(tmp_path / "fresh", 150)
    scores = validate_checkout(Till(fitted.model).reader, read_coco(tmp_path / "fresh.json"))
    assert scores["passed_right"] == scores["passed"] >= 0.7 * 150


def test_the_summary_and_the_report_open_with_the_verdict(fitted):
    assert fitted.ready and fitted.lines()[0] == fitted.verdict
    assert next(iter(load(fitted.model.with_name("summary.json")).items())) == ("verdict", fitted.verdict)
    assert fitted.verdict in fitted.model.with_name("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_a_wrong_size_is_corrected(fitted, shop, tmp_path, factor):
    measured = fitted.stages["source"]["item_size"]
    few = {"steps": 4, "options": {"train_cfg.rounds.count": 1}, "segmenter": None, "item_size": factor * measured}
    result = fit(shop / "exemplars", shop / "val", tmp_path, start=fitted.model, val=shop / "val.json", **few)
    assert result.stages["source"]["item_size"] == pytest.approx(measured, rel=0.3)
    assert result.validation["item_f1"] > 0.9


def test_a_model_that_learnt_nothing_says_so_and_passes_nothing(shop, tmp_path):
    offline = {"segmenter": None, "backbone": None, "encoder": None, "options": {"train_cfg.rounds.count": 1}}
    result = fit(shop / "exemplars", shop / "val", tmp_path, steps=10, **offline)
    assert not result.ready and result.verdict.startswith("NOT READY")
    assert all("unfit" in receipt.reason_codes for receipt in map(Till(result.model), (shop / "val").iterdir()))


def test_a_runs_config_trains_on_its_own(fitted, tmp_path):
    config = fitted.model.with_name("training") / "fit_checkout.py"
    short = "train_cfg.source.iters=2", "train_cfg.rounds.iters=2", "train_cfg.rounds.count=1"
    done = run(BIN / "mim", "train", "mmdet_aco", config, "--work-dir", tmp_path, "--cfg-options", *short)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert len(ModelFolder(tmp_path / "rounds/model").card.products) == 10


def test_no_whole_frame_is_left_in_a_finished_run(fitted):
    folder = fitted.model.parent
    assert not [*folder.glob("**/frames-*"), *folder.glob("**/counter_*.jpg")]


def test_a_finished_model_is_never_overwritten(fitted, shop, capsys):
    assert (
        cli("fit", "--exemplars", shop / "exemplars", "--unlabelled", shop / "unlabelled", "--out", fitted.model.parent)
        == 2
    )
    assert "already exists" in capsys.readouterr().err


def test_enroll_removes_and_adds_without_touching_the_old_model(fitted, shop, tmp_path):
    def contents():
        return {file.name: file.read_bytes() for file in fitted.model.iterdir()}

    before, truth = contents(), read_coco(shop / "val.json")
    enroll(fitted.model, tmp_path / "less", remove=["Grape gum"])
    till, gum = Till(tmp_path / "less"), truth.boxes.label == truth.names.index("Grape gum")
    assert np.mean([till(truth.path(photo)).needs_review for photo in set(truth.boxes.photo[gum])]) >= 0.9

    shutil.copytree(shop / "exemplars/Grape gum", tmp_path / "new/Grape gum")
    assert (
        cli("enroll", tmp_path / "less", "--exemplars", tmp_path / "new", "--coarse", "--out", tmp_path / "again") == 0
    )
    again = Till(tmp_path / "again").reader
    assert validate_checkout(again, truth)["right"] >= fitted.validation["right"] - 1
    assert len({product.id for product in again.card.products}) == 10
    assert contents() == before


def test_corrections_are_saved_on_request_and_trusted_over_the_model(fitted, shop, tmp_path):
    enroll(fitted.model, tmp_path / "less", remove=["Grape gum"])
    for _ in range(2):
        assert cli("checkout", tmp_path / "less", shop / "val", "--save-flagged", tmp_path / "saved") == 0
    flagged = read_coco(tmp_path / "saved/flagged.json")
    flagged.check_photos()
    assert len(flagged.photos) == 2 * sum(
        r.needs_review for r in map(Till(tmp_path / "less"), (shop / "val").iterdir())
    )

    corrected = load(shop / "val.json")
    corrected.update(
        images=corrected["images"][:3], annotations=[a for a in corrected["annotations"] if a["image_id"] <= 3]
    )
    shutil.copytree(shop / "val", tmp_path / "fixed")
    given = {"labelled": save(tmp_path / "fixed.json", corrected), "start": fitted.model, "segmenter": None}
    result = fit(
        shop / "exemplars",
        shop / "unlabelled",
        tmp_path / "run",
        minutes=0.1,
        options={"train_cfg.rounds.count": 1},
        **given,
    )
    trained_on = load(tmp_path / "run/training/rounds/round_01.json")
    first = next(image["id"] for image in trained_on["images"] if image["file_name"].endswith("fixed/0001.jpg"))
    boxes = [
        [row["bbox"] for row in file["annotations"] if row["image_id"] == id_]
        for file, id_ in ((trained_on, first), (corrected, 1))
    ]
    assert boxes[0] == boxes[1]
    assert ModelFolder(result.model).record("views", Views).is_correction.sum() == len(corrected["annotations"])

    next(row for row in corrected["categories"] if row["id"] == corrected["annotations"][0]["category_id"])["name"] = (
        "Colla"
    )
    with pytest.raises(InputError, match=r"fixed\.json.*Colla"):
        fit(
            shop / "exemplars",
            shop / "unlabelled",
            tmp_path / "other",
            labelled=save(tmp_path / "fixed.json", corrected),
        )


def test_the_report_is_self_contained(fitted):
    sources = []

    class Collect(HTMLParser):
        def handle_starttag(self, tag, attributes):
            sources.extend(value for name, value in attributes if name in ("src", "href"))

    Collect().feed(fitted.model.with_name("report.html").read_text(encoding="utf-8"))
    assert len(sources) > 10
    assert all(source.startswith("data:image/") for source in sources)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_names_stay_text_in_a_browser(tmp_path):
    import os

    name = '"><b id=planted>可乐</b><script>document.title="ran"</script>'
    write_report(
        tmp_path / "r.html",
        "Report",
        [Section("S", [name], [(np.zeros((8, 8, 3), np.uint8), name)], {name: {name: 1}})],
    )
    quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    quiet += ["--no-sandbox"] * (os.geteuid() == 0)
    page = run(
        "chromium", "--headless", *quiet, f"--user-data-dir={tmp_path}/p", "--dump-dom", tmp_path / "r.html"
    ).stdout
    assert "<title>Report</title>" in page
    assert "&lt;b id=planted&gt;可乐" in page
    assert '<b id="planted">' not in page
