"""Which sales are learnt from, and which are held out to measure the error. Only the log has a say, never a model.

A basket is its counts by product name. Baskets come in the order of time.
"""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

Counts = Mapping[str, int]

_HELD_OUT = 0.15
_PLACES = 30
# With fewer baskets than this, all are needed for learning, and a few held out would prove nothing.
_FEWEST_BASKETS = 30
# A product with fewer sales than this cannot expect to keep half of them.
_RARE = 4


def _shared(first: Counts, second: Counts) -> float:
    common = sum(min(count, second.get(name, 0)) for name, count in first.items())
    return common / max(1, sum(first.values()), sum(second.values()))


def _stretch(baskets: Sequence[Counts], length: int) -> range:
    """The latest that leaves each product half of its sales, or else the one that comes nearest to that."""
    everywhere = Counter(name for basket in baskets for name in basket)

    def loss(start: int) -> float:
        inside = Counter(name for basket in baskets[start : start + length] for name in basket)
        return sum(max(0, n / everywhere[name] - 0.5) for name, n in inside.items() if everywhere[name] >= _RARE)

    start = min(np.linspace(len(baskets) - length, 0, _PLACES).astype(int).tolist(), key=loss)
    return range(start, start + length)


def split_in_time(baskets: Sequence[Counts], most_held_out: int) -> tuple[list[int], list[int]]:
    """The baskets to learn from, and those to measure on, which are one stretch of time.

    A basket that is mostly the same as its neighbour may be the same goods, photographed again. So the stretch loses
    its ends until they differ from what is learnt, and a run of equal baskets in it counts once.
    """
    if len(baskets) < _FEWEST_BASKETS:
        return list(range(len(baskets))), []
    stretch = _stretch(baskets, min(most_held_out, round(_HELD_OUT * len(baskets))))
    first, end = stretch.start, stretch.stop
    while first < end and stretch.start > 0 and _shared(baskets[first], baskets[stretch.start - 1]) > 0.5:
        first += 1
    while first < end and stretch.stop < len(baskets) and _shared(baskets[end - 1], baskets[stretch.stop]) > 0.5:
        end -= 1
    runs = [list(run) for _, run in groupby(range(first, end), key=baskets.__getitem__)]
    held_out = [run[len(run) // 2] for run in runs]
    return [index for index in range(len(baskets)) if not (held_out and index in stretch)], held_out


def most_teaching(baskets: Sequence[Counts], most: int) -> list[int]:
    """At most so many baskets, those that teach most first.

    A product teaches less each time that it is shown, and a basket less each time that it is repeated. A crowded
    basket has more products, but says less about which is which.
    """
    shown: Counter[str] = Counter()
    repeats: Counter[frozenset[str]] = Counter()

    def worth(index: int) -> float:
        basket = baskets[index]
        novelty = sum(1 / (1 + shown[name]) for name in basket)
        return novelty / max(1, sum(basket.values())) ** 0.5 / (1 + repeats[frozenset(basket)])

    # Worth only falls, so a basket that is still the best once it has been rated again is the best of all.
    shuffled = np.random.default_rng(0).permutation(len(baskets)).tolist()
    queue = [(-worth(index), place, index) for place, index in enumerate(shuffled)]
    heapq.heapify(queue)
    chosen: list[int] = []
    while queue and len(chosen) < most:
        rated, place, index = heapq.heappop(queue)
        # Within a tenth is as good, and saves rating a long log again for each choice.
        if (now := worth(index)) < -0.9 * rated:
            heapq.heappush(queue, (-now, place, index))
            continue
        chosen.append(index)
        shown.update(baskets[index].keys())
        repeats[frozenset(baskets[index])] += 1
    return chosen
