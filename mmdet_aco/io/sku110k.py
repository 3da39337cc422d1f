"""SKU-110K's annotation files: CSV rows of name, x1, y1, x2, y2, class, width and height."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..structures import Product
from .annotations import Annotations, Boxes, Photo
from .errors import InputError
from .files import PathLike
from .layouts import locate_photos
from .numbers import decimal_marks, is_ambiguous, is_number, parse_number
from .tables import Row, read_table

COLUMNS = "name, x1, y1, x2, y2, class, width, height"
_CORNERS, _SIZE = (1, 2, 3, 4), (6, 7)


def _decimal_mark(file: Path, rows: list[Row]) -> str:
    """The mark that the file's numbers prove, or else the format's own, which is the point."""
    numbers = {cell for row in rows for column in _CORNERS + _SIZE if not (cell := row.cell(column)).isdecimal()}
    marks = decimal_marks(filter(is_number, numbers))
    if not marks:
        raise InputError(f"{file}: mixes decimal points and decimal commas")
    if len(marks) == 1 or not numbers:
        return marks[0]
    # No photo is 2.448 pixels wide, so a mark there is one of thousands.
    for size in {row.cell(column) for row in rows for column in _SIZE}:
        if re.fullmatch(r"\d{1,2}[.,]\d{3}", size):
            return "." if "," in size else ","
    # In a file of decimals, some number is such as 537.250, which is too large to hold thousands.
    points_are_clear = not all(re.fullmatch(r"\d\.\d{3}", number) for number in numbers)
    unclear = {number for number in numbers if ("," in number or not points_are_clear) and is_ambiguous(number)}
    for line, cells in rows:
        if found := unclear.intersection(cells):
            raise InputError(
                f"{file}, line {line}: {min(found)} may hold thousands or decimals; write it as a whole number"
            )
    return "."


def read_sku110k(path: PathLike, photos: PathLike | None = None) -> Annotations:
    """Read the boxes, clipped to their photos. A photo's id is its file name, and the one class has id 1."""
    file = Path(path)
    listed: dict[str, tuple[int, Photo]] = {}
    owners, corners = [], []
    rows = read_table(file)
    mark = _decimal_mark(file, rows)

    @cache
    def number(cell: str) -> float | None:
        value = parse_number(cell, mark)
        return None if value is None else float(value)

    for row in rows:
        line, cells = row
        numbers = [value for column in _CORNERS + _SIZE if (value := number(row.cell(column))) is not None]
        if len(numbers) < 6 or not (cells[0] and cells[5] and 1 <= min(numbers[4:]) <= max(numbers[4:]) < 2**20):
            if not listed and sum(map(is_number, cells)) < 2:
                continue  # A title or a header.
            raise InputError(f"{file}, line {line}: expected {COLUMNS}")
        name = cells[0].replace("\\", "/")
        size = int(numbers[4]), int(numbers[5])
        if name not in listed:
            listed[name] = len(listed), Photo(name, name, *size)
        index, photo = listed[name]
        if photo.size != size:
            raise InputError(f"{file}, line {line}: gives {name} a second size, {size[0]}x{size[1]}")
        if numbers[2] < numbers[0] or numbers[3] < numbers[1]:
            raise InputError(f"{file}, line {line}: the box ends before it starts; expected {COLUMNS}")
        owners.append(index)
        corners.append(numbers[:4])
    if not listed:
        raise InputError(f"{file}: no rows of {COLUMNS}")
    root, names = locate_photos(file, list(listed), photos)
    found = [replace(photo, name=name) for (_, photo), name in zip(listed.values(), names, strict=True)]
    return Annotations(
        file, root, found, [Product(1, "object")], Boxes.of(owners, [0] * len(owners), corners)
    ).clipped()
