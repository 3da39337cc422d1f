import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmdet_aco.shelves.layout import facings, row_gaps, shelf_rows


def grid(missing=(), slope=0.0):
    cells = [(row, column) for row in range(3) for column in range(12) if (row, column) not in missing]
    corners = np.array([(32 * column, 80 * row + slope * 32 * column) for row, column in cells])
    return np.c_[corners, corners + np.array([30, 60])], cells


@given(st.floats(-0.2, 0.2), st.integers(0, 99))
def test_rows_are_followed_on_a_slope_in_any_order(slope, seed):
    boxes, cells = grid(slope=slope)
    order = np.random.default_rng(seed).permutation(len(boxes))
    assert [cells[order[index]] for row in shelf_rows(boxes[order]) for index in row] == cells


@pytest.mark.parametrize(
    ("missing", "expected"),
    [([], []), ([(1, 4), (1, 5)], [(1, [126, 80, 192, 140])]), ([(2, 11)], [(2, [350, 160, 382, 220])])],
)
def test_gaps(missing, expected):
    boxes, _ = grid(missing)
    assert [(row, box.tolist()) for row, box in row_gaps(boxes, shelf_rows(boxes))] == expected


def test_a_weak_box_is_no_facing_if_it_is_blank_or_straddles_two():
    photo = np.random.default_rng(0).integers(256, size=(220, 400, 3), dtype=np.uint8)
    photo[:60, :62] = 20
    strong, _ = grid(missing=[(0, 1), (0, 2)])
    blank, straddling, printed = [32, 0, 62, 60], [112, 0, 142, 60], [64, 0, 94, 60]
    boxes, scores = np.r_[strong, [blank, straddling, printed]], np.r_[[0.9] * len(strong), [0.6] * 3]
    assert facings(photo, boxes, scores).tolist() == [*strong.tolist(), printed]


def test_an_empty_shelf():
    assert shelf_rows(np.zeros((0, 4))) == row_gaps(np.zeros((0, 4)), []) == []
