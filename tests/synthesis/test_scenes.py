from collections import Counter

import cv2
import numpy as np
import pytest
import torch
from helpers import cli, load
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from mmdet_aco.io import masks
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import list_photos, read_photo
from mmdet_aco.synthesis.backgrounds import recover_surface
from mmdet_aco.synthesis.backs import guessed_back
from mmdet_aco.synthesis.cyclegan import CycleGanRenderer, Generator
from mmdet_aco.synthesis.generator import SceneGenerator
from mmdet_aco.synthesis.poses import mask_areas
from mmdet_aco.synthesis.scenes import LEVELS, Recipe
from mmdet_aco.synthesis.sprites import scales_for
from mmdet_aco.synthesis.toy_shop import ToyShop
from mmdet_aco.till.fit.survey import survey


@pytest.fixture(scope="module")
def generator(shop, cutouts, tmp_path_factory):
    recipe = Recipe((320, 256), (0.3, 0.3), huddle=0.5, overhang=0.2)
    return SceneGenerator(
        read_catalogue(cutouts), recipe, tmp_path_factory.mktemp("cache"), [], list_photos(shop / "unlabelled")
    )


@given(st.integers(0, 10**6))
def test_boxes_are_tight_and_no_item_is_more_than_half_hidden(generator, cutouts, k):
    scene, catalogue = generator.plain(k), read_catalogue(cutouts)
    fewest, most = LEVELS[scene.level][1]
    assert fewest <= len(scene.labels) <= most
    for item, (box, label, hidden) in enumerate(zip(scene.boxes, scene.labels, scene.hidden, strict=True), 1):
        rows, columns = np.nonzero(scene.owner == item)
        assert box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        whole = mask_areas(catalogue)[catalogue.labels == label].mean() * 0.3**2
        assert hidden <= 0.5
        assert len(rows) == pytest.approx((1 - hidden) * whole, rel=0.08)


@pytest.mark.parametrize(("one_scale", "alike"), [(True, True), (False, False)])
def test_one_scale_keeps_relative_sizes(shop, cutouts, tmp_path, one_scale, alike):
    catalogue, recipe = read_catalogue(cutouts), Recipe((900, 900), (0.4, 0.7), one_scale, (8, 8), max_hidden=0)
    scene = SceneGenerator(catalogue, recipe, tmp_path, list_photos(shop / "backgrounds"))[0]
    ratios = np.bincount(scene.owner.ravel())[1:] / mask_areas(catalogue)[2 * scene.labels]
    assert (ratios.max() / ratios.min() < 1.1) == alike


def test_a_window_holds_its_items_at_the_sizes_asked_for(shop, cutouts, tmp_path):
    catalogue, recipe = read_catalogue(cutouts), Recipe((400, 300), (1.5, 1.5), items=(1, 1), window=(128, 96))
    scales = scales_for(catalogue, [20] * len(catalogue.exemplars))
    generator = SceneGenerator(catalogue, recipe, tmp_path, list_photos(shop / "backgrounds"), view_scales=scales)
    for scene in map(generator.__getitem__, range(8)):
        assert scene.image.shape == (96, 128, 3)
        assert (scene.owner > 0).sum() == pytest.approx(30**2, rel=0.1)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 99))
def test_a_guessed_back_keeps_the_outline_and_hides_the_middle(width, height, seed):
    sprite = np.full((height, width, 4), (200, 0, 0, 255), np.uint8)
    sprite[height * 2 // 5 : height * 3 // 5, width * 2 // 5 : width * 3 // 5, :3] = 0, 0, 255
    back = guessed_back(sprite, np.random.default_rng(seed))
    assert (back[..., 3] == sprite[..., 3]).all()
    assert min(width, height) < 40 or (back[..., 2].astype(int) - back[..., 0]).max() < 50


def test_scenes_on_disk_depend_on_neither_workers_nor_count(shop, cutouts, tmp_path):
    def write(name, count, workers):
        options = ["--unlabelled", shop / "unlabelled", "--count", count, "--size", 200, "--workers", workers]
        assert cli("synthesize", cutouts, *options, "--out", tmp_path / name) == 0
        return [file.read_bytes() for file in list_photos(tmp_path / name / "scenes")]

    assert write("a", 12, 1)[:5] == write("b", 5, 3)
    assert write("b", 12, 2) == write("a", 12, 1)
    file = load(tmp_path / "a/scenes.json")
    assert set(Counter(image["level"] for image in file["images"])) == set(LEVELS)
    for row in file["annotations"]:
        assert list(cv2.boundingRect(masks.decode(row["segmentation"]).copy())) == row["bbox"]


def test_the_surface_and_the_item_size_are_recovered_from_full_counters(shop, tmp_path):
    toy = ToyShop(3)
    photos = [toy.photo(toy.basket(9)) for _ in range(40)]
    empty = np.mean([toy.photo([]) for _ in range(40)], axis=0)
    # Each photo has its own exposure, so the surface is known up to a gain.
    surface = recover_surface(photos)
    assert np.abs(surface * np.median(empty / surface) - empty).mean() < 6
    # The median pack is about 140 px across, and lies on the counter at 0.46 of that.
    assert survey(list_photos(shop / "unlabelled"), 64, None, tmp_path).rough_item == pytest.approx(
        140 * 0.46 / 384, rel=0.25
    )


def assert_labels_stay_true(scene, rendered):
    """Every product keeps its print, in its place."""
    before, after = (
        cv2.Laplacian(cv2.GaussianBlur(np.log(i[..., 1] + 20.0), (0, 0), 2), -1) for i in (scene.image, rendered)
    )
    for item in range(1, len(scene.labels) + 1):
        assert np.corrcoef(before[scene.owner == item], after[scene.owner == item])[0, 1] > 0.7


@pytest.mark.parametrize("k", range(4))
def test_the_photometric_renderer_changes_the_look_and_not_the_labels(generator, k):
    plain, rendered = generator.plain(k), generator[k]
    assert (plain.boxes == rendered.boxes).all()
    assert np.abs(plain.image.astype(int) - rendered.image).mean() > 3
    assert_labels_stay_true(plain, rendered.image)


@pytest.mark.parametrize("seed", range(3))
def test_no_cyclegan_weights_can_repaint_a_scene(generator, tmp_path, seed):
    torch.manual_seed(seed)
    save_file({key: 0.3 * torch.randn_like(value) for key, value in Generator().state_dict().items()}, tmp_path / "g")
    scene = generator.plain(seed)
    rendered = CycleGanRenderer(tmp_path / "g").translate(scene.image).astype(float)
    # Each pixel is its own former self, within the bounds on light, tint and haze.
    assert (rendered <= scene.image * np.exp(0.75) + 21).all()
    assert (rendered >= scene.image * np.exp(-0.75) - 21).all()


def test_render_learns_the_real_light_and_keeps_the_labels(shop, cutouts, tmp_path):
    from mmdet_aco.synthesis.scenes import Scene

    options = ["--backgrounds", shop / "backgrounds", "--renderers", "plain", "--count", 12, "--size", 256]
    assert cli("synthesize", cutouts, *options, "--out", tmp_path / "a") == 0
    assert (
        cli(
            "render",
            tmp_path / "a/scenes.json",
            "--unlabelled",
            shop / "unlabelled",
            "--iters",
            120,
            "--out",
            tmp_path / "b",
        )
        == 0
    )
    plain, rendered = (read_coco(tmp_path / name / "scenes.json") for name in "ab")
    assert (plain.boxes.xyxy == rendered.boxes.xyxy).all()
    before, after, real = (
        read_photo(plain.path(0)),
        read_photo(rendered.path(0)),
        read_photo(shop / "unlabelled/0001.jpg"),
    )
    gaps = [np.abs(np.median(image, (0, 1)) - np.median(real, (0, 1))).sum() for image in (before, after)]
    assert gaps[1] < 0.9 * gaps[0]
    owner = sum(item * masks.decode(plain.masks[row]) for item, row in enumerate(plain.rows[0], 1))
    assert_labels_stay_true(Scene(before, owner, None, plain.rows[0], None, ""), after)
