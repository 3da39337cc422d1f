import numpy as np
import pytest

from mmdet_aco.inference.detector import Detector
from mmdet_aco.inference.fusion import demoted, fused
from mmdet_aco.io.model_folder import ModelCard
from mmdet_aco.structures import Detections


def found(boxes, scores):
    return Detections.of(np.array(boxes, float).reshape(-1, 4), np.array(scores), np.zeros(len(scores), int), None)


@pytest.mark.parametrize("count", [0, 400])
def test_the_work_is_bounded_for_a_model_that_sees_nothing_or_specks_at_any_scale(count):
    pixels = []

    def network(images):
        pixels.append(images[0].size / 3)
        corners = np.random.default_rng(0).random((count, 2)) * images[0].shape[1::-1]
        return [found(np.c_[corners, corners + 6], [0.9] * count)]

    card = ModelCard("shelves", [], 1000, 0.5, {}, item_range=[36, 54])
    Detector(network, card)(np.zeros((3000, 4000, 3), np.uint8))
    assert 1e6 < sum(pixels) < 1e7


def test_views_are_averaged_and_one_that_misses_an_item_counts_against_it():
    both = fused([found([[0, 0, 10, 10], [50, 0, 60, 10]], [0.8, 0.9]), found([[2, 0, 12, 10]], [0.8])])
    assert both.boxes == pytest.approx(np.array([[1, 0, 11, 10], [50, 0, 60, 10]]))
    assert both.scores == pytest.approx([0.8, 0.45])


def test_a_nested_box_is_no_item():
    assert demoted(found([[0, 0, 10, 10], [2, 2, 5, 5]], [1, 0.99]), 0.85).sure.boxes.tolist() == [[0, 0, 10, 10]]
