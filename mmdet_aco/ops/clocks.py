"""The offset between a camera's clock and a till's, from the pattern of baskets in time.

A *sighting* is a photo, a frame or a receipt, with its time and its fullness: any measure that grows with the number
of items, and is 0 for none. A sale has a time and a number of items.
"""

import numpy as np
from scipy.signal import correlate
from scipy.special import rel_entr

_STEPS_IN_REACH = 4
# The best offset must be this many nats likelier than any that ties sales to other baskets, and than chance.
_LEAD = 6.0
# A sale may be this many times further from its basket than nearly all are from their nearest.
_SLACK = 1.5
# With more sightings than this for each sale, several show the same basket.
_FRAMES_A_BASKET = 3
_MOST_STEPS = 20_000_000


def _usual_gap(sale_times: np.ndarray) -> float:
    gaps = np.diff(np.unique(sale_times))
    return float(np.median(gaps)) if len(gaps) else 1.0


def _reach(sale_times: np.ndarray) -> float:
    """How far from its usual delay a sale may be rung up, in seconds."""
    return float(np.clip(_usual_gap(sale_times) / 3, 0.5, 30))


def _nearest(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.searchsorted((ordered[1:] + ordered[:-1]) / 2, wanted)


def _within(ordered: np.ndarray, wanted: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, wanted + reach, "right") - np.searchsorted(ordered, wanted - reach)


def _evidence(seen: np.ndarray, steps: np.ndarray, items: np.ndarray) -> np.ndarray:
    """For each shift of the log along the camera's ``seen`` fullness, the log likelihood ratio against chance.

    It has two parts: how often a sale falls on a basket, and how well those baskets' fullness follows their items.
    """

    def summed(by_camera: np.ndarray, by_sale: np.ndarray | None = None) -> np.ndarray:
        return correlate(by_camera.astype(float), np.bincount(steps, by_sale).astype(float), method="fft")

    shown = seen > 0
    sales, hits = (summed(where).round() for where in (np.ones(len(seen)), shown))
    rate, chance = hits / sales.clip(1), shown.mean().clip(1e-6, 1 - 1e-6)
    on_baskets = sales * (rel_entr(rate, chance) + rel_entr(1 - rate, 1 - chance)) * (rate > chance)

    count = hits.clip(1)
    mean_items, mean_seen = summed(shown, items) / count, summed(seen) / count
    covariance = summed(seen, items) / count - mean_items * mean_seen
    variances = (summed(shown, items**2) / count - mean_items**2) * (summed(seen**2) / count - mean_seen**2)
    correlation = (covariance / np.sqrt(variances.clip(1e-6))).clip(0, 0.98)
    return on_baskets - (hits - 3).clip(0) / 2 * np.log1p(-(correlation**2))


def clock_offset(times: np.ndarray, fullness: np.ndarray, sale_times: np.ndarray, items: np.ndarray) -> float | None:
    """What to add to a sale's time to get its sighting's, or None if no offset stands out. ``times`` must ascend."""
    reach = _reach(sale_times)
    step = reach / _STEPS_IN_REACH
    if not fullness.any() or (np.ptp(times) + np.ptp(sale_times)) / step > _MOST_STEPS:
        return None
    grid = np.arange(times[0] - reach, times[-1] + reach, step)
    nearest = _nearest(times, grid)
    seen = fullness[nearest] / fullness.max() * (abs(times[nearest] - grid) <= reach)
    steps = ((sale_times - sale_times.min()) / step).round().astype(int)
    evidence = _evidence(seen, steps, items.astype(float))
    offsets = grid[0] - sale_times.min() + (np.arange(len(evidence)) - steps.max()) * step

    best = evidence.argmax()
    near = abs(offsets - offsets[best]) < 0.75 * _usual_gap(sale_times)
    if evidence[best] < _LEAD + max(evidence[~near].max(initial=0), np.log(len(sale_times))):
        return None
    # A basket lies still for a while, so a stretch of offsets is about as good. Its middle is the safest.
    return float(np.median(offsets[near & (evidence > 0.9 * evidence[best])]))


def tie_by_time(times: np.ndarray, fullness: np.ndarray, sale_times: np.ndarray, items: np.ndarray) -> dict[int, int]:
    """By sale, its sighting. None is given to two sales. Empty if the clocks' offset cannot be found."""
    order = np.argsort(times, kind="stable")
    offset = clock_offset(times[order], fullness[order], sale_times, items)
    if offset is None:
        return {}
    baskets, expected = order[fullness[order] > 0], sale_times + offset
    # Many offsets put each sale within reach of its basket. The one that centres them ties most.
    for _ in range(3):
        late = times[baskets[_nearest(times[baskets], expected)]] - expected
        if (near := abs(late) <= 1.5 * _reach(sale_times)).any():
            expected = expected + np.median(late[near])
    nearest = baskets[_nearest(times[baskets], expected)]
    gaps = abs(times[nearest] - expected)
    tied = gaps <= 1.5 * _reach(sale_times)
    if not tied.any():
        return {}
    # A wrong tie would blame the till for another basket's items, so one that could go two ways is not made.
    closest = np.full(len(times), np.inf)
    np.minimum.at(closest, nearest[tied], gaps[tied])
    slack = _SLACK * np.quantile(closest[np.isfinite(closest)], 0.95)
    tied &= _within(np.sort(expected), times[nearest], np.maximum(slack, gaps)) <= 1
    if np.median(np.diff(times[order])) > _usual_gap(sale_times) / _FRAMES_A_BASKET:
        tied &= _within(times[baskets], expected, np.maximum(slack, gaps)) <= 1
    sales = np.flatnonzero(tied)
    alone = np.bincount(nearest[sales], minlength=len(times))[nearest[sales]] == 1
    return dict(zip(sales[alone].tolist(), nearest[sales[alone]].tolist(), strict=True))
