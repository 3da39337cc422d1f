"""The size of `fit`'s finder and its schedule, from the shop, the machine and the time allowed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..io.exemplars import Catalogue
from ..io.photos import with_long_side
from ..synthesis.poses import mask_areas
from ..synthesis.sprites import even_scales
from ..synthesis.survey import Survey

ROUNDS = 3
_SOURCE_SHARE = 0.55


@dataclass(frozen=True)
class Plan:
    """``item_sizes`` has the root of each exemplar's area in a scene, at a scale of 1. ``iters`` covers all stages."""

    size: tuple[int, int]
    item_sizes: list[float]
    scale: tuple[float, float]
    most_items: int
    batch_size: int
    workers: int
    iters: int

    def options(self, seconds: float, continued: bool) -> dict[str, Any]:
        """Changes to ``configs/fit_checkout.py`` for a run whose training must end within ``seconds``."""
        # A model that is being continued has had its source training.
        source = 0.01 if continued else _SOURCE_SHARE
        each_round = (1 - source) / ROUNDS
        recipe = {
            "size": self.size,
            "scale": self.scale,
            "items": (0, self.most_items),
            # Shoppers lay out a few items, and heap up many.
            "tidy": float(np.interp(self.most_items, (10, 20), (0.4, 0.1))),
            "huddle": float(np.interp(self.most_items, (10, 20), (0.5, 0.9))),
        }
        return {
            "train_dataloader": {
                "batch_size": self.batch_size,
                "num_workers": self.workers,
                "dataset": {"recipe": recipe, "item_sizes": self.item_sizes},
            },
            "train_cfg.label_pipeline.0.long_side": max(self.size),
            "train_cfg.pseudo_pipeline.1.long_side": max(self.size),
            "train_cfg.source": {
                "iters": round(self.iters * source),
                "seconds": seconds * source,
                "lr": 0.1 if continued else 1,
            },
            "train_cfg.rounds": {
                "count": ROUNDS,
                "iters": round(self.iters * each_round),
                "seconds": seconds * each_round,
            },
        }


def loader_workers() -> int:
    """On a few cores, a worker only takes time from the network's own threads."""
    cores = torch.get_num_threads()
    return min(8, cores - 1) if torch.cuda.is_available() else cores // 6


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
    wanted = (80 if gpu else 54 if pretrained else 38) / shop.item
    long_side = long_side or 32 * min(max(round(wanted / 32), 5), 32 if gpu else 20)
    size, scale = with_long_side(shop.size, long_side), (0.7, 1.3)
    if sizes is None:
        # Sizes in the catalogue then say little, so every product is shown at many.
        sizes, scale = shop.item * even_scales(catalogue, 0.7) * np.sqrt(mask_areas(catalogue)), (0.5, 1.9)
    item_sizes = (sizes * long_side).clip(8, long_side).round(1).tolist()
    most_items = int(min(max(1.3 * shop.crowd + 1, 5), 24))
    batch_size = 16 if gpu else 8 if size[0] * size[1] < 256**2 else 4
    # Fuller baskets have more ways to hide an item, and take longer to learn.
    iters = round(minutes * (50 + 4 * most_items) * (4 if gpu else 1) * (1 if pretrained else 5))
    return Plan(size, item_sizes, scale, most_items, batch_size, loader_workers(), max(iters, 8))
