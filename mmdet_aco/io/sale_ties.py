"""Which photo, frame or receipt shows each sale."""

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..ops.clocks import tie_by_time
from .photos import SUFFIXES
from .sales import SalesLog
from .tables import cell_key

# Clocks drift, and are put forward, so sightings are tied a stretch at a time. A pause ends one. In seconds.
_PAUSE, _LONGEST_STRETCH, _MOST_DRIFT = 3 * 3600, 16 * 3600, 6 * 3600
_SEVERAL = -1


def _endings(name: str) -> list[str]:
    """A path with ever fewer of its folders, whatever its case and its separator, and without a photo's suffix."""
    stem, suffix = os.path.splitext(cell_key(name))
    parts = (stem if suffix in SUFFIXES else stem + suffix).replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def ties_by_name(wanted: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """By place in ``wanted``, the one of the files' ``names`` that it means. A file that two mean goes to neither."""
    owner: dict[str, int] = {}
    for index, name in enumerate(names):
        for ending in _endings(name):
            owner[ending] = _SEVERAL if ending in owner else index
    ties = {
        place: next((owner[ending] for ending in _endings(name) if ending in owner), _SEVERAL)
        for place, name in enumerate(wanted)
    }
    claims = Counter(ties.values())
    return {place: index for place, index in ties.items() if index != _SEVERAL and claims[index] == 1}


def ties_by_time(
    log: SalesLog, sale_times: Sequence[float], times: Sequence[float], fullness: Sequence[float]
) -> dict[int, int]:
    """By sale, its place among one clock's sightings. See ``ops.clocks``."""
    items, sold_at = np.array([sum(sale.counts.values()) for sale in log.sales]), np.array(sale_times)
    seen_at, shown, order = np.array(times), np.array(fullness, float), np.argsort(times, kind="stable")
    ties: dict[int, int] = {}
    offset = None
    for unbroken in np.split(order, np.flatnonzero(np.diff(seen_at[order]) > _PAUSE) + 1):
        for rows in np.array_split(unbroken, 1 + int(np.ptp(seen_at[unbroken]) / _LONGEST_STRETCH)):
            sales = np.arange(len(sold_at))
            if offset is not None:
                first, last = seen_at[rows[[0, -1]]] - offset
                sales = sales[(sold_at > first - _MOST_DRIFT) & (sold_at < last + _MOST_DRIFT)]
            found = tie_by_time(seen_at[rows], shown[rows], sold_at[sales], items[sales]) if len(sales) else {}
            for sale, sighting in found.items():
                ties[int(sales[sale])], offset = int(rows[sighting]), seen_at[rows[sighting]] - sold_at[sales[sale]]
    return ties
