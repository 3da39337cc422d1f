import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmdet_aco.synthesis.toy_shop import ToyShop
from mmdet_aco.till.counter import (
    CounterModel,
    footprints,
    layout_match,
    layout_of,
    light_of,
    novelty,
    regions_of,
    relit,
    solid,
)

TOY = ToyShop(0)
ITEMS = TOY.basket(3)
PHOTO, BOXES = TOY.photo(ITEMS), np.array([item.box for item in ITEMS])
USUAL = CounterModel(*[None] * 4, light=light_of(PHOTO, BOXES), light_spread=np.full(5, 0.01))


@given(st.integers(0, 10), st.integers(0, 10), st.integers(3, 9), st.integers(3, 9))
def test_a_footprint_is_the_root_of_the_area_whatever_the_box(left, top, width, height):
    cells = np.zeros((20, 20), np.float32)
    cells[top : top + height, left : left + width] = 1
    tight = 8.0 * np.array([[left, top, left + width, top + height]])
    for box in (tight, tight + np.array([-9, -9, 9, 9])):
        assert np.exp(footprints(cells, box, (160, 160))) == pytest.approx(np.sqrt(width * height) / 20, rel=0.02)


def test_neighbours_share_the_area_between_them():
    cells = np.zeros((10, 20), np.float32)
    cells[2:8, 4:16] = 1
    boxes = 8.0 * np.array([[4, 2, 10, 8], [10, 2, 16, 8]])
    assert np.exp(footprints(cells, boxes, (160, 80))) == pytest.approx([6 / 20] * 2, rel=0.02)
    assert footprints(cells, boxes[:0], (160, 80)).shape == (0,)


def test_a_novel_thing_gets_a_box_and_a_speck_does_not():
    patches = np.zeros((10, 10, 3), np.float32)
    patches[4:6, 2:5] = patches[8, 8] = 0, 3, 4
    scores = novelty(patches, np.zeros((1, 3), np.float32), np.ones((10, 10), bool))
    assert scores.max() == pytest.approx(5)
    assert regions_of(scores > 1, (80, 80)).tolist() == [[8, 24, 48, 56]]


@pytest.mark.parametrize(("gain", "haze"), [((0.7, 0.9, 1.1), 0), ((1.2, 1, 0.8), 0), (0.6, 0), (0.6, 90)])
def test_one_of_the_guesses_undoes_a_change_of_light(gain, haze):
    changed = (PHOTO * np.array(gain) + haze).clip(0, 255).astype(np.uint8)
    errors = [abs(guess.astype(float) - PHOTO).mean() for guess in relit(changed, BOXES, USUAL, 3, 0.06)]
    assert min(errors) < 3


def test_usual_light_is_left_alone():
    assert relit(PHOTO, BOXES, USUAL, 3, 0.06) == []


def test_the_layout_survives_a_change_of_light_and_not_of_view():
    usual = layout_of(TOY.counter, BOXES[:0])
    assert layout_match(layout_of(PHOTO // 2, BOXES), usual) > 0.6
    assert layout_match(layout_of(np.roll(PHOTO, 40, (0, 1)), BOXES + 40), usual) < 0.4


@pytest.mark.parametrize(
    ("cells", "kept"),
    [(np.s_[2, 2], 0), (np.s_[2, 1:3], 0), (np.s_[1:3, 3:], 1), (np.s_[4, 1:4], 0.8), (np.s_[:3, 0], 0.8)],
)
def test_a_speck_is_dropped_and_a_thin_thing_is_kept_even_at_the_edge(cells, kept):
    scores = np.zeros((5, 5))
    scores[cells] = 1
    assert solid(scores) == pytest.approx(kept * scores)
