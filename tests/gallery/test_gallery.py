"""The gallery on the toy shop's true boxes, so that no detector is involved."""

import shutil

import numpy as np
import pytest

from mmdet_aco.gallery.confusions import confusions
from mmdet_aco.gallery.gallery import Crops, Gallery, Matches, real_crops
from mmdet_aco.gallery.views import view_catalogue
from mmdet_aco.inference.crops import CROP
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import list_photos, read_photo, resize, scaled, write_photo
from mmdet_aco.io.sizes import with_sizes
from mmdet_aco.synthesis.cutout import cut_out
from mmdet_aco.till.fit.survey import survey
from mmdet_aco.till.fit.views import measure_camera

COLAS = [2, 3]


@pytest.fixture(scope="module")
def till_items(shop):
    truth = read_coco(shop / "val.json")
    parts = [real_crops(read_photo(truth.path(i)), truth.boxes.xyxy[rows], None) for i, rows in enumerate(truth.rows)]
    return Crops(
        np.concatenate([p.features for p in parts]), np.concatenate([p.sides for p in parts])
    ), truth.boxes.label


@pytest.fixture(scope="module")
def any_distance(shop, tmp_path_factory):
    folder, rng = shutil.copytree(shop / "exemplars", tmp_path_factory.mktemp("phone") / "x"), np.random.default_rng(0)
    for path in list_photos(folder):
        write_photo(path, resize(read_photo(path), scaled((300, 300), np.exp(rng.uniform(-0.5, 1)))))
    return read_catalogue(folder)


def views_of(catalogue, shop, cache):
    cut, photos = cut_out(catalogue, cache, None).catalogue, list_photos(shop / "unlabelled")
    return view_catalogue(cut, None, measure_camera(cut, photos, survey(photos), cache), 12)


def test_exemplars_of_one_scale_separate_two_sizes_of_one_design(shop, till_items, tmp_path):
    crops, labels = till_items
    gallery = Gallery.fit(views_of(read_catalogue(shop / "exemplars"), shop, tmp_path), crops)
    matches = gallery.name(crops)
    assert (matches.labels[:, 0] == labels).mean() > 0.98
    assert gallery.clear(matches)[np.isin(labels, COLAS)].mean() > 0.9
    assert confusions(gallery, matches) == []


def test_from_any_distance_the_pair_is_reported_and_flagged(shop, till_items, any_distance, tmp_path):
    crops, labels = till_items
    gallery = Gallery.fit(views_of(any_distance, shop, tmp_path), crops)
    matches, cola = gallery.name(crops), np.isin(labels, COLAS)
    assert [(pair.first, pair.second, "not separable" in pair.advice) for pair in confusions(gallery, matches)] == [
        (*COLAS, True)
    ]
    assert not gallery.clear(matches)[cola].any()
    assert (matches.labels[~cola, 0] == labels[~cola]).mean() > 0.98


def test_real_sizes_separate_it_again(shop, till_items, any_distance, tmp_path):
    crops, labels = till_items
    (tmp_path / "sizes.csv").write_text("Cola large,230\nCola small,152\n")
    matches = Gallery.fit(views_of(with_sizes(any_distance, tmp_path / "sizes.csv"), shop, tmp_path), crops).name(crops)
    assert (matches.labels[:, 0] == labels)[np.isin(labels, COLAS)].mean() > 0.95


def test_one_size_alone_cannot_fix_the_scale_and_is_flagged(shop, till_items, any_distance, tmp_path):
    crops, labels = till_items
    (tmp_path / "sizes.csv").write_text("Cola large,230\nCola small,152\n")
    views = views_of(with_sizes(any_distance, tmp_path / "sizes.csv"), shop, tmp_path)
    gallery = Gallery.fit(views, crops[labels != COLAS[0]])
    assert not gallery.clear(gallery.name(crops[labels == COLAS[1]])).any()


def test_products_that_nobody_bought_are_still_named(shop, till_items, tmp_path):
    (crops, labels), unsold = till_items, np.isin(till_items[1], [0, 3, 7])
    views = views_of(read_catalogue(shop / "exemplars"), shop, tmp_path)
    matches = Gallery.fit(views, Crops(crops.features[~unsold], crops.sides[~unsold])).name(crops)
    assert (matches.labels[unsold, 0] == labels[unsold]).mean() > 0.95


def rated(*rows, products=200):
    """A gallery whose product 0 usually scores 0.8, and a naming from each row's score by label."""
    gallery = Gallery(*[None] * 6, usual=np.r_[0.8, np.zeros(products - 1)], limits=np.array([0.1, 0.4, 0.05]))
    labels = np.argsort(-np.array(rows), axis=1)
    return gallery, Matches(labels, np.take_along_axis(np.array(rows), labels, 1), labels)


def test_another_flavour_is_unknown_although_it_beats_the_general_limit():
    gallery, matches = rated([0.7, 0.3, 0], [0.55, 0.3, 0], [0.55, 0.1, 0], [0.3, 0.55, 0])
    assert gallery.known(matches).tolist() == [True, False, True, True]


def test_only_a_doubtful_item_leans_to_a_product_in_its_basket():
    gallery, matches = rated([0.8, 0.1, 0], [0.3, 0.35, 0], [0.5, 0.58, 0], [0.1, 0, 0.35])
    assert gallery.choices_in_basket(matches)[:, 0].tolist() == [0, 1, 1, 2]
    gallery, matches = rated([0.8, 0.1, 0], [0.3, 0.35, 0])
    assert gallery.choices_in_basket(matches)[:, 0].tolist() == [0, 0]
    gallery, matches = rated([0.8, 0.1, 0], [0.3, 0.35, 0], products=3)
    assert gallery.choices_in_basket(matches)[:, 0].tolist() == [0, 1]


def test_only_items_near_a_decision_are_borderline():
    # The second has a margin at the limit of 0.05, and the third a score at the limit of 0.4.
    gallery, matches = rated([0.8, 0.1, 0], [0.1, 0.6, 0.55], [0, 0.4, 0.1])
    assert gallery.borderline(matches).tolist() == [False, True, True]


def test_the_encoder_is_dinov2_as_published():
    transformers = pytest.importorskip("transformers")
    import torch

    from mmdet_aco.inference.dinov2 import EncoderGraph, as_encoder, pretrained_encoder
    from mmdet_aco.inference.loading import ENCODER
    from mmdet_aco.io.hub import pretrained_folder

    try:
        published = transformers.Dinov2Model.from_pretrained(pretrained_folder(ENCODER))
    except InputError:
        pytest.skip("DINOv2 cannot be downloaded")
    crop = resize(np.random.default_rng(0).integers(255, size=(6, 6, 3), dtype=np.uint8), (CROP, CROP))
    rgb = (crop[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        token = published(torch.tensor(rgb, dtype=torch.float32).permute(2, 0, 1)[None]).pooler_output[0].numpy()
    ours = as_encoder(EncoderGraph(*pretrained_encoder(ENCODER)))(crop[None])[0, : len(token)]
    assert ours @ token / np.linalg.norm(token) > 0.999
