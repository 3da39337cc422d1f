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


def _by_id(path: PathLike, photos: Sequence[Photo], rows: Rows) -> list[int]:
    given, ids = [row["image_id"] for row in rows], [photo.id for photo in photos]
    wanted = set(map(id_text, set(given)))
    if not wanted <= set(map(id_text, ids)):
        stems = [_ultralytics_id(photo.name) for photo in photos]
        if wanted <= set(stems):  # Older versions of Ultralytics write no file_name.
            return positions(path, "file stem", stems, given)
    return positions(path, "image_id", ids, given)


def _labels(path: PathLike, truth: Annotations, rows: Rows) -> list[int]:
    if rows and "file_name" in rows[0]:
        if len(truth.products) == 1:
            return [0] * len(rows)
        if "category_name" in rows[0]:
            return positions(path, "category_name", truth.names, [row["category_name"] for row in rows])
    ids, given = [product.id for product in truth.products], [row["category_id"] for row in rows]
    # Ultralytics numbers classes from 1, and Label Studio's COCO export of the same project from 0.
    if (
        set(ids) == set(range(len(ids)))
        and 0 not in given
        and all(
            "file_name" in row and id_text(row.get("image_id")) == _ultralytics_id(row["file_name"]) for row in rows
        )
    ):
        ids = [int(id_) + 1 for id_ in ids]
    return positions(path, "category_id", ids, given)


def read_results(path: PathLike, truth: Annotations) -> Boxes:
    """Read scored boxes for ``truth``'s photos. Rows that carry a ``file_name`` are matched by it.

    Boxes in the photos that the truth sets aside are passed over.
    """
    rows, photos = read_json(path), [*truth.photos, *truth.set_aside]
    with expecting(path, "a COCO result file"):
        if not isinstance(rows, list):
            raise InputError(f"{path}: not a COCO result file, which is a list of scored boxes")
        owners = (_by_file_name if rows and "file_name" in rows[0] else _by_id)(path, photos, rows)
        boxes = Boxes.of(owners, _labels(path, truth, rows), corners(path, rows), [row["score"] for row in rows])
    if boxes.score.ndim != 1 or not np.isfinite(boxes.score).all():
        raise InputError(f"{path}: a score is not a finite number")
    return boxes[boxes.photo < len(truth.photos)] if truth.set_aside else boxes
