import shutil

import numpy as np
import pytest
from helpers import cli, load, save

from mmdet_aco import InputError, Till, enroll, fit
from mmdet_aco.gallery.pictures import read_pictures
from mmdet_aco.gallery.views import Views
from mmdet_aco.io.model_folder import ModelFolder
from mmdet_aco.io.photos import list_photos, write_photo
from mmdet_aco.synthesis.toy_shop import ToyShop


def photos_by_name(model):
    folder = ModelFolder(model)
    counts = np.bincount(folder.record("views", Views).label)
    return {product.name: count for product, count in zip(folder.card.products, counts, strict=True)}


@pytest.fixture
def one_more_photo(tmp_path):
    write_photo(tmp_path / "new/Grape gum/side.jpg", ToyShop(5).exemplar(5))
    return tmp_path / "new"


def test_adding_adds_and_replacing_is_asked_for(fitted, one_more_photo, tmp_path, capsys):
    command = "enroll", fitted.model, "--exemplars", one_more_photo, "--coarse", "--out"
    assert cli(*command, tmp_path / "more") == 0
    assert "Changed Grape gum: photos from 2 to 3" in capsys.readouterr().err
    assert cli(*command, tmp_path / "other", "--replace") == 0
    enroll(tmp_path / "more", tmp_path / "again", one_more_photo, segmenter=None)
    before = photos_by_name(fitted.model)
    for name, count in {"more": 3, "other": 1, "again": 3}.items():
        assert photos_by_name(tmp_path / name) == before | {"Grape gum": count}


def test_renaming_and_codes_change_no_basket(fitted, shop, tmp_path):
    (tmp_path / "t.csv").write_text("name,sku\nGum,G-1\n")
    swap = "--rename", "Mint soap", "Sky wipes", "--rename", "Sky wipes", "Mint soap"
    options = "--rename", "Grape gum", "Gum", *swap, "--products", tmp_path / "t.csv"
    assert cli("enroll", fitted.model, *options, "--out", tmp_path / "m") == 0
    old, new, skus = Till(fitted.model), Till(tmp_path / "m"), set()
    names = {"Grape gum": "Gum", "Mint soap": "Sky wipes", "Sky wipes": "Mint soap"}
    for path in list_photos(shop / "val")[:15]:
        receipt = new(path)
        assert receipt.counts == {names.get(name, name): count for name, count in old(path).counts.items()}
        skus |= {(item["name"], item["sku"]) for item in receipt.to_json()["items"] if item["sku"]}
    assert skus == {("Gum", "G-1")}
    assert old.model_id != new.model_id
    with pytest.raises(InputError, match="two products called Cola small"):
        enroll(fitted.model, tmp_path / "no", rename=[("Cola large", "Cola small")])


def test_a_continued_fit_keeps_what_was_enrolled(fitted, shop, one_more_photo, tmp_path):
    write_photo(one_more_photo / "Novelty/0.jpg", ToyShop(0).exemplar(0)[..., ::-1].copy())
    enroll(fitted.model, tmp_path / "more", one_more_photo, segmenter=None)
    few = {"steps": 4, "options": {"train_cfg.rounds.count": 1}, "segmenter": None}
    result = fit(shop / "exemplars", shop / "val", tmp_path / "run", start=tmp_path / "more", **few)
    assert photos_by_name(result.model) == photos_by_name(fitted.model) | {"Grape gum": 3, "Novelty": 1}
    pictures = read_pictures(ModelFolder(result.model))
    assert (pictures.keys(), len(pictures["Grape gum"])) == (photos_by_name(result.model).keys(), 3)


@pytest.mark.parametrize("change", [list.pop, list.reverse])
def test_products_that_do_not_match_the_gallery_are_refused(fitted, tmp_path, change):
    model = shutil.copytree(fitted.model, tmp_path / "model")
    change((card := load(model / "model.json"))["products"])
    save(model / "model.json", card)
    with pytest.raises(InputError, match="not the ones it was written with"):
        Till(model)


def test_a_part_of_another_model_is_refused(fitted, tmp_path):
    enroll(fitted.model, tmp_path / "less", remove=["Grape gum"])
    shutil.copyfile(fitted.model / "gallery.safetensors", tmp_path / "less/gallery.safetensors")
    with pytest.raises(InputError, match=r"gallery\.safetensors: damaged, or from another model"):
        Till(tmp_path / "less")


def test_one_of_two_sizes_is_still_told_apart_after_it_is_enrolled_again(fitted, shop, tmp_path):
    shutil.copytree(shop / "exemplars/Cola large", tmp_path / "new/Cola large")
    assert (
        cli("enroll", fitted.model, "--remove", "Cola large", "--remove", "Grape gum", "--out", tmp_path / "less") == 0
    )
    assert len(photos_by_name(tmp_path / "less")) == 8
    enroll(tmp_path / "less", tmp_path / "again", tmp_path / "new", segmenter=None)
    assert np.isfinite(ModelFolder(tmp_path / "again").arrays("gallery")["outlines"]).all()
    with pytest.raises(InputError, match="differ only in case"):
        enroll(fitted.model, tmp_path / "no", rename=[("Grape gum", "mint SOAP")])
