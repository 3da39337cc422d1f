"""A lane's camera, watched by a thread so that its newest frame is always at hand."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..io.camera import source_frames
from ..io.errors import InputError
from ..io.photos import in_region, list_photos, read_photo, size_of
from ..io.video import Frames, is_live, public_name, read_recording
from ..till.live_policy import LivePolicy
from ..till.motion import Motion
from .errors import Unavailable

log = logging.getLogger(__name__)

_FRAMES_PER_SECOND = 10
_RETRY_SECONDS = 2.0
# A basket waits this long for the picture to stop moving. Less than this share of it in motion counts as still.
_SETTLE_SECONDS, _STILL_SHARE = 1.0, 0.01
# In a folder that stands in for a camera, each photo is shown this long.
_SECONDS_A_PHOTO = 6


@dataclass(frozen=True)
class Frame:
    """``moving`` is ``motion``'s mask at the time at which the frame ``arrived``."""

    pixels: np.ndarray
    arrived: float
    motion: Motion
    moving: np.ndarray

    @property
    def is_still(self) -> bool:
        return bool(self.moving.mean() < _STILL_SHARE)

    def moves_in(self, box: np.ndarray) -> bool:
        return self.motion.share(self.moving, box) >= self.motion.policy.item_motion_share


def _slide_show(folder: str) -> Frames:
    for index, path in enumerate(list_photos(folder)):
        photo = read_photo(path)
        for tick in range(_SECONDS_A_PHOTO * _FRAMES_PER_SECOND):
            yield index * _SECONDS_A_PHOTO + tick / _FRAMES_PER_SECOND, photo


class Camera:
    """``source`` is an index or a URL. A video file or a folder of photos is played in real time, over and over.

    Args:
        size: The width and height to ask of a camera that is given by its index.
        region: ``x1, y1, x2, y2``: the counter's place in each frame. The rest is dropped at once.
    """

    def __init__(self, lane: str, source: str, size: Sequence[int] | None, region: Sequence[int] | None = None) -> None:
        self.lane, self._source, self._size, self._region = lane, source, size, region
        self._policy, self._is_live = LivePolicy(), is_live(source)
        self._newest: Frame | None = None
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name=f"camera {lane}", daemon=True)
        self._started, self._fault = time.monotonic(), ""
        if not self._is_live:
            with closing(self._frames()) as frames:  # A file that is of no use will not get better by waiting.
                next(self._counter(frame) for _, frame in frames if frame is not None)

    def start(self) -> None:
        self._started = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def join(self) -> None:
        self._thread.join(_RETRY_SECONDS)

    def _frames(self) -> Frames:
        if self._is_live:
            return source_frames(self._source, _FRAMES_PER_SECOND, self._size)
        if Path(self._source).is_dir():
            return _slide_show(self._source)
        return read_recording(self._source, _FRAMES_PER_SECOND)

    def _counter(self, frame: np.ndarray) -> np.ndarray:
        return in_region(frame, self._region, public_name(self._source))

    def _watch(self) -> None:
        while not self._stop.is_set():
            try:
                with closing(self._frames()) as frames:
                    self._follow(frames)
            except Exception as error:  # Whatever a driver raises, the lane must come back.
                # Another library's message may quote the camera's password.
                fault = str(error) if isinstance(error, InputError) else type(error).__name__
                if fault != self._fault:
                    log.warning("lane %s: %s; retrying", self.lane, fault)
                self._fault = fault
                self._stop.wait(_RETRY_SECONDS)

    def _follow(self, frames: Frames) -> None:
        motion, began = None, time.monotonic()
        for stamp, frame in frames:
            # A recording is played at its own speed. A live source gives its newest frame whenever it is asked.
            if self._stop.wait(0 if self._is_live else began + stamp - time.monotonic()):
                return
            due = time.monotonic() + 1 / _FRAMES_PER_SECOND
            if frame is None:
                self._show(None)
                motion = None
            else:
                counter, now = self._counter(frame), time.monotonic()
                if motion is None or motion.size != size_of(counter):
                    motion = Motion(now, counter, self._policy)
                motion.see(now, counter)
                self._show(Frame(counter, now, motion, motion.moving))
                self._fault = ""
            self._stop.wait(due - time.monotonic())

    def _show(self, frame: Frame | None) -> None:
        with self._changed:
            self._newest = frame
            self._changed.notify_all()

    @property
    def newest(self) -> Frame | None:
        """None while the camera gives no frames."""
        frame = self._newest
        return frame if frame and time.monotonic() - frame.arrived < self._policy.max_frame_gap else None

    @property
    def is_lost(self) -> bool:
        """A camera that is still being opened is not lost yet."""
        starting = not self._fault and time.monotonic() - self._started < self._policy.max_frame_gap
        return self.newest is None and not starting

    def now(self) -> Frame:
        """A frame that arrives after this call, so never the last customer's: the first still one, if that is soon."""
        asked = time.monotonic()

        def fresh() -> Frame | None:
            return self._newest if self._newest and self._newest.arrived >= asked else None

        with self._changed:
            if not self.is_lost:
                self._changed.wait_for(lambda: (frame := fresh()) is not None and frame.is_still, _SETTLE_SECONDS)
                self._changed.wait_for(fresh, self._policy.max_frame_gap - _SETTLE_SECONDS)
            if (frame := fresh()) is None:
                raise Unavailable(f"the camera of lane {self.lane} gives no picture")
            return frame
