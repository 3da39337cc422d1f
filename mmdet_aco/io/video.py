"""Video files and URLs, decoded by PyAV, which gives each frame's own timestamp and prints nothing."""

import logging
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .errors import InputError
from .files import PathLike

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

SUFFIXES = {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".3gp", ".ts", ".mts"}
_TIMEOUT_SECONDS = 5.0
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_HOST = re.compile(r"(?:[^/?#]*@)?(?P<host>[\w.-]+|\[[\w:.%]+\])(?::\d*)?(?P<rest>[/?#].*)?", re.DOTALL)

# Upright BGR frames with their times in seconds. A frame of None says that frames are missing there.
Frames = Generator[tuple[float, np.ndarray | None], None, None]

log = logging.getLogger(__name__)


def is_video(source: PathLike) -> bool:
    return Path(source).suffix.lower() in SUFFIXES and not Path(source).is_dir()


def is_live(source: str) -> bool:
    """Whether ``source`` is a camera's index or a URL."""
    return "://" in source or (source.isdecimal() and not Path(source).exists())


def public_name(source: str) -> str:
    """A URL's scheme and host alone, since any other part may be a secret.

    >>> public_name("rtsp://admin:secret@camera:554/stream?token=secret")
    'rtsp://camera'
    """
    if "://" not in source:
        return source
    if not (scheme := _SCHEME.search(source)):
        return "://..."
    parts = _HOST.fullmatch(source, scheme.end())
    # A later @ that is in no parameter's value may end a password with a slash in it, which the host is then part of.
    if parts is None or "@" in (parts["rest"] or "").partition("=")[0]:
        return f"{scheme[0]}..."
    return scheme[0] + parts["host"]


def open_video(source: str) -> "InputContainer | None":
    """None if it cannot be opened as a video. PyAV's own error is dropped, because it quotes the whole URL."""
    import av  # Only here, so that reading photos does not load FFmpeg.

    try:
        container = av.open(source, timeout=_TIMEOUT_SECONDS)
    except (av.FFmpegError, UnicodeError):
        return None
    if container.streams.video and container.streams.video[0].codec_context:
        return container
    container.close()
    return None


def _decoded(container: "InputContainer") -> Iterator["VideoFrame | None"]:
    """The frames, and None for each that is damaged."""
    import av

    try:
        for packet in container.demux(video=0):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                yield None
                continue
            for frame in frames:
                yield None if packet.is_corrupt or frame.is_corrupt else frame
    except av.FFmpegError:
        yield None


def timed_frames(container: "InputContainer") -> Iterator[tuple[float, "VideoFrame | None"]]:
    """Frames with the seconds since the first. Where a timestamp is missing or goes back, the clock runs on."""
    interval = 1 / float(container.streams.video[0].guessed_rate or 30)
    time, origin = -interval, None
    for frame in _decoded(container):
        if frame is None:
            yield max(0.0, time), None
            continue
        if frame.time is None:
            time += interval
        else:
            if origin is None or frame.time - origin < time:
                origin = frame.time - (time + interval)
            time = frame.time - origin
        yield time, frame


def upright(frame: "VideoFrame") -> np.ndarray:
    """BGR pixels, turned as a phone's video asks."""
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="bgr24"), round(frame.rotation / 90)))


def recorded_frames(container: "InputContainer", name: str, per_second: float | None) -> Frames:
    """A recording from start to end, at most ``per_second`` frames a second. It closes the container."""
    with container:
        stream = container.streams.video[0]
        declared = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
        declared = declared or (container.duration or 0) / 1e6
        # FFmpeg shortens the duration of a truncated AVI to fit, but not its number of frames.
        declared = max(declared, float(stream.frames / stream.average_rate) if stream.average_rate else 0.0)
        time, end, last_slot, damaged_at = 0.0, None, None, None
        for time, frame in timed_frames(container):
            if frame is None:
                damaged_at = time if damaged_at is None else damaged_at
                yield time, None
                continue
            end = time
            # The tenth of a slot allows for timestamps that were rounded down.
            slot = int(time * per_second + 0.1) if per_second else None
            if slot is None or slot != last_slot:
                yield time, upright(frame)
            last_slot = slot
    if end is None:
        raise InputError(f"{name}: cannot be opened as a video")
    if end < 0.98 * declared - 1:
        log.warning("%s: damaged; reading stopped at %.1f s of %.1f s", name, end, declared)
        yield end, None
    elif damaged_at is not None:
        log.warning("%s: damaged; frames are missing, first at %.1f s", name, damaged_at)


def read_recording(path: PathLike, per_second: float | None = None) -> Frames:
    """Stream a file's frames. A damaged file gives those that can be read, None for the rest, and a warning."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    if (container := open_video(str(Path(path).absolute()))) is None:
        raise InputError(f"{path}: cannot be opened as a video")
    yield from recorded_frames(container, str(path), per_second)


def read_video(path: PathLike, per_second: float | None = None) -> Iterator[tuple[float, np.ndarray]]:
    """The frames of a file that can be read, with their times in seconds, at most ``per_second`` of them a second."""
    return ((time, frame) for time, frame in read_recording(path, per_second) if frame is not None)
