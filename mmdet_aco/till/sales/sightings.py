"""The photo or the frame that shows each sale."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...inference.quality import changed, thumbnail
from ...io.errors import InputError
from ...io.photos import evenly, exif_time, read_photo, resize, write_photo
from ...io.sale_ties import ties_by_name, ties_by_time
from ...io.sales import SalesLog
from ...io.times import time_in_name
from ...io.video import read_video
from ...synthesis.backgrounds import foreground, recover_surface

_FRAMES_PER_SECOND = 2
_SMALL = 32, 32
# Shares of the frame: with less on it the counter is empty, and with more changing, hands are at work.
_EMPTY, _MOVING = 0.01, 0.03


@dataclass(frozen=True, slots=True)
class Sighting:
    """A photo, or if there is a ``time``, the frame of a video."""

    file: Path
    time: float | None = None

    def path(self, frames: Path) -> Path:
        """Where its pixels are, once ``write_frames`` has written to the folder ``frames``."""
        if self.time is None:
            return self.file
        return frames / f"{self.file.parent.name}_{self.file.name}_{round(self.time * 1000):09d}.jpg"


def _fullness(small: Sequence[np.ndarray]) -> np.ndarray:
    """The share of each picture that is not the counter."""
    surface = recover_surface(evenly(small, 64))
    return np.array([foreground(one, surface).mean() for one in small])


def _photo_times(photos: Sequence[Path]) -> dict[Path, float]:
    """From their names, or else their EXIF data, or else their files: the first clock that most of them have."""
    for clock in (lambda path: time_in_name(path.name), lambda path: time_in_name(exif_time(path))):
        times = {path: time for path in photos if (time := clock(path)) is not None}
        if len(times) > len(photos) / 2:
            return times
    return {path: path.stat().st_mtime for path in photos}


def _still_frames(video: Path) -> tuple[list[float], np.ndarray]:
    """Each frame's time and fullness, which is 0 while anything moves."""
    times, small, moving, last = [], [], [], None
    for time, frame in tqdm(read_video(video, _FRAMES_PER_SECOND), video.name, unit="frame", delay=2):
        now = thumbnail(frame)
        moving.append(last is not None and (last.shape != now.shape or changed(last, now).mean() > _MOVING))
        times.append(time)
        small.append(resize(frame, _SMALL))
        last = now
    fullness = _fullness(small)
    return times, fullness * (fullness > _EMPTY) * ~np.array(moving)


def find_sightings(log: SalesLog, photos: Sequence[Path], videos: Sequence[Path]) -> dict[int, Sighting]:
    """By sale, for those that have one."""
    if log.names_photos:
        ties = ties_by_name([sale.photo for sale in log.sales], [path.as_posix() for path in photos])
        if not ties:
            named = next(sale.photo for sale in log.sales if sale.photo)
            raise InputError(f"{log.path}: none of its photos, such as {named}, is among the unlabelled ones")
        return {sale: Sighting(photos[index]) for sale, index in ties.items()}
    sale_times, found = log.times(), {}
    if photos:
        taken = _photo_times(photos)
        timed, small = list(taken), [read_photo(path, _SMALL) for path in tqdm(taken, "Timing", unit="photo", delay=2)]
        ties = ties_by_time(log, sale_times, list(taken.values()), (_fullness(small) + _EMPTY).tolist())
        found = {sale: Sighting(timed[index]) for sale, index in ties.items()}
    for video in videos:
        times, fullness = _still_frames(video)
        ties = ties_by_time(log, sale_times, times, fullness.tolist())
        found |= {sale: Sighting(video, times[index]) for sale, index in ties.items()}
    if not found:
        raise InputError(
            f"{log.path}: no offset between the clocks makes its sales fit the photos; check that they are of the same "
            "till and hours, with a few dozen sales or more, or add a column of photos"
        )
    return found


def write_frames(sightings: Iterable[Sighting], frames: Path) -> None:
    wanted = {one for one in sightings if one.time is not None and not one.path(frames).exists()}
    for video in {one.file for one in wanted}:
        for time, frame in read_video(video, _FRAMES_PER_SECOND):
            if (one := Sighting(video, time)) in wanted:
                write_photo(one.path(frames), frame)
