"""labelme's own files: a JSON file of shapes for each photo."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from .annotations import Annotations, Photo
from .coco import NOT_PRODUCTS, clean_name, expecting, sized_photo
from .errors import InputError
from .files import PathLike, read_json
from .layouts import base_name
from .outlines import Outline, from_outlines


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


def read_labelme(source: Path, photos: PathLike | None = None) -> Annotations:
    """Read one file, or all those of a folder. A photo that has no file is not part of the set."""
    folder = source if source.is_dir() else source.parent
    root, files, outlines = Path(photos or folder), [], []
    listed: list[Photo] = []
    for file in natsorted(folder.glob("[!.]*.json")) if source.is_dir() else [source]:
        if not is_labelme(content := read_json(file)):
            continue
        with expecting(file, "a labelme file"):
            name = content["imagePath"].replace("\\", "/")
            name = name if os.path.isfile(root / name) else base_name(name)
            outlines += _outlines(file, len(listed), content["shapes"])
            listed.append(sized_photo(file, root, name, name, content.get("imageWidth"), content.get("imageHeight")))
        files.append(file)
    if not files:
        raise InputError(f"{source}: holds no COCO, YOLO or labelme labels")
    return from_outlines(source, root, files, listed, natsorted({one.name for one in outlines}), outlines)
