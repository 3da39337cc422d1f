import numpy as np
import pytest

from mmdet_aco.gallery.calibration import fit_gallery
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import list_photos, read_photo, write_photo
from mmdet_aco.ops.boxes import overlaps
from mmdet_aco.synthesis.cutout import SEGMENTER
from mmdet_aco.synthesis.regions import blob_centres
from mmdet_aco.till.fit.second_opinion import SecondOpinion, second_opinion
from mmdet_aco.till.fit.survey import survey
from mmdet_aco.till.fit.views import catalogue_views, measure_camera

# The toy packs have areas of about 150 px squared, and are photographed at 0.46 of that in a frame of 384 px.
TRUE_SIZE = 145 * 0.46 / 384


def opinion_on(photos, count, segmenter, cutouts, cache):
    catalogue, shop = read_catalogue(cutouts), survey(photos, count, segmenter, cache)
    views = catalogue_views(catalogue, None, measure_camera(catalogue, shop, cache), cache, 0)
    return second_opinion(shop, fit_gallery(views), None)


def test_under_a_fixed_camera_it_needs_no_segmenter(shop, cutouts, tmp_path):
    truth = read_coco(shop / "val.json")
    opinion = opinion_on(list_photos(shop / "val"), 12, None, cutouts, tmp_path)
    assert opinion.item == pytest.approx(TRUE_SIZE, rel=0.25)
    true = {truth.path(index): truth.boxes.xyxy[rows] for index, rows in enumerate(truth.rows)}
    best = np.concatenate([overlaps(one.boxes_in((384, 288)), true[one.path]).max(1) for one in opinion.photos])
    assert len(best) > 15 and (best > 0.5).mean() > 0.8
    assert SecondOpinion.from_json(opinion.to_json()) == opinion


def test_a_hand_held_camera_and_mixed_orientations_are_sized_too(shop, cutouts, tmp_path):
    pytest.importorskip("transformers")
    for turns, path in enumerate(list_photos(shop / "val")[:3]):
        write_photo(tmp_path / "phone" / path.name, np.rot90(read_photo(path), turns).copy())
    try:
        opinion = opinion_on(list_photos(tmp_path / "phone"), 3, SEGMENTER, cutouts, tmp_path)
    except InputError:
        pytest.skip("SAM cannot be downloaded")
    assert opinion.item == pytest.approx(TRUE_SIZE, rel=0.25)


def test_prompts_fall_on_things_and_a_blank_photo_has_none():
    photo = np.full((120, 240, 3), 128, np.uint8)
    assert blob_centres(photo, 8).shape == (0, 2)
    photo[20:40, 170:190] = 0, 0, 255
    assert blob_centres(photo, 8)[0] == pytest.approx([0.75, 0.25], abs=0.02)
