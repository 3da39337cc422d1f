import numpy as np
import pytest

from mmdet_aco.ops.clocks import tie_by_time


def day(seed, regular=False):
    rng = np.random.default_rng(seed)
    gaps = np.full(120, 40.0) if regular else 25 + rng.exponential(40, 120)
    return rng, gaps.cumsum(), rng.integers(1, 8, 120), rng.uniform(-1e6, 1e6)


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_a_photo_of_each_basket(seed, regular):
    rng, sold_at, items, offset = day(seed, regular)
    photographed = np.flatnonzero(rng.random(120) < 0.9)[20:80]
    times = sold_at[photographed] + offset + rng.normal(0, 2, 60)
    ties = tie_by_time(times, items[photographed] * rng.uniform(0.7, 1.3, 60), sold_at, items)
    assert ties == {sale: photo for photo, sale in enumerate(photographed)}


@pytest.mark.parametrize("seed", range(10))
def test_a_video_in_which_each_basket_lies_still_before_it_is_paid(seed):
    rng, sold_at, items, offset = day(seed)
    times, shown = np.arange(0, sold_at[-1], 0.5), np.full(int(np.ceil(2 * sold_at[-1])), -1)
    for sale, paid in enumerate(sold_at):
        shown[(times > paid - rng.uniform(12, 18)) & (times < paid - rng.uniform(2, 6))] = sale
    ties = tie_by_time(times, np.r_[items, 0][shown], sold_at + offset, items)
    assert [shown[frame] for _, frame in sorted(ties.items())] == list(range(120))


@pytest.mark.parametrize("seed", range(20))
def test_another_days_log_is_tied_to_nothing(seed):
    (_, times, fullness, _), (_, sold_at, items, _) = day(seed), day(seed + 100)
    assert tie_by_time(times, fullness, sold_at, items) == {}


def test_a_beat_that_fits_many_offsets_is_tied_to_nothing():
    times = np.arange(100) * 30.0
    assert tie_by_time(times[:50], np.ones(50), times, np.ones(100)) == {}
