"""The rules of review, by table and with no model."""

from dataclasses import replace

import numpy as np
import pytest
from evidence import matches_of

from mmdet_aco.gallery.matches import MatchPolicy
from mmdet_aco.structures import Detections
from mmdet_aco.till.policy import ReviewPolicy
from mmdet_aco.till.review import Evidence, PhotoEvidence, review

POLICY = ReviewPolicy(sharpness=1, brightness=150, contrast=20, min_layout_match=0.6)
MATCHING = MatchPolicy(max_size_gap=0.2, max_usual_gap=0.1, max_excess=0.06)
COLA, TEA, VAGUE, JUNK = [0.8, 0.1, 0], [0.1, 0.7, 0], [0.25, 0.1, 0], [0.05, 0, 0]
STRAY = np.array([[50.0, 50, 60, 60]])


def reviewed(
    rows=(COLA, TEA), scores=None, count=None, policy=POLICY, photo=None, matched=None, recounted=False, **boxes
):
    scores = np.array(scores or [0.9] * len(rows))
    corners = np.array([[20.0 * row, 0, 20 * row + 10, 10] for row in range(len(rows))]).reshape(-1, 4)
    detections = Detections.of(corners, scores, np.zeros(len(rows), int), len(rows) if count is None else count)
    columns = {"visible": np.ones(len(rows)), "split": np.zeros(len(rows), bool), "itemness": np.ones(len(rows))}
    evidence = Evidence(
        detections,
        matches_of(*rows, **matched or {}) if rows else None,
        **columns | {name: np.array(value) for name, value in boxes.items()},
        photo=replace(PhotoEvidence(150, 1, 40, layout_match=0.9), **photo or {}),
        recounted=recounted,
    )
    return review(evidence, policy, MATCHING, ["Cola", "Tea", "Gum"])


@pytest.mark.parametrize(
    ("given", "billed", "codes"),
    [
        ({}, [0, 1], []),
        ({"rows": []}, [], []),
        ({"count": 2.3}, [0, 1], []),
        ({"count": 2.6}, [0, 1], ["count"]),
        ({"rows": [], "count": 1}, [], ["count"]),
        # A weak box matters if it looks like a product.
        ({"scores": [0.9, 0.4], "count": 1}, [0], ["count"]),
        ({"rows": [COLA, JUNK], "scores": [0.9, 0.4], "count": 1}, [0], []),
        # A confident box is never dropped in silence, whatever the density map says.
        ({"rows": [COLA, JUNK], "count": 1}, [0], ["unexplained"]),
        ({"rows": [COLA, JUNK]}, [0], ["count", "unexplained"]),
        ({"rows": [COLA, VAGUE]}, [0, 0], ["unknown"]),
        ({"rows": [COLA, VAGUE], "itemness": [1, 0.1], "count": 1}, [0], ["unexplained"]),
        ({"rows": [COLA, VAGUE], "visible": [1, 0], "count": 1}, [0], ["unexplained"]),
        ({"photo": {"novel": STRAY}}, [0, 1], ["unexplained"]),
        ({"rows": [], "photo": {"novel": STRAY}}, [], ["unexplained"]),
        ({"rows": [[0.1, 0.6, 0.58]]}, [1], ["ambiguous"]),
        (
            {"matched": {"twins": [[False, True, False], [False] * 3], "likeness": [[0.8, 0.7, 0], [0.7, 0.1, 0]]}},
            [0, 1],
            ["ambiguous"],
        ),
        ({"matched": {"usual_gap": [0.2, 0]}}, [0, 1], ["size"]),
        ({"matched": {"size_gaps": [[0.4, 0, 0], [0, 0, 0]]}}, [0, 1], ["size"]),
        ({"visible": [0.9, 1]}, [0, 1], []),
        ({"visible": [0.5, 1]}, [0, 1], ["cut"]),
        ({"visible": [1.4, 1]}, [0, 1], ["size"]),
        ({"split": [True, True]}, [0, 1], ["duplicate"]),
        ({"photo": {"brightness": 40}}, [0, 1], ["dark"]),
        ({"photo": {"sharpness": 0.5}}, [0, 1], ["blurred"]),
        ({"rows": [], "photo": {"sharpness": 0.5}}, [], []),
        ({"rows": [], "photo": {"contrast": 2}}, [], ["washed_out"]),
        ({"rows": [], "photo": {"clipped": 0.9}}, [], ["washed_out"]),
        # A moved camera is named as the cause of trouble, and is no trouble by itself.
        ({"photo": {"layout_match": 0.1}}, [0, 1], []),
        ({"photo": {"layout_match": 0.1}, "count": 3}, [0, 1], ["view_changed", "count"]),
        ({"rows": [], "photo": {"layout_match": 0.1}}, [], ["view_changed"]),
        ({"matched": {"usual_gap": [0.3, 0.25]}}, [0, 1], ["view_changed", "size"]),
        ({"policy": replace(POLICY, failure="it failed")}, [0, 1], ["unfit"]),
        ({"policy": replace(POLICY, failure="it failed"), "rows": []}, [], ["unfit"]),
        # Format 1 bills a stranger that the density map counts.
        ({"policy": replace(POLICY, strangers_need_count=True), "rows": [COLA, JUNK]}, [0, 0], ["unknown"]),
        (
            {"policy": replace(POLICY, strangers_need_count=True), "rows": [COLA, JUNK], "count": 1},
            [0],
            ["unexplained"],
        ),
    ],
)
def test_bills_and_reasons(given, billed, codes):
    result = reviewed(**given)
    assert result.labels[result.billed, 0].tolist() == billed
    assert list(dict.fromkeys(reason.code for reason in result.reasons)) == codes


def test_doubts_belong_to_their_item_and_unexplained_things_have_boxes():
    result = reviewed([COLA, TEA, JUNK], count=2, visible=[1, 0.5, 1], photo={"novel": STRAY})
    assert [[doubt.code for doubt in doubts] for doubts in result.doubts[:2]] == [[], ["cut"]]
    assert result.unexplained.tolist() == [[40, 0, 50, 10], [50, 50, 60, 60]]


def test_a_basket_whose_boxes_a_wider_look_changed_never_passes():
    assert [reason.code for reason in reviewed(recounted=True).reasons] == ["count"]


@pytest.mark.parametrize(("count", "codes"), [(2.0, []), (2.2, ["size"])])
def test_an_item_a_little_too_large_is_excused_only_if_the_density_map_counts_no_more(count, codes):
    assert [reason.code for reason in reviewed(count=count, matched={"usual_gap": [0.08, 0]}).reasons] == codes
