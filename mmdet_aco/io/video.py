"""Video files, cameras and streams."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from .errors import InputError
from .files import PathLike

SUFFIXES = {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".3gp", ".ts", ".mts"}
_BAD_FRAMES_IN_A_ROW = 30
_TIMEOUT_MS = 5000

log = logging.getLogger(__name__)


def is_video(source: PathLike) -> bool:
    return Path(source).suffix.lower() in SUFFIXES and not Path(source).is_dir()


def is_live(source: str) -> bool:
    """Whether ``source`` is a camera's index or a stream's URL."""
    return "://" in source or (source.isdigit() and not Path(source).exists())


def public_name(source: str) -> str:
    """A source's name without a URL's user, password or query, any of which may be a secret."""
    if "://" not in source:
        return source
    return re.split(r"[?#;&]|(?i:pass(?:word|wd)?=)", re.sub(r"://.*@", "://", source, flags=re.S))[0]


def open_capture(source: str) -> cv2.VideoCapture:
    """A capture that turns a phone's video upright. Check ``isOpened`` on it."""
    # FFmpeg and OpenCV print the whole URL when they fail.
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # conda-forge's OpenCV 4.10 has it at the top level.
    if source.isdigit():
        return cv2.VideoCapture(int(source))
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS]
    capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, timeouts)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture


def read_video(path: PathLike, per_second: float | None = None) -> Iterator[tuple[float, np.ndarray]]:
    """Stream a file's frames with their times in seconds, at most ``per_second`` of them a second.

    A damaged file gives the frames that can be read, and a warning says where they end.
    """
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    capture = open_capture(str(Path(path).absolute()))
    rate, declared = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
    rate = rate if rate > 0 else 30
    step = max(1, round(rate / per_second)) if per_second else 1
    index = failures = 0
    try:
        while failures < _BAD_FRAMES_IN_A_ROW:
            if not capture.grab():
                failures += 1
                continue
            if index % step == 0 and (frame := capture.retrieve()[1]) is not None:
                yield index / rate, frame
            index, failures = index + 1, 0
    finally:
        capture.release()
    if not index:
        raise InputError(f"{path}: cannot be opened as a video")
    if index < 0.98 * declared - 2:
        log.warning("%s: damaged; reading stopped at %.1f s, frame %d of %d", path, index / rate, index, declared)
