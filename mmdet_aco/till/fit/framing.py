"""How large the detector sees a shop, and what its training scenes hold.

Items in scenes always have about the same number of pixels, over a wide range. A guess at their size in the photos
therefore sets only how far photos are shrunk, and that can be put right without losing what was learnt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...io.photos import with_long_side
from .views import GALLERY_ITEM_PX

# Factors on an exemplar's size in a scene, where its true size is known and where it is a guess.
_KNOWN_SCALE, _GUESSED_SCALE = (0.55, 1.35), (0.5, 1.55)
# A scene shows a window this many items wide, with up to so many items. Fuller scenes teach more,
# until their items would cover more than this share of them.
_WINDOW, _WINDOW_ITEMS, _FULLEST = 4.0, 10, 0.65
_SHORTEST_SIDE, LONGEST_SIDE = 128, 1024


@dataclass(frozen=True)
class Framing:
    """Sizes of items are roots of their areas.

    Attributes:
        photo_size: The usual photo's.
        target_item_px: The size at which the detector is to see a usual item.
        item: A usual item's size in photo lengths.
        most_items: In a full basket.
        relative_sizes: Each exemplar's size over the usual item's. Unless ``sized``, they are guesses.
        response: The numbers of the ``CameraResponse``, at the gallery's scale.
    """

    photo_size: Sequence[int]
    target_item_px: int
    item: float
    most_items: int
    relative_sizes: Sequence[float]
    sized: bool
    response: Sequence[float]

    @property
    def long_side(self) -> int:
        return int(np.clip(32 * round(self.target_item_px / self.item / 32), _SHORTEST_SIDE, LONGEST_SIDE))

    @property
    def size(self) -> tuple[int, int]:
        return with_long_side((self.photo_size[0], self.photo_size[1]), self.long_side)

    def variables(self) -> dict[str, Any]:
        """Those of ``configs/fit_checkout.py``, and under ``framing``, what they were made from."""
        item_px = self.item * self.long_side
        reach = max(96, 32 * round(_WINDOW * item_px / 32))
        # A window that saves little is not worth the items that its edges cut.
        window = [side if side < 1.2 * reach else reach for side in self.size]
        *colour, blur, noise = self.response
        return {
            "framing": vars(self),
            "long_side": self.long_side,
            "size": list(self.size),
            "window": window,
            "item_sizes": (np.array(self.relative_sizes) * item_px).clip(8, self.long_side).round(1).tolist(),
            "scale": list(_KNOWN_SCALE if self.sized else _GUESSED_SCALE),
            "items": [0, int(np.clip(_FULLEST * np.prod(window) / item_px**2, 3, _WINDOW_ITEMS))],
            # Shoppers lay out a few items, and heap up many.
            "tidy": float(np.interp(self.most_items, (10, 20), (0.35, 0.15))),
            "huddle": float(np.interp(self.most_items, (10, 20), (0.5, 0.65))),
            # A small catalogue lacks the shapes of products that will be enrolled later.
            "stretch": float(np.interp(len(self.relative_sizes), (80, 200), (0.7, 0.25))),
            "response": [*colour, blur * item_px / GALLERY_ITEM_PX, noise],
        }


def most_items_for(crowd: float) -> int:
    return int(np.clip(1.2 * crowd + 1, 5, 24))
