"""Matching on made-up features: each product is a direction, and each item is that with noise."""

import numpy as np
import pytest

from mmdet_aco.structures import Detections
from mmdet_aco.till.sales.basket_match import MISNAMED, UNSEEN, UNSOLD, match_basket
from mmdet_aco.till.sales.log_match import match_log

PRODUCTS = 12
CLUTTER = PRODUCTS


def in_a_row(scores):
    boxes = np.array([[0.1 * place, 0, 0.1 * place + 0.08, 0.1] for place in range(len(scores))]).reshape(-1, 4)
    return Detections.of(boxes, np.array(scores, float), np.zeros(len(scores), int), None)


def shop(seed, products=PRODUCTS):
    rng = np.random.default_rng(seed)
    return [rng.integers(products, size=rng.integers(1, 6)).tolist() for _ in range(100)]


def counts_of(baskets):
    return np.array([np.bincount(basket, minlength=PRODUCTS + 1)[:PRODUCTS] for basket in baskets])


def matched(photos, counts):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(PRODUCTS + 1, 64))[np.concatenate(photos).astype(int)]
    features += 0.6 * rng.normal(size=features.shape)
    found = [in_a_row([0.8] * len(photo)) for photo in photos]
    return match_log(found, features, counts, np.zeros((len(features), PRODUCTS)), np.zeros(PRODUCTS, bool))


@pytest.mark.parametrize("seed", range(3))
def test_names_come_from_sales_alone_and_clutter_gets_none(seed):
    photos = [[*basket, *[CLUTTER] * (index % 3 == 0)] for index, basket in enumerate(shop(seed))]
    match, truth = matched(photos, counts_of(photos)), np.concatenate(photos)
    assert (match.column("labels") == np.where(truth == CLUTTER, -1, truth)).all()
    assert (match.column("spurious") == (truth == CLUTTER)).all()
    assert not any(basket.fault for basket in match.baskets) and not match.unseen and not match.inseparable


@pytest.mark.parametrize("seed", range(3))
def test_wrong_sales_are_found_and_confirm_no_wrong_name(seed):
    photos = shop(seed)
    counts = counts_of(photos)
    counts[0, photos[0][0]] += 1
    counts[1, photos[1][0]] -= 1
    counts[2, photos[2][0]] -= 1
    counts[2, counts_of(photos)[2].argmin()] += 1
    match = matched(photos, counts)
    assert [basket.fault for basket in match.baskets] == [UNSEEN, UNSOLD, MISNAMED, *[""] * 97]
    taught = match.column("confirmed") | match.column("deduced")
    assert (match.column("labels") == np.concatenate(photos))[taught].all()


def test_a_bag_that_no_photo_shows_is_passed_over():
    photos = shop(0, PRODUCTS - 1)
    counts = counts_of(photos)
    counts[::3, -1] = 1
    match = matched(photos, counts)
    assert match.unseen == [PRODUCTS - 1] and not any(basket.fault for basket in match.baskets)


@pytest.mark.parametrize("slip", [None, (0, 0), (1, 1)])
def test_products_that_only_sell_together_are_reported_despite_a_missed_or_a_stray_scan(slip):
    photos = [[*basket, *[10, 11] * (index % 5 == 0)] for index, basket in enumerate(shop(0, 10))]
    counts = counts_of(photos)
    if slip:
        counts[slip[0], 11] = slip[1]
    assert matched(photos, counts).inseparable == [[10, 11]]


@pytest.mark.parametrize(
    ("scores", "claims", "sold", "labels", "deduced", "fault"),
    [
        ([0.9, 0.35], [[0.9, 0], [0, 0.8]], [1, 1], [0, 1], [], ""),
        ([0.9, 0.35], [[0.9, 0], [0, 0.1]], [1, 1], [0, 1], [], ""),
        ([0.9, 0.35], [[0.9, 0], [0, 0]], [1, 1], [0, -1], [], UNSEEN),
        ([0.9, 0.9], [[0.9, 0], [0, 0]], [1, 1], [0, 1], [1], ""),
        ([0.9, 0.9, 0.8], [[0.9, 0], [0, 0], [0, 0]], [1, 1], [0, 1, -1], [], ""),
        ([], np.zeros((0, 2)), [1, 0], [], [], UNSEEN),
    ],
)
def test_one_basket(scores, claims, sold, labels, deduced, fault):
    match = match_basket(in_a_row(scores), np.array(claims), np.array(sold))
    assert (match.labels.tolist(), np.flatnonzero(match.deduced).tolist(), match.fault) == (labels, deduced, fault)


def test_a_second_scan_is_not_matched_to_a_weak_box_on_the_same_item():
    found = Detections.of(np.array([[0.0, 0, 9, 9], [0, 0, 9, 5]]), np.array([0.9, 0.4]), np.zeros(2, int), None)
    assert match_basket(found, np.full((2, 1), 0.9), np.array([2])).fault == UNSEEN
