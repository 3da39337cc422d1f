"""Naming one photo's boxes as a cascade, in which each step is taken only for those that the last left in doubt.

1. Features are recalled from items that the shop has seen.
2. The encoder describes the crop, in bfloat16 where the hardware has it.
3. It does so again in float32, if rounding could change a decision.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..gallery.gallery import Crops, Gallery, real_crops
from ..gallery.matches import Matches, MatchPolicy
from ..inference.crops import Encoder
from ..io.photos import size_of

# Gives the crops of some boxes in one photo.
Embed = Callable[[np.ndarray], Crops]


def embedder(
    photo: np.ndarray, exact: Encoder | None, quick: Encoder | None, gallery: Gallery, limits: Sequence[MatchPolicy]
) -> Embed:
    """Steps 2 and 3, for decisions by any of the ``limits``. Each box is described once."""
    known: dict[bytes, np.ndarray] = {}

    def described(boxes: np.ndarray) -> np.ndarray:
        crops = real_crops(photo, boxes, quick or exact)
        if quick:
            matches = gallery.match(crops)
            if (borderline := np.any([matches.borderline(policy) for policy in set(limits)], axis=0)).any():
                crops.features[borderline] = real_crops(photo, boxes[borderline], exact).features
        return crops.features

    def embed(boxes: np.ndarray) -> Crops:
        keys = [box.astype(np.float32).tobytes() for box in boxes]
        if new := [row for row, key in enumerate(keys) if key not in known]:
            known.update(zip([keys[row] for row in new], described(boxes[new]), strict=True))
        return Crops.of(np.stack([known[key] for key in keys]), boxes, size_of(photo))

    return embed


def recalled_matches(
    gallery: Gallery, policy: MatchPolicy, crops: Crops, recalled: np.ndarray, describe: Callable[[np.ndarray], Crops]
) -> Matches:
    """Step 1, for ``crops`` that are ``recalled`` in some rows. ``describe`` takes a mask of those left in doubt."""
    if recalled.any():
        matches = gallery.match(crops)
        if (recalled := recalled & matches.plain(policy)).all():
            return matches
    crops.features[~recalled] = describe(~recalled).features
    return gallery.match(crops)
