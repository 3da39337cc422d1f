"""Picking the frames of a video that are worth learning from."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from .quality import changed, sharpness, thumbnail

_BLURRED = 0.6
_DUPLICATE = 0.02


def pick_frames(frames: Iterable[tuple[float, np.ndarray]], every: float = 0.5) -> Iterator[tuple[float, np.ndarray]]:
    """The sharpest frame of each ``every`` seconds, unless it is blurred or repeats a recent pick."""
    usual: deque[float] = deque(maxlen=200)
    picked: deque[np.ndarray] = deque(maxlen=16)
    waiting: deque[tuple[float, float, np.ndarray]] = deque()

    def release(keep: int) -> Iterator[tuple[float, np.ndarray]]:
        while len(waiting) > keep:
            sharp, time, frame = waiting.popleft()
            small = thumbnail(frame)
            fresh = all(other.shape != small.shape or changed(other, small).mean() > _DUPLICATE for other in picked)
            if fresh and sharp >= _BLURRED * np.quantile(usual, 0.75):
                picked.append(small)
                yield time, frame

    for _, group in groupby(frames, key=lambda pair: int(pair[0] / every + 1e-6)):
        waiting.append(max(((sharpness(frame), time, frame) for time, frame in group), key=lambda row: row[0]))
        usual.append(waiting[-1][0])
        # Blur is judged against the frames around, so a few wait for those that follow them.
        yield from release(keep=8)
    yield from release(keep=0)
