"""Where a camera's picture moves, and what reaches into it from the edge. No network is involved."""

from collections import deque
from collections.abc import Iterable

import cv2
import numpy as np

from ..io.photos import resize, size_of, with_long_side
from .live_policy import LivePolicy

_NEIGHBOURS = np.ones((3, 3), np.uint8)
# The offset keeps the noise of dark pixels from looking like change.
_LOG = np.log(np.arange(256, dtype=np.float32) + 20)


def _relit(picture: np.ndarray, like: np.ndarray, most: float = np.inf) -> np.ndarray:
    """A log picture at the exposure and white balance of another, if that takes no more than ``most``."""
    return picture - np.median((picture - like)[::4, ::4], axis=(0, 1)).clip(-most, most)


def _differs(first: np.ndarray, second: np.ndarray, contrast: float) -> np.ndarray:
    """Where a pixel of either log picture is unlike all its neighbours in the other, which no small shift causes."""
    excess = np.zeros_like(first)
    for one, other in ((first, second), (second, first)):
        excess = np.maximum(excess, one - cv2.dilate(other, _NEIGHBOURS))
        excess = np.maximum(excess, cv2.erode(other, _NEIGHBOURS) - one)
    return np.maximum.reduce(cv2.split(excess)) > contrast


def _grown(mask: np.ndarray, pixels: int = 1) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _NEIGHBOURS, iterations=pixels).view(bool)


class Motion:
    """Keeps, for each place, when it last moved. Boxes are in the frame's pixels, and masks are of ``picture``."""

    def __init__(self, time: float, frame: np.ndarray, policy: LivePolicy) -> None:
        self.policy, self.size, self.time = policy, size_of(frame), time
        self.picture = self._small(frame)
        # Each pixel as it was when it last moved, so that slow motion adds up.
        self._anchor = self.picture.copy()
        self._moved_at = np.full(self.picture.shape[:2], float(time))
        self._starts = np.zeros(self.picture.shape[:2], int)
        self._empties: deque[np.ndarray] = deque(maxlen=policy.empty_pictures)

    def _small(self, frame: np.ndarray) -> np.ndarray:
        size = with_long_side(self.size, self.policy.motion_side)
        # Sampling first spares the area filter most of a large frame.
        sampled = cv2.resize(frame, (3 * size[0], 3 * size[1]), interpolation=cv2.INTER_LINEAR)
        return cv2.LUT(resize(sampled, size), _LOG)

    def see(self, time: float, frame: np.ndarray) -> None:
        self.time, self.picture = time, self._small(frame)
        relit = _relit(self.picture, self._anchor, self.policy.max_flicker)
        moved = _grown(_differs(self._anchor, relit, self.policy.min_contrast))
        rested = time - self._moved_at
        self._starts[rested >= self.policy.max_rest_seconds] = 0
        self._starts += moved & (rested >= self.policy.settle_seconds)
        self._anchor[moved], self._moved_at[moved] = relit[moved], time

    def _window(self, box: np.ndarray, margin: int = 0) -> tuple[slice, slice]:
        width, height = size_of(self.picture)
        left, top, right, bottom = (box * width / self.size[0]).clip(0, [width - 1, height - 1] * 2).astype(int)
        return slice(max(0, top - margin), bottom + 1 + margin), slice(max(0, left - margin), right + 1 + margin)

    def mask(self, boxes: Iterable[np.ndarray], margin: int = 0) -> np.ndarray:
        inside = np.zeros(self._moved_at.shape, bool)
        for box in boxes:
            inside[self._window(box, margin)] = True
        return inside

    def share(self, mask: np.ndarray, box: np.ndarray, margin: int = 0) -> float:
        """How much of a box the mask fills."""
        return float(mask[self._window(box, margin)].mean())

    @property
    def moving(self) -> np.ndarray:
        return self.time - self._moved_at < self.policy.settle_seconds

    def is_still(self, box: np.ndarray) -> bool:
        return self.share(self.moving, box) < self.policy.item_motion_share

    def has_rested(self, box: np.ndarray, seconds: float) -> bool:
        """Whether next to nothing in the box has moved for so long."""
        return self.share(self.time - self._moved_at < seconds, box) < self.policy.edge_motion_share

    def is_restless(self, box: np.ndarray) -> bool:
        """Whether the place keeps stopping and starting, as a screen or a sleeve does."""
        return self.share(self._starts >= self.policy.restless_starts, box) >= self.policy.item_motion_share

    def at_edge(self, box: np.ndarray) -> bool:
        return bool(min(*box[:2], *(self.size - box[2:])) <= self.policy.edge_margin * max(self.size))

    def changed_since(self, picture: np.ndarray) -> np.ndarray:
        return _differs(picture, _relit(self.picture, picture, self.policy.max_flicker), self.policy.min_contrast)

    def from_edge(self, mask: np.ndarray, min_area: float = 0) -> np.ndarray:
        """The connected parts of a mask that touch the picture's edge."""
        _, parts, stats, _ = cv2.connectedComponentsWithStats(_grown(mask).view(np.uint8))
        touching = np.setdiff1d(np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]]), 0)
        return np.isin(parts, touching[stats[touching, cv2.CC_STAT_AREA] >= min_area * mask.size])

    def hands(self, items: Iterable[np.ndarray]) -> np.ndarray:
        """What reaches in from the edge, is in no item's box, and is in no picture of the empty counter."""
        # The margin takes in the items' shadows.
        return self.from_edge(self.foreign() & ~self.mask(items, margin=2), self.policy.min_hand_area)

    def foreign(self) -> np.ndarray:
        """What is in no picture of the empty counter. Until there is such a picture, nothing is."""
        if not self._empties:
            return self.mask([])
        unlike = [_differs(empty, _relit(self.picture, empty), self.policy.min_contrast) for empty in self._empties]
        return np.logical_and.reduce(unlike)

    def remember_as_empty(self, only_first: bool = False) -> None:
        """Keep this picture as one of the empty counter, if it shows anything new."""
        if not self._empties or (not only_first and self.foreign().mean() >= self.policy.min_change_area):
            self._empties.append(self.picture)
