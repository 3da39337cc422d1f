"""What the counter looks like with nothing on it, so that whatever no box explains stands out.

The patch features are those of the backbone's first stages. When it is pretrained they stay frozen, so they do not
share the detector's mistakes. A patch is judged in two ways, and neither minds where it lies, so the camera may move:

- Its *novelty* is its distance from the nearest patch of counter, as in PatchCore (Roth et al. 2022). That finds
  any object, where the counter is plain.
- Its *itemness* comes from a small network that tells the shop's real items from its counter. That finds goods
  among baskets and clutter, which are often novel too.

Shapes: B patches in the bank, C channels, U hidden units, H and W cells in a photo's grid.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from ..io.photos import resize, size_of
from ..ops.threads import one_blas_thread
from ..structures import ACCEPT, Detections

_LAYOUT = 24, 24
_THUMBNAIL = 96, 96
# In cells. An item changes the features a little beyond its box, and casts a shadow there.
BOX_MARGIN = 0.75
# Footprints are measured on a grid this much finer, and out to this many half sides from a box's centre.
_FINER, _REACH = 4, 1.8
_THIN = 0.8


@dataclass(frozen=True)
class CounterModel:
    """What the checkout photos showed of it.

    Attributes:
        patches: ``(B, C)`` features of bare counter.
        hidden, output: The itemness network's ``(C + 1, U)`` and ``(U + 1,)`` weights, each with its bias last.
        layout: Its usual ``layout_of``.
        light, light_spread: The median ``light_of``, and the standard deviation of the ``light_changes`` from that.
    """

    patches: np.ndarray
    hidden: np.ndarray
    output: np.ndarray
    layout: np.ndarray
    light: np.ndarray
    light_spread: np.ndarray


def within(boxes: np.ndarray, size: tuple[int, int], grid: tuple[int, ...], margin: float = 0) -> np.ndarray:
    """Which cells of an ``(H, W)`` grid over a photo of ``size`` lie within ``margin`` cells of a box."""
    corners = boxes * np.tile(np.divide(grid[1::-1], size), 2) + np.array([-margin, -margin, margin, margin])
    inside = np.zeros(grid[:2], bool)
    for left, top, right, bottom in np.ceil(corners - 0.25).clip(0).astype(int):
        inside[top:bottom, left:right] = True
    return inside


def distances(patches: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """From each of ``(N, C)`` patches to each in the bank, squared."""
    return (patches**2).sum(1)[:, None] - 2 * patches @ bank.T + (bank**2).sum(1)


def solid(scores: np.ndarray) -> np.ndarray:
    """An ``(H, W)`` map without its specks. Two cells square count in full, and a line of three for less.

    A thin pack makes such a line, as does one that shows from under another or at the frame's edge.
    """

    def opened(rows: int, columns: int) -> np.ndarray:
        shape = np.ones((rows, columns), np.uint8)
        eroded = cv2.erode(scores.astype(np.float32), shape, borderValue=0)
        return cv2.dilate(eroded, shape, anchor=((columns - 1) // 2, (rows - 1) // 2))

    return np.maximum(opened(2, 2), _THIN * np.maximum(opened(1, 3), opened(3, 1)))


@one_blas_thread
def novelty(patches: np.ndarray, bank: np.ndarray, where: np.ndarray) -> np.ndarray:
    """``(H, W)`` distances from the bank, and 0 outside ``where``."""
    nearest = np.zeros(where.shape, np.float32)
    if len(bank):
        nearest[where] = np.sqrt(distances(patches[where].astype(np.float32), bank).min(1).clip(0))
    return solid(nearest)


@one_blas_thread
def itemness(patches: np.ndarray, counter: CounterModel) -> np.ndarray:
    """``(H, W)`` probabilities."""
    hidden = (patches.astype(np.float32) @ counter.hidden[:-1] + counter.hidden[-1]).clip(0)
    return expit(hidden @ counter.output[:-1] + counter.output[-1])


def cores(boxes: np.ndarray) -> np.ndarray:
    """The middle of each box, which is nearly all item at any angle."""
    inset = 0.2 * (boxes[:, 2:] - boxes[:, :2])
    return boxes + np.c_[inset, -inset]


def footprints(like_items: np.ndarray, boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The log of the root of the area that each box's item covers, in photo lengths, from an ``itemness`` map.

    Each place goes to the nearest box, from a little outside it too, so a pack that lies under another adds to it.
    """
    fine = cv2.resize(like_items, None, fx=_FINER, fy=_FINER)
    step = np.divide(size, size_of(fine))
    x, y = ((np.arange(count) + 0.5) * length for count, length in zip(size_of(fine), step, strict=True))
    nearest, owner = np.full(fine.shape, _REACH), np.full(fine.shape, len(boxes))
    for row, (centre, half) in enumerate(
        zip((boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2, strict=True)
    ):
        distance = np.maximum(abs(x - centre[0]) / half[0], abs(y - centre[1])[:, None] / half[1])
        owner[distance < nearest], nearest = row, np.minimum(nearest, distance)
    covered = np.bincount(owner.ravel(), fine.ravel(), len(boxes) + 1)[:-1] * step.prod()
    return np.log(np.sqrt(covered + 1) / max(size))


def confident_footprints(like_items: np.ndarray, detections: Detections, size: tuple[int, int]) -> np.ndarray:
    """``footprints`` of the confident boxes, and NaN for the others, which take no place from them."""
    covered = np.full(len(detections.boxes), np.nan)
    covered[detections.scores >= ACCEPT] = footprints(like_items, detections.sure.boxes, size)
    return covered


def regions_of(cells: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Boxes around the true cells of a grid over a photo of ``size``."""
    # Pieces of one thing are joined, and each box takes in the thing's fainter rim.
    _, _, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(cells.astype(np.uint8), np.ones((3, 3), np.uint8)))
    return np.c_[stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]] * np.tile(np.divide(size, size_of(cells)), 2)


def _thumbnail(photo: np.ndarray) -> np.ndarray:
    return resize(cv2.resize(photo, np.multiply(_THUMBNAIL, 3), interpolation=cv2.INTER_NEAREST), _THUMBNAIL)


def layout_of(photo: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A few hundred grey levels of the counter, and NaN under the boxes."""
    grey = resize(_thumbnail(photo), _LAYOUT).mean(2, dtype=np.float32)
    return np.where(within(boxes, size_of(photo), grey.shape, 0.5), np.nan, grey)


def layout_match(layout: np.ndarray, usual: np.ndarray) -> float | None:
    """Their correlation, or None if too little of the counter shows to tell."""
    shown = np.isfinite(layout + usual)
    if shown.mean() < 0.2:
        return None
    first, second = (values[shown] - values[shown].mean() for values in (layout, usual))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def light_of(photo: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The counter's median blue, green and red, and then the level of the darkest things in the photo, as logs."""
    small = _thumbnail(photo)
    bare = ~within(boxes, size_of(photo), small.shape)
    colour = np.median(small[bare] if bare.any() else small.reshape(-1, 3), axis=0)
    return np.log(np.r_[colour, np.quantile(small.min(2), 0.01) + 20] + 1).astype(np.float32)


def relit(
    photo: np.ndarray, boxes: np.ndarray, counter: CounterModel, spreads: float, least: float
) -> list[np.ndarray]:
    """The photo as it might look under the usual light. Empty if its light is usual already.

    Another surface in view would change its colours too, so these are guesses, for the gallery to choose from.

    Args:
        spreads, least: A change counts from so many standard deviations, and from this log.
    """
    light = light_of(photo, boxes)
    changes = light_changes(light[None], counter.light)[0]
    unusual = abs(changes) > np.maximum(spreads * counter.light_spread, least * np.array([1, 1, 1, 3, 3]))
    (*colour, dark), (*usual_colour, usual_dark) = np.exp(light), np.exp(counter.light)
    levels, guesses = np.arange(256)[:, None], []
    if unusual[:4].any():
        guesses.append(levels * np.divide(usual_colour, colour))
    if unusual[4] and changes[4] > 0:  # Haze lifts the blacks.
        black, usual_black = dark - 21, usual_dark - 21
        gain = (np.subtract(usual_colour, usual_black) / np.maximum(np.subtract(colour, black), 1)).clip(0.5, 3)
        guesses.append((levels - black) * gain + usual_black)
    return [cv2.LUT(photo, table.clip(0, 255).round().astype(np.uint8)[:, None]) for table in guesses]


def light_changes(lights: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """For rows of ``light_of``: the cast of each colour, the change in exposure, and that in the darkest level."""
    colour = lights[:, :3] - usual[:3]
    exposure = colour.mean(1, keepdims=True)
    return np.c_[colour - exposure, exposure, lights[:, 3] - usual[3]]
