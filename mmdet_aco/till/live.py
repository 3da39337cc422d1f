"""A counter under a camera: watch cheaply, read when the scene has settled, and report each basket once."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..inference.quality import changed, thumbnail
from .basket import Basket, Reason
from .reader import Reader

HAND = Reason("obstructed", "a hand or another object reaches over the counter")
TAKEN_BACK = Reason("taken_back", "items left the counter one by one: check that none was meant to stay behind")

SETTLE_SECONDS = 0.3
_READINGS = 2
_MOTION = 0.003
_HAND_AREA = 0.01
_LINGER_SECONDS, _COVERED_SECONDS = 1.5, 4.0
_EMPTIES = 8


@dataclass(frozen=True)
class Event:
    """Basket ``number`` as it stood at ``time``, in ``frame``. Exactly one event of each basket is ``closed``."""

    number: int
    time: float
    basket: Basket
    frame: np.ndarray
    closed: bool = False


def _counts(basket: Basket) -> Counter[str]:
    return Counter(item.product.name for item in basket.items)


class LiveCounter:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._still: np.ndarray | None = None
        # Thumbnails of the counter with no item, latest last. Some may show a hand, so several are kept.
        self._empties: list[np.ndarray] = []
        self._covered = False
        self._since, self._readings, self._number = 0.0, 0, 0
        self._open: Event | None = None
        self._fullest: Event | None = None
        self._removals = 0
        self._obstructed: Event | None = None
        self._lingered = False

    @property
    def has_basket(self) -> bool:
        return self._open is not None

    @staticmethod
    def _reached_over(empty: np.ndarray, small: np.ndarray, basket: Basket, frame: np.ndarray) -> bool:
        """Whether something that is no item comes in from the edge, where the empty counter had nothing."""
        foreign, doubted = changed(empty, small).astype(np.uint8), any(item.doubts for item in basket.items)
        for item in basket.items:
            box = item.box * small.shape[1] / frame.shape[1]
            # The margin takes in the item's shadow.
            left, top, right, bottom = (box + np.array([-1, -1, 1, 1]) * (1 + 0.15 * min(box[2:] - box[:2]))).clip(0)
            # An arm can come in across an item at the edge, and then spoils the reading of others.
            at_edge = min(left, top, small.shape[1] - right, small.shape[0] - bottom) <= 0
            if not item.doubts and not (at_edge and doubted):
                foreign[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = 0
        _, parts, stats, _ = cv2.connectedComponentsWithStats(foreign)
        entering = np.setdiff1d(np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]]), 0)
        return bool((stats[entering, cv2.CC_STAT_AREA] > _HAND_AREA * foreign.size).any())

    def see(self, time: float, frame: np.ndarray) -> Iterator[Event]:
        """Take the next frame. Most cost one thumbnail."""
        small = thumbnail(frame)
        if self._still is None or self._still.shape != small.shape or changed(self._still, small).mean() > _MOTION:
            self._still, self._since, self._readings, self._covered = small, time, 0, False
        elif self._readings < _READINGS and time - self._since >= SETTLE_SECONDS * (self._readings + 1):
            self._readings += 1
            yield from self._read(time, frame, small)
        elif self._covered and time - self._since > _COVERED_SECONDS:
            # No hand keeps so still. The camera has moved, or something has been left on the counter.
            self._empties, self._covered = [*self._empties, small][-_EMPTIES:], False
            yield from self.close(HAND)
        elif self._obstructed and time - self._since > _LINGER_SECONDS:
            self._lingered = True

    def _read(self, time: float, frame: np.ndarray, small: np.ndarray) -> Iterator[Event]:
        basket = self.reader.read(frame, self._open.basket.items if self._open else None)
        empties = [empty for empty in self._empties if empty.shape == small.shape]
        unlike = [empty for empty in empties if self._reached_over(empty, small, basket, frame)]
        reached_over = 0 < len(unlike) == len(empties)
        if not basket.items:
            # A dark or covered counter is not an empty one.
            visible = not self.reader.photo_faults(frame, empty=True)
            self._covered = visible and reached_over and self.has_basket
            if visible and not self._covered:
                self._empties = [*unlike, small][-_EMPTIES:]
                yield from self.close()
        elif reached_over:
            self._obstructed = Event(0, time, basket, frame)
        else:
            self._obstructed, self._lingered = None, False
            yield from self._update(Event(self._number, time, basket, frame))

    def _update(self, event: Event) -> Iterator[Event]:
        now, before = _counts(event.basket), _counts(self._open.basket) if self._open else Counter[str]()
        if (now & before).total() < min(now.total(), before.total()) / 2 and max(now.total(), before.total()) > 1:
            # The next basket was laid out before the empty counter could be seen.
            yield from self.close()
        if self._open is None:
            self._number += 1
        event, earlier = replace(event, number=self._number), self._open
        if earlier is None or now - before:
            self._fullest, self._removals = event, 0
        elif now != before:
            self._removals += 1
        self._open = event
        if earlier is None or (now, event.basket.reasons) != (before, earlier.basket.reasons):
            yield event

    def close(self, reason: Reason | None = None) -> Iterator[Event]:
        """End the open basket, if there is one. ``reason`` sends it for review."""
        last, reasons = self._open, [reason] if reason else []
        if last and self._fullest and self._removals > 1:
            # One item taken back is a correction. A run of them may be packing, so nothing is let go unbilled.
            last, reasons = self._fullest, [*reasons, TAKEN_BACK]
        if seen := self._obstructed:
            # A hand that clears the counter is harmless. One that brought an item never seen without it is not.
            # Nor is a doubtful thing that stayed for long, which may be an item lying over the edge.
            sure = Counter(item.product.name for item in seen.basket.items if self._lingered or not item.doubts)
            if sure - (_counts(last.basket) if last else Counter()):
                self._number += last is None
                last, reasons = replace(seen, number=self._number), [*reasons, HAND]
        self._open = self._fullest = self._obstructed = None
        self._lingered = False
        if last:
            yield replace(last, basket=Basket(last.basket.items, [*last.basket.reasons, *reasons]), closed=True)
