"""A camera or stream, read so that its consumer never falls behind."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from .errors import InputError
from .video import open_capture, public_name

log = logging.getLogger(__name__)


def newest_frames(source: str, retry_seconds: float = 2.0) -> Iterator[tuple[float, np.ndarray | None]]:
    """The newest frame, each time that one is asked for, with its time. None marks a lost camera.

    A thread drains the source and drops what nobody took. A lost source is retried for ever.
    """
    capture, name = open_capture(source), public_name(source)
    if not capture.isOpened():
        raise InputError(f"{name}: cannot be opened as a camera or a stream")
    latest: deque[tuple[float, np.ndarray | None]] = deque(maxlen=1)
    arrived, stop, start = threading.Event(), threading.Event(), time.monotonic()

    def drain() -> None:
        nonlocal capture
        lost = False
        while not stop.is_set():
            frame = capture.read()[1]
            if frame is not None or not lost:
                latest.append((time.monotonic() - start, frame))
                arrived.set()
            if lost != (frame is None):
                lost = not lost
                log.warning("%s: lost; retrying" if lost else "%s: back again", name)
            if lost and not stop.wait(retry_seconds):
                capture.release()
                capture = open_capture(source)
        capture.release()

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        while thread.is_alive():
            arrived.wait(0.5)
            arrived.clear()
            if latest:
                yield latest.pop()
    finally:
        stop.set()
        thread.join(10)
