import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_shelves import shelf

from mmdet_aco.shelves.layout import shelf_layout
from mmdet_aco.shelves.rows import across_bays, shelf_rows
from mmdet_aco.shelves.slope import Slope
from mmdet_aco.structures import Detections


def grid(missing=(), rows=3, columns=12):
    cells = [(row, column) for row in range(rows) for column in range(columns) if (row, column) not in missing]
    corners = np.array([(32.0 * column, 80 * row) for row, column in cells])
    return np.c_[corners, corners + np.array([30, 60])], cells


def layout(photo, boxes, scores=0.9, recognised=None):
    scores = np.broadcast_to(scores, len(boxes))
    return shelf_layout(
        photo, Detections.of(np.asarray(boxes, float), scores, np.zeros(len(boxes), int), None), recognised
    )


def toy(missing=()):
    return shelf(np.random.default_rng(0), columns=8, missing=missing)[:2]


@settings(max_examples=25)
@given(st.floats(-0.3, 0.3), st.floats(-0.0012, 0.0012), st.integers(0, 99))
def test_rows_that_slope_and_converge_are_followed_across_a_wide_gap_in_any_order(tilt, spread, seed):
    boxes, cells = grid(missing=[(1, column) for column in range(3, 9)], rows=5)
    x = boxes[:, :1] - 180
    boxes[:, 1::2] += (tilt + spread * (boxes[:, 1::2] - 200)) * x
    boxes = boxes[order := np.random.default_rng(seed).permutation(len(boxes))]
    rows = shelf_rows(Slope.of(boxes).levelled(boxes))
    assert [[cells[order[index]] for index in row] for row in rows] == [
        [cell for cell in cells if cell[0] == row] for row in range(5)
    ]


def test_a_row_ends_with_its_bay_and_does_not_leap_the_next():
    boxes, _ = grid(rows=1)
    boxes[4:8, 1::2] += 25
    rows = shelf_rows(boxes)
    assert sorted(rows) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]
    assert across_bays(boxes, rows) == [list(range(12))]


def test_a_stack_is_on_one_shelf():
    boxes, _ = grid(rows=1, columns=4)
    assert list(map(len, shelf_rows(np.r_[boxes, boxes[1:] - (0, 60, 0, 60)]))) == [7]


@pytest.mark.parametrize(
    ("missing", "row", "ends"), [([(1, 4), (1, 5)], 1, [164, 248]), ([(2, 7)], 2, [284, 324]), ([(0, 0)], 0, [8, 48])]
)
def test_an_empty_place_is_a_gap(missing, row, ends):
    ((number, gap),) = layout(*toy(missing)).gaps
    assert (number, gap.box[::2].tolist()) == (row, pytest.approx(ends, abs=3))
    assert gap.confidence > 0.7


def test_a_missed_product_is_no_gap_and_many_say_that_the_model_does_not_suit():
    photo, boxes = toy()
    one_missed, most_missed = layout(photo, np.delete(boxes, 10, 0)), layout(photo, boxes[::3])
    assert (one_missed.gaps, one_missed.suited, most_missed.gaps, most_missed.suited) == ([], True, [], False)


def test_a_door_frame_is_no_gap_and_parts_the_rows():
    photo, boxes = toy([(row, 3) for row in range(3)])
    assert len(layout(photo, boxes).gaps) == 3
    photo[:, 126:166] = 60
    found = layout(photo, boxes)
    assert (found.gaps, list(map(len, found.rows)), list(map(len, found.levels))) == ([], [3, 4] * 3, [7] * 3)


def test_a_weak_box_is_no_facing_if_it_is_on_a_wire_back_or_straddles_two():
    photo, boxes = toy([(0, 1), (0, 2)])
    photo[12:66:12, 46:126] = photo[12:66, 46:126:12] = 140
    wires, straddling = [60, 12, 96, 66], [148, 86, 184, 140]
    found = layout(photo, [*boxes, wires, straddling], [0.9] * (len(boxes) - 1) + [0.6] * 3)
    assert (found.boxes.tolist(), len(found.gaps)) == (boxes.tolist(), 1)


def test_a_box_below_the_threshold_is_a_facing_if_the_catalogue_knows_it():
    photo, boxes = toy()
    found = layout(photo, boxes, [0.9] * 22 + [0.3] * 2, lambda weak: weak[:, 0] == boxes[22, 0])
    assert found.boxes.tolist() == boxes[:23].tolist()


def test_an_empty_shelf():
    found = layout(np.zeros((50, 50, 3), np.uint8), np.zeros((0, 4)))
    assert (found.rows, found.gaps, found.suited) == ([], [], False)
