"""Two looks at one photo, by table. Each box has a width of 10, and is given by its top and bottom."""

from dataclasses import replace

import numpy as np
import pytest
from evidence import matches_of

from mmdet_aco.gallery.matches import MatchPolicy
from mmdet_aco.structures import Detections
from mmdet_aco.till.wider_look import reconciled, with_counted

COLA, HALF_A_COLA, TEA, VAGUE = [0.8, 0.1, 0], [0.5, 0.1, 0], [0.1, 0.7, 0], [0.2, 0.15, 0]
EDGE = 100


def look(spans):
    boxes = np.array([[0.0, top, 10, bottom] for top, bottom in spans]).reshape(-1, 4)
    return Detections.of(boxes, np.full(len(boxes), 0.8), np.zeros(len(boxes), int), 1.0)


@pytest.mark.parametrize(
    ("near", "far", "spans"),
    [
        ({}, {(0, 20): COLA}, None),
        ({(0, 20): COLA}, {}, None),
        ({(0, 20): COLA}, {(0, 21): COLA}, None),
        # A pack that was split, and a cap that was taken for an item.
        ({(0, 10): HALF_A_COLA, (10, 20): HALF_A_COLA}, {(0, 20): COLA}, [(0, 20)]),
        ({(0, 20): COLA, (0, 4): VAGUE}, {(0, 21): COLA}, [(0, 20)]),
        # Two packs that merge from afar, and another product that lies on one.
        ({(0, 10): COLA, (10, 20): COLA}, {(0, 20): HALF_A_COLA}, None),
        ({(0, 20): COLA, (0, 6): TEA}, {(0, 20): COLA}, None),
        ({(0, 20): COLA, (0, 6): VAGUE}, {(0, 20): COLA, (0, 7): VAGUE}, None),
        # What was missed is added only if it is recognised.
        ({(0, 20): COLA}, {(30, 70): TEA}, [(0, 20), (30, 70)]),
        ({(0, 20): COLA}, {(30, 70): VAGUE}, None),
        # What runs off the frame must be seen by both.
        ({(0, 20): COLA, (80, EDGE): TEA}, {(0, 20): COLA}, [(0, 20)]),
        ({(0, 20): COLA, (80, EDGE): TEA}, {(80, EDGE): TEA}, None),
    ],
)
def test_the_gallery_settles_where_two_looks_differ(near, far, spans):
    def name(boxes):
        return matches_of(*((near | far)[top, bottom] for _, top, _, bottom in boxes))

    cut = np.array([bottom == EDGE for _, bottom in near], bool)
    found = reconciled(look(near), look(far), cut, name, MatchPolicy())
    assert (found and sorted(map(tuple, found.boxes[:, 1::2]))) == spans


@pytest.mark.parametrize(
    ("span", "row", "count", "items"),
    [((15, 35), TEA, 1.8, 2), ((15, 35), TEA, 1.2, None), ((15, 35), VAGUE, 1.8, None), ((5, 12), COLA, 1.8, None)],
)
def test_a_weak_box_is_billed_if_it_is_counted_named_and_no_part_of_another(span, row, count, items):
    near = replace(look([(0, 20), span]), scores=np.array([0.8, 0.4]), count=count)
    found = with_counted(near, matches_of(COLA, row), MatchPolicy(), 0.4)
    assert (found and len(found.sure.boxes)) == items
