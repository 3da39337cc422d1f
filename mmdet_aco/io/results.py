"""COCO result files, as `detect`, mmdet and Ultralytics write them."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from .annotations import Annotations, Boxes, Photo
from .coco import corners, expecting, id_text, positions
from .errors import InputError, listing
from .files import PathLike, read_json
from .layouts import base_name

Rows = list[dict[str, Any]]


def _ultralytics_id(file_name: str) -> str:
    """Its ``image_id`` is the file's stem, as a number if it is one, and has nothing to do with the truth's ids."""
    stem = PurePosixPath(base_name(file_name)).stem
    return str(int(stem)) if stem.isdecimal() else stem


def _by_file_name(path: PathLike, photos: Sequence[Photo], rows: Rows) -> list[int]:
    """Either file may give more of a photo's path than the other."""
    namesakes: dict[str, list[int]] = {}
    for index, photo in enumerate(photos):
        namesakes.setdefault(base_name(photo.name), []).append(index)

    def position(name: str, image_id: Any) -> int:
        found, name = namesakes.get(base_name(name), []), name.replace("\\", "/")
        if len(found) > 1:
            same_end = [index for index in found if f"/{name}".endswith(f"/{photos[index].name}")]
            # A stem that is a number could pass for an id.
            is_id = id_text(image_id) != _ultralytics_id(name)
            same_id = [index for index in found if is_id and id_text(photos[index].id) == id_text(image_id)]
            if not (same_end or same_id):
                raise InputError(f"{path}: {name} may be any of {listing(photos[index].name for index in found)}")
            return max(same_end or same_id, key=lambda index: len(photos[index].name))
        if not found:
            raise InputError(f"{path}: has boxes with an unknown file_name: {name}")
        return found[0]

    keys = [(row["file_name"], row.get("image_id")) for row in rows]
    known = {key: position(*key) for key in dict.fromkeys(keys)}
    if len({(name, index) for (name, _), index in known.items()}) > len(set(known.values())):
        raise InputError(f"{path}: names photos that differ in their folder alone, and the truth has only one of them")
    return [known[key] for key in keys]


def _ids_are_stems(photos: Sequence[Photo], rows: Rows) -> bool:
    """Older versions of Ultralytics write no ``file_name``."""
    wanted = set(map(id_text, {row["image_id"] for row in rows}))
    ids, stems = {id_text(photo.id) for photo in photos}, {_ultralytics_id(photo.name) for photo in photos}
    return not wanted <= ids and wanted <= stems


def _ultralytics_ids(path: PathLike, ids: list[Any], given: set[Any], is_old: bool) -> list[Any]:
    """What its results call the truth's categories. It numbers classes from 1, and its older versions from 0."""
    first = next((first for first in (0, 1) if set(ids) == set(range(first, first + len(ids)))), None)
    if first is None:
        return ids
    if is_old and not given & {0, len(ids)}:
        raise InputError(
            f"{path}: Ultralytics' older results number classes from 0 or from 1, and these could be either; "
            "write them again with a version that adds file_name"
        )
    return [int(id_) - first + (0 not in given) for id_ in ids]


def _labels(path: PathLike, truth: Annotations, rows: Rows, by_name: bool, by_stem: bool) -> list[int]:
    if by_name or by_stem:
        if len(truth.products) == 1:
            return [0] * len(rows)
        if "category_name" in rows[0]:
            return positions(path, "category_name", truth.names, [row["category_name"] for row in rows])
    ids, given = [product.id for product in truth.products], [row["category_id"] for row in rows]
    if by_stem or (by_name and all(id_text(row.get("image_id")) == _ultralytics_id(row["file_name"]) for row in rows)):
        ids = _ultralytics_ids(path, ids, set(given), is_old=by_stem)
    return positions(path, "category_id", ids, given)


def read_results(path: PathLike, truth: Annotations) -> Boxes:
    """Read scored boxes for ``truth``'s photos. Rows that carry a ``file_name`` are matched by it.

    Boxes in the photos that the truth sets aside are passed over.
    """
    rows, photos = read_json(path), [*truth.photos, *truth.set_aside]
    with expecting(path, "a COCO result file"):
        if not isinstance(rows, list):
            raise InputError(f"{path}: not a COCO result file, which is a list of scored boxes")
        by_name = any("file_name" in row for row in rows)
        by_stem = not by_name and _ids_are_stems(photos, rows)
        if by_name:
            owners = _by_file_name(path, photos, rows)
        else:
            ids = [_ultralytics_id(photo.name) if by_stem else photo.id for photo in photos]
            owners = positions(path, "file stem" if by_stem else "image_id", ids, [row["image_id"] for row in rows])
        labels = _labels(path, truth, rows, by_name, by_stem)
        boxes = Boxes.of(owners, labels, corners(path, rows), [row["score"] for row in rows])
    if boxes.score.ndim != 1 or not np.isfinite(boxes.score).all():
        raise InputError(f"{path}: a score is not a finite number")
    return boxes[boxes.photo < len(truth.photos)] if truth.set_aside else boxes
