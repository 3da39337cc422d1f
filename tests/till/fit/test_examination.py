from dataclasses import replace

import numpy as np
import pytest

from mmdet_aco.till.fit.examination import Examination, found_items

GOOD = Examination(
    sure=30, found=29, items=250, recognised=200, photos=70, agreed=62, passed=56, commonest_reason="cut"
)


@pytest.mark.parametrize(
    ("changes", "cause", "opening"),
    [
        ({}, "", "READY: 56 of 70"),
        ({"passed": 20}, "", "NEEDS A CASHIER: 20 of 70"),
        ({"found": 20}, "missed", "NOT READY: it misses"),
        ({"items": 9, "recognised": 9}, "empty", "NOT READY"),
        ({"sure": 3, "found": 3, "recognised": 20}, "catalogue", "NOT READY"),
        ({"recognised": 20}, "missed", "NOT READY"),
        ({"agreed": 10, "passed": 8}, "count", "NOT READY"),
    ],
)
def test_verdicts(changes, cause, opening):
    examination = replace(GOOD, **changes)
    assert (examination.cause, bool(examination.failure)) == (cause, bool(cause))
    assert examination.verdict().startswith(opening)


@pytest.mark.parametrize(
    ("billed", "found"),
    [
        ([[0, 0, 10, 10], [12, 0, 22, 10]], [True, True]),
        ([[0, 0, 10, 25]], [True, False]),  # The mask was only the label of a bottle.
        ([[0, 0, 22, 10]], [False, False]),  # One box around both.
        ([[0, 0, 10, 4], [0, 5, 10, 10]], [False, False]),  # Two boxes on one.
        ([], [False, False]),
    ],
)
def test_each_sure_item_needs_a_box_of_its_own(billed, found):
    sure = np.array([[0.0, 0, 10, 10], [12, 0, 22, 10]])
    assert found_items(sure, np.array(billed, float).reshape(-1, 4)).tolist() == found
