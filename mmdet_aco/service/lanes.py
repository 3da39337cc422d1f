"""A shop's lanes: those with a camera, and those that uploads name."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence

from ..io.errors import InputError, listing
from ..till.basket import Reason
from ..till.review import VIEW_CHANGED
from .cameras import Camera
from .errors import NotFound

LANE_NAME = r"^\w[\w.-]{0,31}$"
# The lane of an upload that names none.
UPLOADS = "uploads"
MOST_LANES = 100
# One reading can be spoilt by a coat on the counter. A camera has moved when this many of its latest say so.
_READINGS, _CHANGED = 5, 3


class Lanes:
    def __init__(self, cameras: Sequence[Camera], used: Iterable[str]) -> None:
        self.cameras = {camera.lane: camera for camera in cameras}
        self._view_changed = {name: deque[bool](maxlen=_READINGS) for name in (*self.cameras, *used)}
        self._read_at = dict.fromkeys(self.cameras, time.monotonic())
        self._lock = threading.Lock()

    @property
    def names(self) -> list[str]:
        with self._lock:
            return list(self._view_changed)

    def camera(self, lane: str) -> Camera:
        if lane not in self.cameras:
            others = f"the lanes with one are {listing(self.cameras)}" if self.cameras else "send a photo"
            raise NotFound(f"lane {lane} has no camera; {others}")
        return self.cameras[lane]

    def note_reading(self, lane: str, reasons: Sequence[Reason]) -> None:
        with self._lock:
            if lane not in self._view_changed and len(self._view_changed) >= MOST_LANES:
                raise InputError(f"the shop has {MOST_LANES} lanes, which is the limit; use one of their names")
            self._view_changed.setdefault(lane, deque(maxlen=_READINGS)).append(VIEW_CHANGED in reasons)
            self._read_at[lane] = time.monotonic()

    def seconds_unread(self, lane: str) -> float:
        return time.monotonic() - self._read_at[lane]

    def has_moved(self, lane: str) -> bool:
        with self._lock:
            return sum(self._view_changed[lane]) >= _CHANGED
