"""The size of `fit`'s detector and its schedule, from the shop, the machine and the time allowed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ...engine.training import loader_workers
from ...io.exemplars import Catalogue
from ...io.photos import with_long_side
from ...synthesis.poses import mask_areas
from ...synthesis.sprites import even_scales
from .survey import Survey

ROUNDS = 3
_FEWEST_ITERS = 900
# Factors on an exemplar's size in a scene, where its true size is known and where it is a guess.
SCALE, _GUESSED_SCALE = (0.65, 1.35), (0.5, 1.7)
# A scene of a large counter shows a window this many items wide, with at most so many items.
_WINDOW, _WINDOW_ITEMS = 4.3, 12


@dataclass(frozen=True)
class Plan:
    """What `fit` fills into its config.

    Attributes:
        size, window: Those of a photo as the detector sees it, and of the part of it that one sample shows.
        item_sizes: The root of each exemplar's area in a scene. Unless ``sized``, they are guesses.
        most_items: In a full basket.
        iters: Of all stages together.
    """

    size: tuple[int, int]
    window: tuple[int, int]
    item_sizes: list[float]
    sized: bool
    most_items: int
    batch_size: int
    iters: int

    def _recipe(self) -> dict[str, Any]:
        return {
            "size": self.size,
            "window": self.window,
            "scale": SCALE if self.sized else _GUESSED_SCALE,
            "items": (0, self.most_items if self.window == self.size else min(self.most_items, _WINDOW_ITEMS)),
            # Shoppers lay out a few items, and heap up many.
            "tidy": float(np.interp(self.most_items, (10, 20), (0.4, 0.1))),
            "huddle": float(np.interp(self.most_items, (10, 20), (0.5, 0.9))),
            # A small catalogue lacks the shapes of products that will be enrolled later.
            "stretch": float(np.interp(len(self.item_sizes), (80, 200), (0.7, 0.25))),
        }

    def options(self, seconds: float, photos: int, continued: bool) -> dict[str, Any]:
        """Changes to ``configs/fit_checkout.py`` for training on so many ``photos`` within ``seconds``."""
        # A model that is being continued has had its source training. The rounds may know sizes better.
        source = 0.01 if continued else 0.55 if self.sized else 0.35
        each_round = (1 - source) / ROUNDS
        return {
            "train_dataloader": {
                "batch_size": self.batch_size,
                "num_workers": loader_workers(),
                "dataset": {"recipe": self._recipe(), "item_sizes": self.item_sizes},
            },
            "train_cfg.label_pipeline.0.long_side": max(self.size),
            "train_cfg.pseudo_pipeline.1.long_side": max(self.size),
            "train_cfg.pseudo_pipeline.2.size": self.window,
            "train_cfg.source": {
                "iters": round(self.iters * source),
                "seconds": seconds * source,
                "lr": 0.1 if continued else 1,
            },
            "train_cfg.rounds": {
                "count": ROUNDS,
                "iters": round(self.iters * each_round),
                "seconds": seconds * each_round,
                "lr": 0.4 if continued or self.sized else 0.6,
                # A few photos would be learnt by heart, mistakes and all.
                "real_share": float(np.clip(photos / 250, 0.125, 0.375)),
            },
        }


def in_pixels(sizes: np.ndarray, long_side: int) -> list[float]:
    return (sizes * long_side).clip(8, long_side).round(1).tolist()


def plan_fit(
    shop: Survey,
    catalogue: Catalogue,
    sizes: np.ndarray | None,
    minutes: float,
    pretrained: bool,
    long_side: int | None = None,
) -> Plan:
    """Plan for a cut-out catalogue.

    Args:
        sizes: Each exemplar's size in photo lengths, if that is known.
        pretrained: A backbone that is not is a narrow one, which takes more and cheaper steps.
        long_side: Given when a model is continued.
    """
    gpu = torch.cuda.is_available()
    wanted = (64 if gpu and pretrained else 56 if pretrained else 38) / shop.item
    long_side = long_side or 32 * min(max(round(wanted / 32), 5), 32 if gpu else 20)
    size, reach = with_long_side(shop.size, long_side), 32 * round(_WINDOW * shop.item * long_side / 32)
    # A window that saves little is not worth the items that its edges cut.
    width, height = (side if side < 1.3 * reach else min(side, max(reach, 96)) for side in size)
    sized = sizes is not None
    if sizes is None:
        # Sizes in the catalogue then say little, so every product is shown at many.
        sizes = shop.item * even_scales(catalogue, 0.7) * np.sqrt(mask_areas(catalogue))
    item_sizes = in_pixels(sizes, long_side)
    most_items = int(min(max(1.3 * shop.crowd + 1, 5), 24))
    # Fuller baskets have more ways to hide an item, and take longer to learn.
    iters = round(minutes * (50 + 4 * most_items) * (2 if gpu else 1) * (1 if pretrained else 5))
    # With only minutes to spend, the clock sets the number of steps, and small ones learn faster.
    batch_size = 16 if gpu else 4 if pretrained and iters < _FEWEST_ITERS else 8
    return Plan(size, (width, height), item_sizes, sized, most_items, batch_size, max(iters, _FEWEST_ITERS))
