"""A camera or stream, read so that its consumer never falls behind."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import cv2
import numpy as np

from .errors import InputError
from .video import Frames, open_video, public_name, recorded_frames, timed_frames, upright

if TYPE_CHECKING:
    from av.container import InputContainer

log = logging.getLogger(__name__)


def _open_device(index: int, size: Sequence[int] | None) -> Frames | None:
    capture = cv2.VideoCapture(index)
    if not capture.isOpened():
        return None
    if size:
        # Over USB 2, most webcams give their larger sizes at full rate only when compressed.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter_fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        given = round(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), round(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if given != tuple(size):
            log.warning("camera %d: it gives %dx%d, and not the %dx%d that was asked for", index, *given, *size)

    def frames() -> Frames:
        start = time.monotonic()
        try:
            while (frame := capture.read()[1]) is not None:
                yield time.monotonic() - start, frame
        finally:
            capture.release()

    return frames()


def _has_timestamps(container: "InputContainer") -> bool:
    """Motion JPEG over HTTP has none, and FFmpeg makes some up at 25 frames a second."""
    from av.format import Flags

    return not container.format.flags & Flags.no_timestamps.value  # type: ignore[operator]


def _is_recording(container: "InputContainer") -> bool:
    """Whether it has an end. Some Motion JPEG cameras declare a huge length, only to satisfy clients."""
    return container.format.name != "mpjpeg" and (container.duration is not None or (container.size or 0) > 0)


def _stream_frames(container: "InputContainer") -> Frames:
    with container:
        start, stamped = time.monotonic(), _has_timestamps(container)
        for stamp, frame in timed_frames(container):
            # A live stream loses packets now and then. If that lasts, the gap shows in the frames' times.
            if frame is not None:
                yield stamp if stamped else time.monotonic() - start, upright(frame)


def _newest(first: Frames, reopen: Callable[[], Frames | None], name: str, retry_seconds: float) -> Frames:
    """The newest frame, each time that one is asked for. A thread drains the source and drops what nobody took."""
    latest: deque[tuple[float, np.ndarray]] = deque(maxlen=1)
    arrived, was_lost, stop = threading.Event(), threading.Event(), threading.Event()

    def drain() -> None:
        frames: Frames | None = first
        offset, lost_at = 0.0, None
        last = 0.0
        while not stop.is_set():
            if frames is not None:
                with closing(frames):
                    for stamp, frame in frames:
                        if stop.is_set():
                            return
                        if lost_at is not None:
                            # Each connection's clock starts anew.
                            offset, lost_at = last + time.monotonic() - lost_at - stamp, None
                            log.warning("%s: back again", name)
                        assert frame is not None
                        latest.append((last := offset + stamp, frame))
                        arrived.set()
            if lost_at is None:
                lost_at = time.monotonic()
                log.warning("%s: lost; retrying", name)
            was_lost.set()
            frames = None if stop.wait(retry_seconds) else reopen()

    thread, now = threading.Thread(target=drain, daemon=True), 0.0
    thread.start()
    try:
        while thread.is_alive():
            arrived.wait(0.5)
            arrived.clear()
            if was_lost.is_set():
                was_lost.clear()
                yield now, None
            if latest:
                now, frame = latest.pop()
                yield now, frame
        raise OSError(f"{name}: reading the camera failed")
    finally:
        stop.set()
        thread.join(10)


def source_frames(
    source: str, per_second: float | None = None, size: Sequence[int] | None = None, retry_seconds: float = 2.0
) -> Frames:
    """The frames of a camera's index or a URL.

    A live source gives its newest frame. While it is lost it gives None, and it is retried for ever.
    A recording is read once, as a file is.

    Args:
        per_second: The most frames to take from each second of a recording.
        size: The width and height to ask of a camera that is given by its index.
    """
    name = public_name(source)

    def reopen() -> Frames | None:
        if source.isdecimal():
            return _open_device(int(source), size)
        container = open_video(source)
        return None if container is None else _stream_frames(container)

    if source.isdecimal():
        first = reopen()
    elif (container := open_video(source)) is not None and _is_recording(container):
        yield from recorded_frames(container, name, per_second)
        return
    else:
        first = None if container is None else _stream_frames(container)
    if first is None:
        raise InputError(f"{name}: cannot be opened as a camera or a stream")
    yield from _newest(first, reopen, name, retry_seconds)
