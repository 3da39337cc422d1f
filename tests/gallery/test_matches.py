import numpy as np
import pytest
from evidence import matches_of

from mmdet_aco.gallery.matches import MatchPolicy

POLICY = MatchPolicy(
    min_product_score=0.1, min_known_score=0.4, min_margin=0.05, max_size_gap=0.2, max_usual_gap=0.1, max_excess=0.06
)


def test_another_flavour_is_unknown_although_it_beats_the_general_limit():
    matches = matches_of([0.7, 0.3, 0], [0.55, 0.3, 0], [0.55, 0.1, 0], [0.3, 0.55, 0])
    assert matches.known(POLICY).tolist() == [True, False, True, True]


def test_sure_real_crops_vouch_for_one_that_they_resemble_but_not_below_the_general_limit():
    matches = matches_of([0.55, 0.3, 0], [0.55, 0.3, 0], [0.39, 0.3, 0], support=[0.7, 0.45, 1])
    assert matches.known(POLICY).tolist() == [True, False, False]


def test_the_wrong_size_is_no_reason_to_call_an_item_unknown_except_in_format_1():
    matches = matches_of([0.5, 0.3, 0], likeness=[[0.7, 0.3, 0]])
    assert [matches.known(MatchPolicy(size_makes_unknown=old))[0] for old in (False, True)] == [True, False]


def test_only_a_doubtful_item_leans_to_a_product_in_its_basket():
    def names(*rows, **more):
        return matches_of(*rows, **more).labels_in_basket(POLICY)[:, 0].tolist()

    assert names([0.8, 0.1, 0], [0.3, 0.35, 0], [0.5, 0.58, 0], [0.1, 0, 0.35]) == [0, 1, 1, 2]
    assert names([0.8, 0.1, 0], [0.3, 0.35, 0]) == [0, 0]
    assert names([0.8, 0.1, 0], [0.3, 0.35, 0], products=3) == [0, 1]


def test_only_items_near_a_decision_are_borderline():
    # The second has a margin at the limit of 0.05, and the third a score at the limit of 0.4.
    assert matches_of([0.8, 0.1, 0], [0.1, 0.6, 0.55], [0, 0.4, 0.1]).borderline(POLICY).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("likeness", "gaps", "unsettled"),
    [
        ([0.8, 0.7], [0.02, -0.4], False),  # Its size says which.
        ([0.8, 0.4], [np.nan, np.nan], False),  # Its print does.
        ([0.8, 0.7], [np.nan, np.nan], True),  # It lies at the frame's edge.
        ([0.8, 0.7], [0.2, -0.2], True),  # It is between the two.
    ],
)
def test_twins_need_their_print_or_their_size_to_part_them(likeness, gaps, unsettled):
    matches = matches_of(likeness, twins=[[False, True]], size_gaps=[gaps])
    assert matches.unsettled_twins(POLICY).any() == unsettled


@pytest.mark.parametrize(("likeness", "gap", "wrong"), [(0.6, 0.08, True), (0.6, -0.08, False), (0.8, 0.08, False)])
def test_a_slightly_large_item_is_doubted_unless_it_shows_nothing_but_its_product(likeness, gap, wrong):
    assert matches_of([likeness, 0.1], usual_gap=[gap]).wrong_size(POLICY, np.ones(1, bool)).tolist() == [wrong]


@pytest.mark.parametrize(
    ("gaps", "wrong"),
    [
        ([0.02, -0.03, 0.2], [False, False, True]),
        ([0.13, 0.12, 0.14], [False, False, False]),  # The camera was nudged.
        ([-0.03, 0.04, 0.12], [False, False, True]),
        ([0.3, 0.3, 0.3], [True, True, True]),
        ([0.04, -0.07, -0.08], [False, False, False]),  # The others lie on one another.
        ([0.13, np.nan], [True, False]),
    ],
)
def test_an_items_size_is_judged_beside_the_rest_of_its_basket(gaps, wrong):
    matches = matches_of(*[[0.8, 0.1]] * len(gaps), usual_gap=gaps)
    assert matches.wrong_size(POLICY, np.ones(len(gaps), bool)).tolist() == wrong


def test_a_score_just_over_the_general_limit_needs_support():
    matches = matches_of(*[[0.45, 0.1, 0]] * 2, [0.5, 0.1, 0], support=[0.3, 0.6, 0])
    assert matches.known(MatchPolicy(min_known_score=0.4, min_supported_score=0.48)).tolist() == [False, True, True]


def test_an_item_is_plain_only_with_no_lookalike_and_no_excess_of_size():
    clear, lookalike = [0.8, 0.2, 0], [0.8, 0.6, 0]
    matches = matches_of(clear, lookalike, clear, clear, usual_gap=[0.02, 0, 0.08, np.nan])
    assert matches.plain(POLICY).tolist() == [True, False, False, True]
