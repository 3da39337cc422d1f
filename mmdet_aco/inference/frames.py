"""`frames`: photos from video."""

import logging
import math
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from time import monotonic

import numpy as np
from tqdm import tqdm

from ..io.errors import InputError
from ..io.files import PathLike, atomic, fingerprint, refuse_overwrite
from ..io.model_folder import ModelFolder
from ..io.photos import evenly, list_photos, write_photo
from ..io.video import is_video, read_video
from .frame_picking import pick_frames
from .loading import open_detector

_CANDIDATES, _EVERY = 4, 0.5

log = logging.getLogger(__name__)


def _until(
    deadline: float, stream: Iterable[tuple[float, np.ndarray]], video: PathLike
) -> Iterator[tuple[float, np.ndarray]]:
    for time, frame in stream:
        yield time, frame
        if monotonic() > deadline:
            log.warning("%s: time allowed only its first %.0f s; give more --minutes, or use `frames`", video, time)
            return


def frames(
    videos: Sequence[PathLike],
    out: PathLike,
    every: float = _EVERY,
    teacher: PathLike | None = None,
    min_items: int = 10,
) -> int:
    """Write sharp, distinct frames as JPEG files, and return their number.

    Args:
        every: At most one frame is kept from each stretch of this many seconds.
        teacher: A model. Frames in which it finds fewer than ``min_items`` are dropped.
    """
    return _write_frames(videos, out, every, teacher, min_items)


def _write_frames(
    videos: Sequence[PathLike],
    out: PathLike,
    every: float = _EVERY,
    teacher: PathLike | None = None,
    min_items: int = 0,
    deadline: float = math.inf,
) -> int:
    """Each video has an equal share of the time that is left until ``deadline``."""
    refuse_overwrite(out)
    for video in videos:
        next(read_video(video))
    detector, kept = open_detector(ModelFolder(teacher)) if teacher else None, 0
    with atomic(out) as folder:
        folder.mkdir()
        for number, video in enumerate(videos, 1):
            stream = tqdm(read_video(video, _CANDIDATES / every), Path(video).name, unit="frame", delay=2)
            own_deadline = (now := monotonic()) + (deadline - now) / (len(videos) - number + 1)
            for time, frame in pick_frames(_until(own_deadline, stream, video), every):
                if detector is None or len(detector(frame).sure.boxes) >= min_items:
                    write_photo(folder / f"{number}_{Path(video).stem}_{round(time * 1000):08d}.jpg", frame)
                    kept += 1
    return kept


def unlabelled_files(source: PathLike) -> tuple[list[Path], list[Path]]:
    """The photos and the videos that ``source``, a folder or one video, holds."""
    path = Path(source)
    if path.is_file():
        photos, videos = [], [path]
    else:
        photos = list_photos(path, required=False)
        videos = sorted(file for file in path.rglob("[!.]*") if is_video(file))
    if not (photos or videos):
        raise InputError(f"{source}: no photos or videos in this folder")
    return photos, videos


def with_frames(
    photos: list[Path], videos: list[Path], cache_dir: Path, most: int, seconds: float = math.inf
) -> list[Path]:
    """The photos and the videos' picked frames, thinned evenly to ``most``. Reading stops after ``seconds``."""
    if videos:
        if not (folder := cache_dir / f"frames-{fingerprint(None, videos)}").exists():
            _write_frames(videos, folder, deadline=monotonic() + seconds)
        photos = photos + list_photos(folder)
    return evenly(photos, most)


def delete_frames(cache_dir: Path) -> None:
    """Delete what ``with_frames`` copied, which may show customers."""
    for folder in cache_dir.glob("frames-*"):
        shutil.rmtree(folder)
