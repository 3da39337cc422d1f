from collections import Counter

import numpy as np

from mmdet_aco.till.sales.choice import most_teaching, split_in_time


def baskets(count, seed=0, products=20):
    rng = np.random.default_rng(seed)
    return [dict(Counter(f"p{label}" for label in rng.integers(products, size=3))) for _ in range(count)]


def test_frames_of_one_basket_are_never_on_both_sides_and_count_once():
    distinct = baskets(60, products=12)
    learnt, held_out = split_in_time([basket for basket in distinct for _ in range(7)], 1000)
    assert len(held_out) == len({frame // 7 for frame in held_out}) > 5
    assert not {frame // 7 for frame in held_out} & {frame // 7 for frame in learnt}


def test_a_product_that_only_the_last_sales_have_is_still_learnt():
    log = baskets(90) + [basket | {"new": 1} for basket in baskets(10, 1)]
    learnt, held_out = split_in_time(log, 1000)
    assert held_out and sum("new" in log[index] for index in learnt) >= 5


def test_nothing_is_held_out_where_each_basket_is_mostly_the_last():
    log = [{f"p{start + step}": 1 for step in range(30)} for start in range(50)]
    assert split_in_time(log, 1000) == (list(range(50)), [])


def test_rare_products_are_chosen_before_repeats_of_common_ones():
    log = [{"milk": 1}] * 5000 + baskets(300) + [{"saffron": 1}]
    shown = Counter(name for index in most_teaching(log, 40) for name in log[index])
    assert len(shown) == 22 and shown["milk"] <= 2
