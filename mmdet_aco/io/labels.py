"""Labels in any format that is read: every option that takes labels comes through here."""

import os
from dataclasses import replace
from pathlib import Path

from .annotations import Annotations
from .coco import coco_annotations
from .errors import InputError
from .files import PathLike, read_json
from .labelme import is_labelme, read_labelme
from .layouts import Split, part_for
from .photos import SUFFIXES
from .sku110k import read_sku110k
from .yolo import NAME_LISTS, YAML, read_yolo

_DATA_FILES = ("data.yaml", "dataset.yaml")
# What the label files of an exported folder are called: YOLO's, and then COCO files as Roboflow, CVAT, Label Studio
# and labelme's converter write them.
_IN_EXPORTS = (
    *_DATA_FILES,
    *NAME_LISTS,
    "labels/classes.txt",
    "*/_darknet.labels",
    "_annotations.coco.json",
    "*/_annotations.coco.json",
    "annotations/instances_*.json",
    "result.json",
    "annotations.json",
)


def _label_files(folder: Path) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in _IN_EXPORTS)), [])


def _data_file_above(folder: Path) -> Path | None:
    """The ``data.yaml`` of the YOLO set of which this folder is a split, such as ``test`` or ``images/test``."""
    place = Path(os.path.abspath(folder))
    if not ((place / "labels").is_dir() or "images" in place.parts[-2:]):
        return None
    return next((above / name for above in place.parents[:2] for name in _DATA_FILES if (above / name).is_file()), None)


def is_export(folder: Path) -> bool:
    """Whether a folder holds labels, and not just photos."""
    if _label_files(folder) or _data_file_above(folder):
        return True
    if not any(path.is_dir() for path in folder.iterdir()):
        return any(folder.glob("*.json"))
    # labelme names each file after its photo.
    photos = {path.stem for path in folder.iterdir() if path.suffix.lower() in SUFFIXES}
    return any(file.stem in photos for file in folder.glob("*.json"))


def is_labels(path: PathLike) -> bool:
    """Whether a path is that of COCO, YOLO or labelme labels, and not of a table."""
    source = Path(path)
    return source.is_dir() or source.suffix.lower() in (".json", *YAML) or source.name in NAME_LISTS


def _read(source: Path, photos: PathLike | None, split: Split) -> Annotations:
    if source.is_dir():
        if files := _label_files(source):
            parts = {file.relative_to(source).as_posix(): file for file in files}
            return _read(part_for(split, parts, source), photos, split)
        if data_file := _data_file_above(source):
            return replace(read_yolo(data_file, split, source), source=source)
        return read_labelme(source, split, photos)
    if source.name == "obj.data":  # Darknet's settings, beside its names.
        return _read(source.with_name("obj.names"), photos, split)
    suffix = source.suffix.lower()
    if suffix in YAML or source.name in NAME_LISTS:
        return read_yolo(source, split, photos)
    if suffix in (".csv", ".tsv", ".txt", ".xlsx"):
        return read_sku110k(source, photos)
    if suffix == ".zip":
        raise InputError(f"{source}: is an archive; unpack it, and give the folder")
    if suffix == ".xml":
        raise InputError(f"{source}: XML labels are not read; export them as COCO or YOLO")
    content = read_json(source)
    if isinstance(content, list):
        raise InputError(f"{source}: is a list, as results and Label Studio's own JSON are; give COCO or YOLO labels")
    return read_labelme(source, split, photos) if is_labelme(content) else coco_annotations(source, content, photos)


def read_labels(path: PathLike, photos: PathLike | None = None, clip: bool = True, split: Split = "val") -> Annotations:
    """Read COCO, YOLO, labelme or SKU-110K labels, from a file or from the folder that a tool exported.

    Every photo is listed. ``Annotations.to_train_on`` and ``to_score`` leave out those that nobody labelled.

    Args:
        photos: The photos' folder, if it is not where the format puts it.
        clip: Clip boxes to their photos. Scoring leaves them as labelled, as other scorers do.
        split: The part to read, where a set has several.
    """
    labelled = _read(Path(path), photos, split)
    return labelled.clipped() if clip else labelled
