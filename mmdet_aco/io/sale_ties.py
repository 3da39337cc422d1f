"""Which photo, frame or receipt shows each sale."""

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..ops.clocks import tie_by_time
from .photos import SUFFIXES
from .sales import SalesLog
from .tables import cell_key

# Clocks drift, and are put forward, so a long run of sightings is tied a stretch at a time.
_STRETCH = 20_000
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
    items = np.array([sum(sale.counts.values()) for sale in log.sales])
    ties: dict[int, int] = {}
    for rows in np.array_split(np.argsort(times, kind="stable"), -(-len(times) // _STRETCH)):
        found = tie_by_time(np.take(times, rows), np.take(fullness, rows).astype(float), np.array(sale_times), items)
        ties |= {sale: int(rows[sighting]) for sale, sighting in found.items()}
    return ties
