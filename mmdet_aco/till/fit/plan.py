"""`fit`'s schedule, from what there is to learn, or from the time or the steps allowed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...gallery.catalogue_views import VIEWS
from ...inference.loading import ENCODER, PRINT_ENCODER

ROUNDS = 3
_SOURCE_SHARE = 0.4
# Fuller baskets have more ways to hide an item, and take longer to learn.
_STEPS, _STEPS_PER_ITEM = 900, 75
# A larger catalogue has more shapes and prints to learn. Past so many products, the detector has seen every kind.
_STEPS_PER_PRODUCT, _DISTINCT_PRODUCTS = 16, 200
# With a time limit the clock sets the pace, so this only has to keep a fast machine busy.
_STEPS_PER_MINUTE = 300
# In fewer minutes than these, SigLIP would leave no time to train.
_MINUTES_FOR_PRINT = 10


@dataclass(frozen=True)
class Profile:
    """``pace`` is a factor on the number of steps."""

    target_item_px: int
    batch_size: int
    pace: float


# By whether the backbone is pretrained, and whether there is a GPU. One that is not is narrow, and its steps are cheap.
PROFILES = {
    (True, False): Profile(target_item_px=56, batch_size=4, pace=1),
    (True, True): Profile(target_item_px=64, batch_size=16, pace=2),
    (False, False): Profile(target_item_px=38, batch_size=8, pace=1),
    (False, True): Profile(target_item_px=38, batch_size=16, pace=2),
}


@dataclass(frozen=True)
class Effort:
    """How many checkout photos are learnt from and surveyed, and how many views describe the catalogue."""

    photos: int
    surveyed: int
    views: int

    @classmethod
    def within(cls, minutes: float | None) -> "Effort":
        if minutes is None:
            return cls(photos=240, surveyed=12, views=VIEWS)
        return cls(int(np.clip(25 * minutes, 60, 600)), int(np.clip(1.5 * minutes, 4, 24)), round(45 * minutes))


def default_encoder(minutes: float | None) -> str:
    return ENCODER if minutes and minutes < _MINUTES_FOR_PRINT else PRINT_ENCODER


def default_steps(profile: Profile, most_items: int, products: int, minutes: float | None, continued: bool) -> int:
    for_products = _STEPS_PER_PRODUCT * min(products, _DISTINCT_PRODUCTS)
    steps = max(_STEPS + _STEPS_PER_ITEM * most_items, for_products) * (0.3 if continued else 1)
    return round(profile.pace * max(steps, _STEPS_PER_MINUTE * (minutes or 0)))


def schedule(steps: int, seconds: float | None, photos: int, continued: bool) -> dict[str, Any]:
    """The phases of ``configs/fit_checkout.py``, for training on so many ``photos``."""

    def phase(share: float) -> dict[str, Any]:
        return {"iters": max(1, round(steps * share)), "seconds": seconds and seconds * share}

    # A model that is being continued has had its source training.
    source = 0.01 if continued else _SOURCE_SHARE
    # A few photos would be learnt by heart, mistakes and all.
    real_share = float(np.clip(photos / 250, 0.125, 0.375))
    return {
        "train_cfg.source": phase(source) | {"lr": 0.1 if continued else 1},
        "train_cfg.rounds": phase((1 - source) / ROUNDS) | {"count": ROUNDS, "lr": 0.4, "real_share": real_share},
    }
