"""What `fit` does with each sale: learn from it, hold it out, or set it aside."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...evaluation.bounds import baskets_needed
from ...io.errors import InputError
from ...io.files import fingerprint
from ...io.sales import Sale, SalesLog
from ..sales.choice import most_teaching, split_in_time
from ..sales.sightings import find_sightings, write_frames

# Matching takes memory by the square of the items, and calibration by the photos.
_ITEMS_PER_PRODUCT, _ITEMS, _MOST_PHOTOS = 40, (1200, 5000), 1200
# Of the baskets that a promise needs. Not all will pass, and a few may be wrong.
_HELD_OUT_FACTOR, _MOST_HELD_OUT = 5, 10_000


class SetAside(NamedTuple):
    line: int | None
    photo: str
    reason: str


@dataclass(frozen=True)
class SalesPlan:
    """``learnt`` starts with the photos that teach most. Sales in neither mapping nor ``set_aside`` were not needed."""

    sales: int
    learnt: dict[Path, Sale]
    held_out: dict[Path, Sale]
    set_aside: list[SetAside]


def plan_sales(
    log: SalesLog,
    photos: Sequence[Path],
    videos: Sequence[Path],
    cache: Path,
    max_error: float,
    most_photos: int | None,
) -> SalesPlan:
    """Frames of videos are written into ``cache``, where ``delete_frames`` finds them."""
    sightings, frames = find_sightings(log, photos, videos), cache / f"frames-{fingerprint('sales', videos)}"
    set_aside = [
        SetAside(sale.line, sale.photo, sale.fault or "no single photo shows this sale")
        for index, sale in enumerate(log.sales)
        if sale.fault or index not in sightings
    ]
    shown = {one.file for one in sightings.values()}
    set_aside += [
        SetAside(None, path.name, "no single sale is of this photo") for path in [*photos, *videos] if path not in shown
    ]

    # A log may be sorted by product or by price, while cameras name their photos in turn.
    place = {path: index for index, path in enumerate(photos)}
    when = {index: place[one.file] for index, one in sightings.items()} if log.names_photos else log.times()
    usable = sorted((index for index in sightings if not log.sales[index].fault), key=when.__getitem__)
    baskets = [log.sales[index].counts for index in usable]
    if not any(baskets):
        raise InputError(f"{log.path}: every sale that has a photo is voided, weighed or empty")
    learnable, held_out = split_in_time(baskets, min(_MOST_HELD_OUT, _HELD_OUT_FACTOR * baskets_needed(max_error)))
    items = np.clip(_ITEMS_PER_PRODUCT * len({name for basket in baskets for name in basket}), *_ITEMS)
    order = most_teaching([baskets[row] for row in learnable], most_photos or _MOST_PHOTOS)
    so_far = np.cumsum([sum(baskets[learnable[row]].values()) for row in order])
    learnt = [learnable[row] for row in order[: max(1, (so_far <= items).sum())]]

    write_frames((sightings[usable[row]] for row in (*learnt, *held_out)), frames)
    parts = (
        {sightings[usable[row]].path(frames).resolve(): log.sales[usable[row]] for row in rows}
        for rows in (learnt, held_out)
    )
    return SalesPlan(len(log.sales), next(parts), next(parts), set_aside)
