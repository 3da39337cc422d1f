import shutil

import cv2
import numpy as np
import pytest
from helpers import cli, load, save
from hypothesis import given
from hypothesis import strategies as st

from mmdet_aco.io import masks
from mmdet_aco.io.errors import InputError
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import write_photo
from mmdet_aco.synthesis import cutout
from mmdet_aco.synthesis.coarse import colourful_box, packshot_mask
from mmdet_aco.synthesis.poses import stable_views
from mmdet_aco.synthesis.sprites import paste
from mmdet_aco.synthesis.toy_shop import design


def iou(rle, mask):
    found = masks.decode(rle) > 0
    return (found & mask).sum() / (found | mask).sum()


@pytest.mark.parametrize("fine", [False, True])
def test_a_small_product_on_a_plain_surface_is_found_without_a_box(tmp_path, fine):
    photo, truth, pack = np.full((600, 800, 3), (150, 170, 180), np.uint8), np.zeros((600, 800), bool), design(1)
    paste(photo[200:340, 400:540], pack)
    truth[200:340, 400:540] = pack[..., 3] > 0
    write_photo(tmp_path / "x/tea/0.jpg", photo)
    if fine:
        pytest.importorskip("transformers.models.sam2")
    try:
        cut = cutout.cut_out(read_catalogue(tmp_path / "x"), tmp_path / "cache", cutout.SEGMENTER if fine else None)
    except InputError as error:
        if "could not be downloaded" in str(error):
            pytest.skip("SAM 2.1 cannot be downloaded")
        raise
    assert iou(cut.catalogue.exemplars[0].mask, truth) > 0.93


def test_colour_points_to_a_product_on_a_stand_unless_the_mask_has_more_elsewhere():
    photo, everything = np.full((256, 256, 3), 200, np.uint8), np.ones((256, 256), np.uint8)
    photo[150:, 110:140], photo[100:150, 90:160] = 30, (40, 160, 40)
    assert colourful_box(photo, everything) == pytest.approx((90, 100, 160, 150), abs=2)
    photo[:, :60] = 40, 40, 200
    assert colourful_box(photo, everything) is None


def test_transparency_and_given_masks_are_kept_without_a_segmenter(tmp_path):
    pack = np.pad(design(0), ((5, 5), (5, 5), (0, 0)))
    write_photo(tmp_path / "x/juice/0.png", pack)
    assert cli("cutout", tmp_path / "x", "--segmenter", tmp_path, "--out", tmp_path / "a") == 0
    assert cli("cutout", tmp_path / "a/cutouts.json", "--segmenter", tmp_path, "--out", tmp_path / "b") == 0
    assert iou(load(tmp_path / "b/cutouts.json")["annotations"][0]["segmentation"], pack[..., 3] > 0) == 1
    assert cv2.imread(str(tmp_path / "b/contact_sheet.jpg")) is not None


def test_it_resumes_after_a_kill_in_mid_line(shop, tmp_path, monkeypatch):
    catalogue = read_catalogue(shop / "exemplars")
    whole = cutout.cut_out(catalogue, tmp_path, None)
    (journal,) = tmp_path.glob("masks*")
    journal.write_bytes(journal.read_bytes()[:-10])
    redone, cut = [], cutout._cut
    monkeypatch.setattr(cutout, "_cut", lambda *arguments: redone.append(1) or cut(*arguments))
    assert cutout.cut_out(catalogue, tmp_path, None) == whole == cutout.cut_out(catalogue, tmp_path, None)
    assert len(redone) == 1


def test_changing_one_exemplar_redoes_one_mask(shop, tmp_path, monkeypatch):
    folder = shutil.copytree(shop / "exemplars", tmp_path / "x")
    cutout.cut_out(read_catalogue(folder), tmp_path / "cache", None)
    shutil.copyfile(folder / "Cola small/1.jpg", folder / "Apple juice/00.jpg")
    redone, cut = [], cutout._cut
    monkeypatch.setattr(cutout, "_cut", lambda path, *others: redone.append(path.name) or cut(path, *others))
    changed = cutout.cut_out(read_catalogue(folder), tmp_path / "cache", None)
    assert redone == ["00.jpg"]
    assert changed == cutout.cut_out(read_catalogue(folder), tmp_path / "fresh", None)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "Cola small/0.jpg").write_text("x"), "0.jpg: not a photo"),
        (lambda folder: (folder / "Lemonade").mkdir(), "no usable view of Lemonade"),
        (lambda folder: write_photo(folder / "Air/0.jpg", np.zeros((50, 50, 3), np.uint8)), "no product in Air/0.jpg"),
        (lambda folder: shutil.copy(folder / "Cola small/0.jpg", folder), "one subfolder per product"),
    ],
)
def test_bad_exemplars_are_named_before_synthesis(shop, tmp_path, capsys, damage, message):
    damage(shutil.copytree(shop / "exemplars", tmp_path / "x"))
    options = ["--coarse", "--backgrounds", shop / "backgrounds", "--count", 1, "--size", 64, "--out", tmp_path / "o"]
    assert cli("synthesize", tmp_path / "x", *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "o/scenes").exists()


def test_an_empty_mask_and_missing_weights_say_what_to_do(shop, cutouts, tmp_path, capsys):
    file = load(cutouts)
    file["annotations"][0]["segmentation"] = masks.encode(np.zeros((300, 300)))
    with pytest.raises(InputError, match="is empty"):
        read_catalogue(save(tmp_path / "a.json", file), cutouts.with_suffix(""))
    assert cli("cutout", shop / "exemplars", "--segmenter", tmp_path / "absent", "--out", tmp_path / "o") == 2
    assert "--coarse" in capsys.readouterr().err
    assert cli("cutout", shop / "exemplars", "--coarse", "--out", tmp_path / "o") == 0


@given(st.lists(st.tuples(st.integers(1, 100), st.integers(0, 3)), min_size=1))
def test_pruning_keeps_views_with_45_percent_of_their_products_largest(views):
    areas, labels = np.array(views).T
    expected = [area >= 0.45 * areas[labels == label].max() for area, label in views]
    assert stable_views(areas, labels).tolist() == expected
    assert set(labels[stable_views(areas, labels, 5)]) == set(labels)


def packshot(page=255):
    pixels = np.full((300, 200, 3), page, np.uint8)
    pixels[40:260, 50:150] = 40, 60, 200
    pixels[100:180, 70:130] = 255
    return pixels


def test_a_packshot_on_white_needs_no_segmenter():
    mask, confidence = cutout.product_mask(packshot(), None, lambda: pytest.fail("the segmenter was loaded"))
    assert confidence == 1 and np.allclose(masks.bounds(mask), (50, 40, 150, 260), atol=1)
    assert masks.area(mask) > 0.95 * 100 * 220


def test_a_grey_table_or_a_pack_with_a_white_part_is_left_to_the_segmenter():
    banded, hollow = packshot(), packshot()
    label = cv2.copyMakeBorder(packshot(), 80, 80, 80, 80, cv2.BORDER_REPLICATE)
    banded[100:180], hollow[100:180, 70:] = 255, 255
    assert [packshot_mask(one) for one in (packshot(230), banded, hollow, 0 * banded + 255, label)] == [None] * 5
