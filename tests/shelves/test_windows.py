import numpy as np
import pytest

from mmdet_aco.shelves.pseudo_labelling import upper_class_from
from mmdet_aco.shelves.windows import ShelfWindow


@pytest.mark.parametrize("seed", range(8))
def test_a_window_s_boxes_stay_on_their_products_where_the_photo_repeats(seed):
    np.random.seed(seed)
    photo, box = np.zeros((90, 120, 3), np.uint8), np.array([[30.0, 20, 70, 70]])
    photo[20:70, 30:70] = 255
    sample = {"img": photo, "gt_bboxes": box, "gt_ignore_flags": np.zeros(1, bool)}
    window = ShelfWindow(224, (20, 70), stretch=0.6, slope=0, min_visible=0.01).transform(sample)
    boxed = np.zeros((224, 224), bool)
    for left, top, right, bottom in window["gt_bboxes"].numpy().round().astype(int):
        boxed[top:bottom, left:right] = True
    white = window["img"][..., 0] > 127
    assert (boxed & white).sum() > 0.9 * (boxed | white).sum()


def test_the_threshold_parts_two_groups_of_scores():
    assert 0.49 < upper_class_from(np.r_[np.linspace(0, 0.5, 90), np.linspace(0.8, 0.9, 30)]) < 0.8
    assert upper_class_from(np.zeros(0)) > 0
