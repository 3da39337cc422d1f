"""The gallery on the toy shop's true boxes, so that no detector is involved."""

import shutil

import numpy as np
import pytest

from mmdet_aco.gallery.calibration import fit_gallery
from mmdet_aco.gallery.catalogue_views import view_catalogue
from mmdet_aco.gallery.confusions import confusions
from mmdet_aco.gallery.gallery import Crops, real_crops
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
    return Crops.join(parts), truth.boxes.label


@pytest.fixture(scope="module")
def any_distance(shop, tmp_path_factory):
    folder, rng = shutil.copytree(shop / "exemplars", tmp_path_factory.mktemp("phone") / "x"), np.random.default_rng(0)
    for path in list_photos(folder):
        write_photo(path, resize(read_photo(path), scaled((300, 300), np.exp(rng.uniform(-0.5, 1)))))
    return read_catalogue(folder)


def views_of(catalogue, shop, cache):
    cut, photos = cut_out(catalogue, cache, None).catalogue, list_photos(shop / "unlabelled")
    return view_catalogue(cut, None, measure_camera(cut, survey(photos, 12, None, cache), cache), 12)


def test_exemplars_of_one_scale_separate_two_sizes_of_one_design(shop, till_items, tmp_path):
    crops, labels = till_items
    gallery = fit_gallery(views_of(read_catalogue(shop / "exemplars"), shop, tmp_path), crops)
    matches = gallery.match(crops)
    assert (matches.labels[:, 0] == labels).mean() > 0.98
    assert matches.clear(gallery.policy)[np.isin(labels, COLAS)].mean() > 0.9
    assert confusions(gallery, matches) == []


def test_from_any_distance_the_pair_is_reported_and_flagged(shop, till_items, any_distance, tmp_path):
    crops, labels = till_items
    gallery = fit_gallery(views_of(any_distance, shop, tmp_path), crops)
    matches, cola = gallery.match(crops), np.isin(labels, COLAS)
    assert [(pair.first, pair.second, "not separable" in pair.advice) for pair in confusions(gallery, matches)] == [
        (*COLAS, True)
    ]
    assert not matches.clear(gallery.policy)[cola].any()
    assert (matches.labels[~cola, 0] == labels[~cola]).mean() > 0.98


def test_real_sizes_separate_it_again(shop, till_items, any_distance, tmp_path):
    crops, labels = till_items
    (tmp_path / "sizes.csv").write_text("Cola large,230\nCola small,152\n")
    matches = fit_gallery(views_of(with_sizes(any_distance, tmp_path / "sizes.csv"), shop, tmp_path), crops).match(
        crops
    )
    assert (matches.labels[:, 0] == labels)[np.isin(labels, COLAS)].mean() > 0.95


def test_one_size_alone_cannot_fix_the_scale_and_is_flagged(shop, till_items, any_distance, tmp_path):
    crops, labels = till_items
    (tmp_path / "sizes.csv").write_text("Cola large,230\nCola small,152\n")
    views = views_of(with_sizes(any_distance, tmp_path / "sizes.csv"), shop, tmp_path)
    gallery = fit_gallery(views, crops[labels != COLAS[0]])
    assert not gallery.match(crops[labels == COLAS[1]]).clear(gallery.policy).any()


def test_products_that_nobody_bought_are_still_named(shop, till_items, tmp_path):
    (crops, labels), unsold = till_items, np.isin(till_items[1], [0, 3, 7])
    views = views_of(read_catalogue(shop / "exemplars"), shop, tmp_path)
    matches = fit_gallery(views, crops[~unsold]).match(crops)
    assert (matches.labels[unsold, 0] == labels[unsold]).mean() > 0.95


def test_the_encoder_is_dinov2_as_published():
    transformers = pytest.importorskip("transformers")
    import torch

    from mmdet_aco.inference.encoders import pretrained_encoder, torch_encoder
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
    ours = torch_encoder(*pretrained_encoder(ENCODER))(crop[None])[0, : len(token)]
    assert ours @ token / np.linalg.norm(token) > 0.999
