"""YOLO's labels: a text file for each photo, and the classes' names in a ``data.yaml`` or in a list."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from .annotations import Annotations, Photo
from .coco import clean_name, expecting
from .errors import InputError
from .files import PathLike, read_bytes
from .layouts import Split, files_for, is_absolute, part_for, split_named
from .outlines import Outline, from_outlines
from .photos import list_photos, photo_size, readable_photos

NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels")
YAML = (".yaml", ".yml")
# A box may overhang its photo. One that is given in pixels goes much further.
_OVERHANG = 0.5


def _lines(file: Path) -> list[str]:
    try:
        return [line.strip() for line in read_bytes(file).decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None


def _settings(file: Path) -> dict[str, Any]:
    try:
        # This loader builds no objects, and leaves names such as "no" and "007" as text.
        content = yaml.load(read_bytes(file, limit=2**24), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file}: not valid YAML ({' '.join(str(error).split())})") from None
    if not isinstance(content, dict) or not isinstance(content.get("names"), list | dict):
        raise InputError(f"{file}: not a YOLO data file, which lists its classes under names")
    return {key: value for key, value in content.items() if value not in ("", "null", "~")}


def _names(file: Path, names: Any) -> list[str]:
    if isinstance(names, dict):
        if set(names) != set(map(str, range(len(names)))):
            raise InputError(f"{file}: the classes under names must be numbered from 0, with no gap")
        names = [names[str(index)] for index in range(len(names))]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{file}: a class under names is not a name")
    return list(map(clean_name, names))


def _existing(bases: list[Path], entry: str) -> Path:
    """Roboflow starts each path with a ``../`` too many, CVAT with a ``data/``, and a moved set with its old place."""
    entry = entry.replace("\\", "/")
    names = [entry.removeprefix("../"), entry, entry.removeprefix("data/")]
    if is_absolute(entry):
        # A last part alone, such as ``images``, could be another split's.
        parts = entry.split("/")
        names += ["/".join(parts[first:]) for first in range(1, len(parts) - (split_named(parts[-1]) is None))]
    places = (base / name for name in names for base in bases)
    return Path(os.path.abspath(next(filter(os.path.exists, places), bases[0] / names[0])))


def _photos_of_split(file: Path, settings: dict[str, Any], split: Split) -> list[Path]:
    """A split is one or more folders, or text files that list photos."""
    parts = {key: value for key, value in settings.items() if value and (split_named(key) or key == "default")}
    if not parts:
        raise InputError(f"{file}: names no train or val photos")
    # A set that has moved still has its old path in the file.
    bases, entries = [file.parent / settings.get("path", ""), file.parent], part_for(split, parts, file)
    paths = []
    for entry in [entries] if isinstance(entries, str) else entries:
        if (place := _existing(bases, entry)).is_file():
            paths += [_existing([place.parent, *bases], line) for line in _lines(place) if line]
        elif place.is_dir():
            paths += list_photos(place)
        else:
            raise InputError(f"{file}: names {entry}, and there is no such folder or file")
    return paths


def _photos_around(names: Path, split: Split) -> list[Path]:
    """Those under a list of names, or under the folder above it if it lies with the labels."""
    folder = Path(os.path.abspath(names)).parent
    folder = folder.parent if folder.name == "labels" else folder
    return files_for(split, list_photos(folder), folder)


def _label_file(photo: Path) -> Path | None:
    """It has ``labels`` for the last ``images`` in the photo's path, or else lies beside the photo."""
    before, images, after = photo.as_posix().rpartition("/images/")
    places = [Path(f"{before}/labels/{after}"), photo] if images else [photo]
    return next((file for place in places if (file := place.with_suffix(".txt")).is_file()), None)


def _outlines(file: Path, photo: int, size: tuple[int, int], names: list[str], keypoints: bool) -> list[Outline]:
    outlines, seen = [], {""}
    for number, line in enumerate(_lines(file), 1):
        if line in seen:  # Ultralytics drops a repeated line too.
            continue
        seen.add(line)
        try:
            label, *numbers = map(float, line.split()[: 5 if keypoints else None])
            points = np.reshape(numbers, (-1, 2))
        except ValueError:
            points = np.zeros((0, 2))
        if len(points) < 2:
            raise InputError(f"{file}, line {number}: expected a class and then x, y, width, height, or a polygon")
        if not (label.is_integer() and 0 <= label < len(names)):
            raise InputError(f"{file}, line {number}: class {label:g} is not one of the {len(names)} that have names")
        if not (abs(points - 0.5) <= 0.5 + _OVERHANG).all() or (len(points) == 2 and points[1].min() < 0):
            raise InputError(f"{file}, line {number}: positions and sizes must be fractions of the photo, from 0 to 1")
        if len(points) == 2:
            points = points[0] + points[1] * np.array([[-0.5], [0.5]])
        # Four points are a rotated box, which is no mask.
        outlines.append(Outline(photo, names[int(label)], [points * size], traced=len(points) not in (2, 4)))
    return outlines


def _sizes(paths: list[Path]) -> dict[Path, tuple[int, int]]:
    try:
        return {path: photo_size(path) for path in paths}
    except InputError:
        return {path: photo_size(path) for path in readable_photos(paths)}


def read_yolo(file: Path, split: Split, photos: PathLike | None = None) -> Annotations:
    """Read one split. Class ``c`` has the id ``c + 1``, as in Ultralytics' results, and a photo's id is its name.

    Args:
        file: A ``data.yaml``, or one of ``NAME_LISTS``.
        photos: A folder of the set's photos, in place of the split.
    """
    settings = _settings(file) if file.suffix.lower() in YAML else {}
    with expecting(file, "a YOLO data file"):
        names = _names(file, settings["names"] if settings else "\n".join(_lines(file)).rstrip().split("\n"))
        if photos:
            paths = list_photos(os.path.abspath(photos))
        else:
            paths = _photos_of_split(file, settings, split) if settings else _photos_around(file, split)
    if not (sizes := _sizes(paths)):
        raise InputError(f"{file}: lists no photos")
    root = Path(os.path.commonpath([path.parent for path in sizes]))
    listed, files, outlines = list[Photo](), [file], []
    for path, size in sizes.items():
        if labels := _label_file(path):
            files.append(labels)
            outlines += _outlines(labels, len(listed), size, names, "kpt_shape" in settings)
        name = path.relative_to(root).as_posix()
        listed.append(Photo(name, name, *size))
    if len(files) == 1:
        raise InputError(f"{file}: no photo in {root} has a text file of labels, beside it or in a labels folder")
    labelled = from_outlines(file, root, files, listed, names, outlines)
    # Label Studio, which adds these notes, writes an empty file for a photo that nobody has labelled.
    return replace(labelled, boxless="unfinished") if file.with_name("notes.json").exists() else labelled
