"""Times in a table's cells and in photos' names, as seconds. Only their differences mean anything."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import PurePath

import numpy as np
from dateutil import parser

from .errors import InputError
from .files import PathLike

_SECONDS = re.compile(r"\d{1,16}([.,]\d+)?")
_COMPACT = re.compile(r"20\d{6}T?\d{6}Z?")
_CLOCK = re.compile(r"([01]\d|2[0-3]):?([0-5]\d):?([0-5]\d)")
_TIME_OF_DAY = re.compile(r"\d:\d\d")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2\d\d(\d\d)?(?!\d)")
_IN_A_NAME = re.compile(r"(?<!\d)(20\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)")
_UNIX_IN_A_NAME = re.compile(r"(?<!\d)([12]\d{9})\.?(\d{3})?(?!\d)")
# A Unix time past this is in milliseconds.
_MILLISECONDS_FROM = 1e11
# Days since 1900 in this century, as a spreadsheet shows a date that has lost its format.
_SERIAL_DAYS = 36526, 73050
_DAY = 86400
_NO_DATE = datetime(2000, 1, 1)


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()


def time_in_name(name: str) -> float | None:
    """The date and time, or the Unix time, that a file's name holds.

    >>> time_in_name("IMG_20270104_093001.jpg") - time_in_name("till 2027-01-04 at 09.30.00.png")
    1.0
    """
    stem = PurePath(name).stem
    if found := _IN_A_NAME.search(stem):
        with suppress(ValueError):
            return _seconds(datetime(*map(int, found.groups())))  # type: ignore[arg-type]
    found = _UNIX_IN_A_NAME.search(stem)
    return float(f"{found[1]}.{found[2] or 0}") if found else None


def _day_comes_first(path: PathLike, cells: Sequence[str]) -> bool:
    dates = {found[0]: found for found in map(_YEAR_LAST.search, cells) if found}
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates.values())
    month_first = any(int(date[3]) > 12 for date in dates.values())
    # Within one day, either order gives the same differences.
    if day_first == month_first and len(dates) > 1:
        raise InputError(
            f"{path}: cannot tell the day from the month in {next(iter(dates))}; write dates as 2027-01-31"
        )
    return day_first


def _numbers_as_seconds(cells: Sequence[str]) -> list[float]:
    numbers = [float(cell.replace(",", ".")) for cell in cells]
    if min(numbers) > _MILLISECONDS_FROM:
        return [number / 1000 for number in numbers]
    if (
        any(number % 1 for number in numbers)
        and _SERIAL_DAYS[0] < min(numbers)
        and max(numbers) < min(_SERIAL_DAYS[1], min(numbers) + 400)
    ):
        return [number * _DAY for number in numbers]
    return numbers


def read_times(path: PathLike, cells: Sequence[str], lines: Sequence[int]) -> list[float]:
    """A column of times of day, with or without dates, or of seconds. ``lines`` are the cells' line numbers."""
    if all(map(_CLOCK.fullmatch, cells)):
        cells = [_CLOCK.sub(r"\1:\2:\3", cell) for cell in cells]
    if all(map(_SECONDS.fullmatch, cells)) and not any(map(_COMPACT.fullmatch, cells)):
        return _numbers_as_seconds(cells)
    day_first, times = _day_comes_first(path, cells), []
    for cell, line in zip(cells, lines, strict=True):
        try:
            if not (_TIME_OF_DAY.search(cell) or _COMPACT.fullmatch(cell)):
                raise ValueError
            # dateutil would also swap the month and the day of 2027-01-02.
            swap = day_first and bool(_YEAR_LAST.search(cell))
            times.append(_seconds(parser.parse(cell, default=_NO_DATE, dayfirst=swap)))
        except (ValueError, OverflowError):
            raise InputError(f"{path}, line {line}: {cell!r} is not a time of day") from None
    if max(times) < _seconds(_NO_DATE) + _DAY:
        # With no dates, a clock that goes back by half a day has passed midnight.
        return (times + _DAY * np.r_[0, np.diff(times) < -_DAY / 2].cumsum()).tolist()
    return times
