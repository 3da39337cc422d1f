"""COCO annotation files and COCO result files."""

import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from natsort import natsorted

from ..ops.boxes import to_xywh
from ..structures import Product
from .annotations import MAX_PRODUCTS, Annotations, Boxes, Photo, clipped
from .errors import InputError, listing
from .files import FORMAT_VERSION, PathLike, atomic, check_version, fingerprint, read_json
from .photos import as_text


def clean_name(name: object) -> str:
    """One spelling for a product's name: macOS decomposes accents in folder names, and editors add spaces."""
    return unicodedata.normalize("NFC", as_text(str(name))).strip()


def photo_folder(file: Path) -> Path:
    """The folder beside a COCO file that its name gives, or else the file's own folder."""
    folder = file.with_name(file.stem.removeprefix("instances_") or file.stem)
    return folder if folder.is_dir() else file.parent


@contextmanager
def _expecting(path: PathLike, what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: not {what}: the field {error} is missing") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: not {what}: a field has the wrong form ({error})") from None


def _id_text(id_: object) -> str:
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


def _positions(path: PathLike, kind: str, known: Sequence[Any], wanted: list[Any]) -> list[int]:
    """Where each wanted id stands among the known ones. ``7``, ``7.0`` and ``"7"`` are the same id."""
    by_text = {_id_text(id_): index for index, id_ in enumerate(known)}
    if len(by_text) < len(known):
        repeated = [id_ for id_, times in Counter(map(_id_text, known)).items() if times > 1]
        raise InputError(f"{path}: repeats the {kind} {listing(repeated)}")
    position = {id_: by_text.get(_id_text(id_), -1) for id_ in set(wanted)}
    if unknown := [id_ for id_, index in position.items() if index < 0]:
        raise InputError(f"{path}: has boxes with an unknown {kind}: {listing(natsorted(unknown, key=str))}")
    return list(map(position.__getitem__, wanted))


def _corners(path: PathLike, rows: list[dict[str, Any]]) -> np.ndarray:
    sides = [row["bbox"] for row in rows]
    if set(map(len, sides)) - {4} or not set(map(type, sides)) <= {list}:
        raise InputError(f"{path}: a bbox is not the four numbers x, y, width, height")
    boxes = np.fromiter(chain.from_iterable(sides), float, 4 * len(sides)).reshape(-1, 4)
    if len(bad := np.flatnonzero(~np.isfinite(boxes).all(1) | (boxes[:, 2:] < 0).any(1))):
        raise InputError(f"{path}: the bbox {sides[bad[0]]} is negative in size or not finite")
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def _photo(path: Path, root: Path, image: dict[str, Any]) -> Photo:
    name = image["file_name"].replace("\\", "/")
    if re.match(r"[A-Za-z]:/|/", name) and not (root / name).exists():
        name = PureWindowsPath(name).name
    level = image.get("level")
    photo = Photo(image["id"], name, int(image["width"]), int(image["height"]), level and str(level))
    if not 0 < min(photo.size) <= max(photo.size) < 2**20:
        raise InputError(f"{path}: gives {name} the size {photo.width}x{photo.height}")
    return photo


def _products(path: Path, content: dict[str, Any], used: set[str]) -> list[Product]:
    categories = content["categories"]
    if len(categories) > MAX_PRODUCTS:
        raise InputError(f"{path}: more than the limit of {MAX_PRODUCTS:,} products")
    barcodes = {row.get("category_id"): row.get("code") for row in content.get("__raw_Chinese_name_df", ())}
    # Roboflow lists the project itself as a category, and as the supercategory of the others.
    parents = {row.get("supercategory") for row in categories if str(row["id"]) != "0"}
    products = []
    for row in categories:
        if str(row["id"]) == "0" and "0" not in used and row["name"] in parents:
            continue
        if row["name"] is None or not clean_name(row["name"]):
            raise InputError(f"{path}: the category {row['id']} has no name")
        sku, size = row.get("sku", barcodes.get(row["id"])), row.get("size_mm")
        if size is not None and not 0 < float(size) < np.inf:
            raise InputError(f"{path}: the size_mm of {row['name']} must be above zero")
        group = row.get("supercategory")
        products.append(
            Product(
                row["id"],
                clean_name(row["name"]),
                group and str(group),
                sku and str(sku),
                size and float(size),
            )
        )
    _positions(path, "product name", [product.name for product in products], [])
    return natsorted(products, key=lambda product: product.name)


def read_coco(path: PathLike, photos: PathLike | None = None, clip: bool = True) -> Annotations:
    """Read a COCO file.

    Args:
        photos: The photos' folder, if it is not the one that ``photo_folder`` gives.
        clip: Clip boxes to their photos. Scoring leaves them as labelled, as other scorers do.
    """
    return _annotations(Path(path), read_json(path), photos, clip)


def _annotations(file: Path, content: Any, photos: PathLike | None, clip: bool) -> Annotations:
    root = Path(photos) if photos else photo_folder(file)
    with _expecting(file, "a COCO annotation file"):
        if "format_version" in content:
            check_version(file, content["format_version"])
        listed = [_photo(file, root, image) for image in content["images"]]
        rows = content["annotations"]
        category_ids = [row["category_id"] for row in rows]
        products = _products(file, content, set(map(str, set(category_ids))))
        boxes = Boxes.of(
            _positions(file, "image id", [photo.id for photo in listed], [row["image_id"] for row in rows]),
            _positions(file, "category id", [product.id for product in products], category_ids),
            _corners(file, rows),
            crowd=[row.get("iscrowd") in (1, "1") for row in rows],
        )
        # RPC writes [[]] where it has no mask.
        masks = [None if (mask := row.get("segmentation")) in ([], [[]]) else mask for row in rows]
    if listed and not photos and not (root / listed[0].name).exists() and (file.parent / listed[0].name).exists():
        root = file.parent
    if clip:
        boxes, kept = clipped(boxes, listed)
        masks = [masks[row] for row in kept]
    return Annotations(file, root, listed, products, boxes, masks)


def read_results(path: PathLike, truth: Annotations) -> Boxes:
    """Read scored boxes for ``truth``'s photos. Rows that carry a ``file_name`` are matched by it."""
    rows = read_json(path)
    with _expecting(path, "a COCO result file"):
        if not isinstance(rows, list):
            raise InputError(f"{path}: not a COCO result file, which is a list of scored boxes")
        photos: Sequence[Any]
        products: Sequence[Any]
        if rows and "file_name" in rows[0] and "category_name" in rows[0]:
            photo_key, photos = "file_name", [photo.name for photo in truth.photos]
        else:
            photo_key, photos = "image_id", [photo.id for photo in truth.photos]
        if photo_key == "file_name" and len(truth.products) > 1:
            label_key, products = "category_name", truth.names
        else:
            label_key, products = "category_id", [product.id for product in truth.products]
        one_class = photo_key == "file_name" and len(truth.products) == 1
        boxes = Boxes.of(
            _positions(path, photo_key, photos, [row[photo_key] for row in rows]),
            [0] * len(rows) if one_class else _positions(path, label_key, products, [r[label_key] for r in rows]),
            _corners(path, rows),
            [row["score"] for row in rows],
        )
    if boxes.score.ndim != 1 or not np.isfinite(boxes.score).all():
        raise InputError(f"{path}: a score is not a finite number")
    return boxes


def box_rows(boxes: np.ndarray, category_ids: Iterable[Any], **columns: Sequence[Any]) -> list[dict[str, Any]]:
    """COCO's rows for one photo's boxes. Each keyword adds a field, with a value for every box."""
    sides = to_xywh(np.asarray(boxes, float).reshape(-1, 4)).round(2).tolist()
    return [
        {"category_id": id_, "bbox": side, **{key: values[row] for key, values in columns.items()}}
        for row, (id_, side) in enumerate(zip(category_ids, sides, strict=True))
    ]


def _annotation(id_: int, image_id: Any, row: dict[str, Any]) -> dict[str, Any]:
    area = round(row["bbox"][2] * row["bbox"][3], 2)
    return {"id": id_, "image_id": image_id, "area": area, "iscrowd": 0, **row}


def write_coco(
    path: PathLike, products: Sequence[Product], records: Iterable[tuple[Photo, list[dict[str, Any]]]]
) -> None:
    """Write photos with their ``box_rows``. Streams, so memory does not grow with the set."""

    def present(**fields: Any) -> dict[str, Any]:
        return {key: value for key, value in fields.items() if value is not None}

    categories = [present(id=p.id, name=p.name, supercategory=p.group, sku=p.sku, size_mm=p.size_mm) for p in products]
    with (
        atomic(path) as scratch,
        scratch.open("w") as file,
        tempfile.TemporaryFile("w+", dir=scratch.parent) as tail,
    ):
        file.write(f'{{"format_version": {FORMAT_VERSION}, "categories": {json.dumps(categories)},\n"images": [')
        written = 0
        for index, (photo, rows) in enumerate(records):
            image = present(
                id=photo.id, file_name=photo.name, width=photo.width, height=photo.height, level=photo.level
            )
            file.write((",\n" if index else "\n") + json.dumps(image))
            for row in rows:
                written += 1
                tail.write((",\n" if written > 1 else "\n") + json.dumps(_annotation(written, photo.id, row)))
        file.write('],\n"annotations": [')
        tail.seek(0)
        shutil.copyfileobj(tail, file)
        file.write("]}\n")


def _free_ids(rows: list[dict[str, Any]]) -> Iterator[int]:
    """Whole numbers from 1, as labelling tools want them, above every id of the rows."""
    ids = (_id_text(row.get("id")) for row in rows)
    return count(1 + max((int(id_) for id_ in ids if id_.isdecimal()), default=0))


class CocoDocument:
    """A COCO file to add photos to, which need not exist yet. All that it holds is kept, known fields or not."""

    def __init__(self, file: Path) -> None:
        self.file, self._version = file, self._version_of(file)
        empty: Any = {"format_version": FORMAT_VERSION, "categories": [], "images": [], "annotations": []}
        self.content: dict[str, Any] = read_json(file) if self._version else empty
        labelled = _annotations(file, self.content, None, clip=False)
        self.file_names, self._root = [photo.name for photo in labelled.photos], labelled.root
        self._category_ids = {product.name: product.id for product in labelled.products}
        self._ids = {part: _free_ids(self.content[part]) for part in ("categories", "images", "annotations")}

    @staticmethod
    def _version_of(file: Path) -> str | None:
        return fingerprint(None, [file]) if file.exists() else None

    def add_products(self, names: Iterable[str]) -> None:
        for name in map(clean_name, names):
            if name not in self._category_ids:
                self._category_ids[name] = next(self._ids["categories"])
                self.content["categories"].append({"id": self._category_ids[name], "name": name})

    def add_photo(
        self, path: Path, size: tuple[int, int], boxes: np.ndarray, names: Sequence[str], **fields: Any
    ) -> None:
        self.add_products(names)
        image_id, name = next(self._ids["images"]), Path(os.path.relpath(path, self._root)).as_posix()
        self.content["images"].append({"id": image_id, "file_name": name, "width": size[0], "height": size[1]} | fields)
        for row in box_rows(boxes, [self._category_ids[clean_name(name)] for name in names]):
            self.content["annotations"].append(_annotation(next(self._ids["annotations"]), image_id, row))

    def save(self) -> None:
        """Write the file, an entry a line, unless someone else has saved it since it was read."""

        def laid_out(value: Any) -> str:
            if isinstance(value, list):
                return "[\n" + ",\n".join(map(json.dumps, value)) + "]"
            return json.dumps(value)

        parts = [f"{json.dumps(key)}: {laid_out(value)}" for key, value in self.content.items()]
        with atomic(self.file) as scratch:
            scratch.write_text("{" + ",\n".join(parts) + "}\n", encoding="utf-8")
            if self._version_of(self.file) != self._version:
                raise InputError(f"{self.file}: was saved by someone else meanwhile")
