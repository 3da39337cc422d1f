import numpy as np
import pytest

from mmdet_aco.till.sales.promise import CAUTIONS, set_limits


def held_out(rng, count, risk):
    """Each basket passes up to some caution, and is likelier to be wrong the lower that is."""
    clearness = rng.uniform(0.5, 3, count)
    chance = np.minimum(1, risk / clearness**3)
    return rng.random(count) > chance, {caution: clearness > caution for caution in CAUTIONS}, chance


@pytest.mark.parametrize("risk", [0.003, 0.03, 0.06, 0.15])
@pytest.mark.parametrize("count", [300, 3000])
def test_the_bound_holds_for_the_limits_that_were_chosen(count, risk):
    rng = np.random.default_rng(0)
    _, passes, chance = held_out(rng, 200_000, risk)
    true_error = {caution: chance[passed].mean() for caution, passed in passes.items()}
    promises = [set_limits(*held_out(rng, count, risk)[:2], 0.01) for _ in range(400)]
    assert np.mean([true_error[one.caution] <= one.error_bound for one in promises]) >= 0.95


def test_review_is_loosened_only_on_proof():
    few, many = (set_limits(*held_out(np.random.default_rng(0), count, 0)[:2], 0.01) for count in (200, 2000))
    assert (few.caution, few.proven) == (1, False) and "takes 299" in few.lines()[1]
    assert (many.caution, many.proven) == (CAUTIONS[0], True)


@pytest.mark.parametrize(("its_clearness", "caution", "wrong"), [(1.1, 1.2, 0), (1.7, 1, 1)])
def test_review_is_tightened_for_a_wrong_basket_that_was_nearly_flagged(its_clearness, caution, wrong):
    clearness = np.r_[its_clearness, np.linspace(1, 3, 40)]
    promise = set_limits(np.arange(41) > 0, {caution: clearness > caution for caution in CAUTIONS}, 0.01)
    assert (promise.caution, promise.passed_wrong, promise.broken) == (caution, wrong, bool(wrong))


@pytest.mark.parametrize(("wrong", "hopeless"), [(5, False), (40, True)])
def test_mistakes_that_no_caution_catches_break_the_promise(wrong, hopeless):
    promise = set_limits(np.arange(100) >= wrong, dict.fromkeys(CAUTIONS, np.ones(100, bool)), 0.01)
    assert (promise.caution, promise.broken, promise.hopeless) == (1, True, hopeless)
