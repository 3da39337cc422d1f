"""A second look at a doubtful basket, as from further away.

The detector can take a large pack for two, or a cap or a label for an item. In a smaller copy of the photo it sees such
a pack whole, and loses small items. The gallery settles where the two looks differ.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..gallery.matches import Matches, MatchPolicy
from ..ops.boxes import areas, intersections, overlaps
from ..structures import ACCEPT, Detections

ZOOM = 0.75
# Two boxes of this IoU show the same pixels, and two of this one the same item.
_SAME_BOX, _SAME_ITEM = 0.8, 0.45
_INSIDE = 0.6
# The density map asks for a further item once it counts all but this much of one.
_COUNT_SLACK = 0.25


def with_counted(near: Detections, matches: Matches, policy: MatchPolicy, least: float) -> Detections | None:
    """With weak boxes from the ``least`` score up made confident, if they are known and the density map counts them."""
    sure = near.scores >= ACCEPT
    same_name = matches.labels[:, :1] == matches.labels[sure, 0]
    repeats = (same_name & (overlaps(near.boxes, near.boxes[sure], "smaller") > _SAME_BOX)).any(1)
    named = np.flatnonzero(~sure & (near.scores >= least) & matches.known(policy) & ~repeats)
    if not len(raised := named[: max(0, int((near.count or 0) - sure.sum() + _COUNT_SLACK))]):
        return None
    scores = near.scores.copy()
    scores[raised] = ACCEPT
    return replace(near, scores=scores)


def reconciled(
    near: Detections, far: Detections, cut: np.ndarray, name: Callable[[np.ndarray], Matches], policy: MatchPolicy
) -> Detections | None:
    """The boxes of the usual look, ``near``, as ``far`` corrects them. None if they stand as they are.

    ``cut`` says which of them lie largely outside the frame. Furniture does, so both looks must see such a thing.
    """
    sure, wholes = near.sure, far.sure
    if not (len(sure.boxes) and len(wholes.boxes)):
        return None
    shared = overlaps(sure.boxes, wholes.boxes)
    # A box that has been described already need not be again.
    boxes = np.where((shared.max(0) > _SAME_BOX)[:, None], sure.boxes[shared.argmax(0)], wholes.boxes)
    items, candidates = name(sure.boxes), name(boxes)
    certain, recognised = (one.known(policy) & one.clear(policy) for one in (items, candidates))
    inside = intersections(sure.boxes, boxes) > _INSIDE * areas(sure.boxes)[:, None]
    same_item, same_name = shared > _SAME_ITEM, items.labels[:, :1] == candidates.labels[:, 0]

    kept, added = ~cut[near.scores >= ACCEPT] | same_item.any(1), []
    for whole in np.argsort(-candidates.best):
        is_another = np.delete(same_item, whole, 1).any(1) | (certain & ~same_name[:, whole])
        parts = kept & (inside[:, whole] | same_item[:, whole]) & ~is_another
        if parts.any():
            differs = parts.sum() > 1 or shared[parts, whole].max() <= _SAME_BOX
            better = differs and candidates.best[whole] >= items.best[parts].max()
        else:
            better = recognised[whole] and not (same_item & same_name)[:, whole].any()
        if better:
            kept &= ~parts
            added.append(whole)
    if kept.all() and not added:
        return None
    return sure[kept].join(replace(wholes, boxes=boxes)[np.array(added, int)], near[near.scores < ACCEPT])
