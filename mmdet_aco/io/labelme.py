"""labelme's own files: a JSON file of shapes for each photo."""

import glob
import os
import posixpath
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from .annotations import Annotations, Photo
from .coco import NOT_PRODUCTS, clean_name, expecting, require_distinct, sized_photo
from .errors import InputError
from .files import PathLike, read_json
from .layouts import Split, base_name, files_for
from .outlines import Outline, from_outlines
from .photos import SUFFIXES


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content and "imagePath" in content


def _points(file: Path, shape: dict[str, Any]) -> np.ndarray:
    kind, points = shape.get("shape_type") or "polygon", np.array(shape["points"], float)
    if kind not in ("polygon", "rectangle", "oriented_rectangle", "rotation", "circle", "mask"):
        raise InputError(f"{file}: {shape['label']} is marked by a {kind}; draw a rectangle or a polygon around it")
    if points.shape[1:] != (2,) or len(points) < (3 if kind == "polygon" else 2) or not np.isfinite(points).all():
        raise InputError(f"{file}: the points of {shape['label']} do not make a {kind}")
    if kind == "circle":  # Its centre, and a point on its edge.
        return points[0] + np.linalg.norm(points[1] - points[0]) * np.array([[-1], [1]])
    return points


def _outlines(file: Path, photo: int, shapes: list[dict[str, Any]]) -> list[Outline]:
    """Shapes with one label and one group id are the parts of one item."""
    items: dict[tuple[str, Any], list[dict[str, Any]]] = {}
    for index, shape in enumerate(shapes):
        group = shape.get("group_id")
        items.setdefault((clean_name(shape["label"] or ""), (index,) if group is None else group), []).append(shape)
    return [
        Outline(
            photo,
            name,
            [_points(file, shape) for shape in parts],
            traced=all(shape.get("shape_type") in (None, "polygon") for shape in parts),
        )
        for (name, _), parts in items.items()
        if name not in NOT_PRODUCTS
    ]


def _photo_name(file: Path, folder: Path, root: Path, image_path: str) -> str:
    """labelme names each file after its photo, so one that was copied or renamed since has a stale ``imagePath``."""
    inside, name = file.parent.relative_to(folder).as_posix(), base_name(image_path)
    names = [image_path.replace("\\", "/"), name]
    if Path(name).stem != file.stem:
        beside = sorted(file.parent.glob(f"{glob.escape(file.stem)}.*"))
        names[:0] = [path.name for path in beside if path.stem == file.stem and path.suffix.lower() in SUFFIXES]
    places = [posixpath.normpath(posixpath.join(inside, one)) for one in names]
    return next((place for place in (*places, name) if os.path.isfile(root / place)), places[-1])


def read_labelme(source: Path, split: Split, photos: PathLike | None = None) -> Annotations:
    """Read one file, or those under a folder. A photo that has no file is not part of the set."""
    folder, candidates = source.parent, [source]
    if source.is_dir():
        folder, candidates = source, natsorted(source.rglob("*.json"))
        candidates = [file for file in candidates if "/." not in f"/{file.relative_to(source).as_posix()}"]
    files = [file for file in candidates if is_labelme(read_json(file))]
    if not files:
        raise InputError(f"{source}: found no COCO, YOLO or labelme labels in it; give the label file itself")
    root, files, outlines = Path(photos or folder), files_for(split, files, folder), []
    listed: list[Photo] = []
    for file in files:
        with expecting(file, "a labelme file"):
            content = read_json(file)
            name = _photo_name(file, folder, root, content["imagePath"])
            outlines += _outlines(file, len(listed), content["shapes"])
            listed.append(sized_photo(file, root, name, name, content.get("imageWidth"), content.get("imageHeight")))
    require_distinct(source, "photo", [photo.name for photo in listed])
    return from_outlines(source, root, files, listed, natsorted({one.name for one in outlines}), outlines)
