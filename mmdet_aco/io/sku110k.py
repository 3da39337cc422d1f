"""SKU-110K's annotation files: CSV rows of name, x1, y1, x2, y2, class, width and height."""

import math
from pathlib import Path

from ..structures import Product
from .annotations import Annotations, Boxes, Photo, clipped
from .coco import photo_folder, read_coco
from .errors import InputError
from .files import PathLike
from .tables import read_table

COLUMNS = "name, x1, y1, x2, y2, class, width, height"


def _numbers(cells: list[str]) -> list[float] | None:
    try:
        numbers = [float(cells[column].replace(",", ".")) for column in (1, 2, 3, 4, 6, 7)]
    except (ValueError, IndexError):
        return None
    return numbers if all(map(math.isfinite, numbers)) and 1 <= min(numbers[4:]) <= max(numbers[4:]) < 2**20 else None


def read_sku110k(path: PathLike, photos: PathLike | None = None) -> Annotations:
    """Read the boxes, clipped to their photos. A photo's id is its file name, and the one class has id 1."""
    file = Path(path)
    listed: dict[str, tuple[int, Photo]] = {}
    owners, corners = [], []
    for line, cells in read_table(file):
        numbers = _numbers(cells)
        if numbers is None or not (cells[0] and cells[5]):
            if not listed and sum(cell.replace(".", "").isdigit() for cell in cells) < 2:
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
    found = [photo for _, photo in listed.values()]
    usual = (file.parent / "images", file.absolute().parent.parent / "images", photo_folder(file))
    root = Path(photos or next((folder for folder in usual if (folder / found[0].name).exists()), usual[-1]))
    boxes, _ = clipped(Boxes.of(owners, [0] * len(owners), corners), found)
    return Annotations(file, root, found, [Product(1, "object")], boxes)


def read_labels(path: PathLike, photos: PathLike | None = None, clip: bool = True) -> Annotations:
    """Read a COCO file or, going by its suffix, a SKU-110K one."""
    if Path(path).suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_sku110k(path, photos)
    return read_coco(path, photos, clip)
