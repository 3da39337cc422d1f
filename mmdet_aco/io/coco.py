"""COCO annotation files, as people and labelling tools write them."""

import json
import os
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted

from ..ops.boxes import to_xywh
from ..structures import Product
from .annotations import MAX_PRODUCTS, Annotations, Boxes, Photo
from .errors import InputError, listing
from .files import FORMAT_VERSION, PathLike, atomic, check_version, fingerprint, read_json
from .layouts import locate_photos
from .photos import as_text, is_stored_sideways, photo_size

# labelme's lists of labels start with these.
NOT_PRODUCTS = ("__ignore__", "_background_")
# pycocotools and some importers look these up, even if they are empty.
_HEADER = {"format_version": FORMAT_VERSION, "info": {}, "licenses": []}


def clean_name(name: object) -> str:
    """One spelling for a product's name: macOS decomposes accents in folder names, and editors add spaces."""
    return unicodedata.normalize("NFC", as_text(str(name))).strip()


@contextmanager
def expecting(path: PathLike, what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path}: not {what}: the field {error} is missing") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: not {what}: a field has the wrong form ({error})") from None


def id_text(id_: object) -> str:
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


def require_distinct(path: PathLike, kind: str, ids: Sequence[Any]) -> None:
    if repeated := [id_ for id_, times in Counter(map(id_text, ids)).items() if times > 1]:
        raise InputError(f"{path}: repeats the {kind} {listing(repeated)}")


def positions(path: PathLike, kind: str, known: Sequence[Any], wanted: list[Any]) -> list[int]:
    """Where each wanted id stands among the known ones. ``7``, ``7.0`` and ``"7"`` are the same id."""
    require_distinct(path, kind, known)
    by_text = {id_text(id_): index for index, id_ in enumerate(known)}
    position = {id_: by_text.get(id_text(id_), -1) for id_ in set(wanted)}
    if unknown := [id_ for id_, index in position.items() if index < 0]:
        raise InputError(f"{path}: has boxes with an unknown {kind}: {listing(natsorted(unknown, key=str))}")
    return list(map(position.__getitem__, wanted))


def corners(path: PathLike, rows: list[dict[str, Any]]) -> np.ndarray:
    sides = [row["bbox"] for row in rows]
    if set(map(len, sides)) - {4} or not set(map(type, sides)) <= {list}:
        raise InputError(f"{path}: a bbox is not the four numbers x, y, width, height")
    boxes = np.fromiter(chain.from_iterable(sides), float, 4 * len(sides)).reshape(-1, 4)
    if len(bad := np.flatnonzero(~np.isfinite(boxes).all(1) | (boxes[:, 2:] < 0).any(1))):
        raise InputError(f"{path}: the bbox {sides[bad[0]]} is negative in size or not finite")
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def as_drawn(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Annotations with what CVAT means by them.

    It marks every item that was painted as a mask ``iscrowd``, which to COCO is a region to ignore. Its rows have
    ``attributes``, and a file of nothing but such masks cannot mean regions either. It gives a rotated box as it was
    before turning about its centre.
    """

    def is_painted(row: dict[str, Any]) -> bool:
        return row.get("iscrowd") in (1, "1") and isinstance(row.get("segmentation"), dict)

    only_masks = all(map(is_painted, rows))

    def mended(row: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(attributes := row.get("attributes"), dict):
            return row | {"iscrowd": 0} if only_masks else row
        if is_painted(row):
            return row | {"iscrowd": 0}
        if (degrees := float(attributes.get("rotation") or 0)) and not row.get("segmentation"):
            corner, sides = np.array(row["bbox"], float).reshape(2, 2)
            angle = np.radians(degrees)
            extent = sides * abs(np.cos(angle)) + sides[::-1] * abs(np.sin(angle))
            return row | {"bbox": np.r_[corner + (sides - extent) / 2, extent].round(6).tolist()}
        return row

    return list(map(mended, rows))


def sized_photo(source: Path, root: Path, id_: Any, name: str, width: Any, height: Any, level: Any = None) -> Photo:
    """A photo as a label file lists it. A size that the file leaves null is read from the photo."""
    if width is None or height is None:
        try:
            width, height = photo_size(root / name)
        except InputError as error:
            raise InputError(f"{source}: gives no size for {name}, and {error}") from None
    photo = Photo(id_, name, int(width), int(height), level and str(level))
    if not 0 < min(photo.size) <= max(photo.size) < 2**20:
        raise InputError(f"{source}: gives {name} the size {photo.width}x{photo.height}")
    return photo


def _is_label_studios(file: Path, content: dict[str, Any]) -> bool:
    info = content.get("info")
    return (
        file.name == "result.json"
        or (isinstance(info, dict) and info.get("contributor") == "Label Studio")
        or any(image["width"] is None or "label-studio" in image["file_name"] for image in content["images"])
    )


def _upright(root: Path, photos: list[Photo], boxes: Boxes, from_label_studio: bool) -> list[Photo]:
    """Label Studio gives a phone's portrait photo the size at which it is stored, and boxes where they were drawn.

    Another tool may have ignored the EXIF for the boxes too. Its sizes are only turned if a box shows that it did not.
    """

    def is_unturned(photo: Photo) -> bool:
        with suppress(InputError):
            return is_stored_sideways(root / photo.name) and photo_size(root / photo.name) == photo.size[::-1]
        return False

    if not from_label_studio:
        sizes, ends = np.array([photo.size for photo in photos]).reshape(-1, 2)[boxes.photo], boxes.xyxy[:, 2:]
        only_fits_turned = (ends > 1.05 * sizes).any(1) & (ends <= sizes[:, ::-1] + 1).all(1)
        if not any(is_unturned(photos[index]) for index in np.unique(boxes.photo[only_fits_turned])):
            return photos
    return [replace(one, width=one.height, height=one.width) if is_unturned(one) else one for one in photos]


def _products(path: Path, content: dict[str, Any], used: set[str]) -> list[Product]:
    categories = content["categories"]
    if len(categories) > MAX_PRODUCTS:
        raise InputError(f"{path}: more than the limit of {MAX_PRODUCTS:,} products")
    barcodes = {row.get("category_id"): row.get("code") for row in content.get("__raw_Chinese_name_df", ())}
    # Roboflow lists the project itself as a category, and as the supercategory of the others.
    parents = {row.get("supercategory") for row in categories if str(row["id"]) != "0"}
    products = []
    for row in categories:
        is_parent = str(row["id"]) == "0" and row["name"] in parents
        if id_text(row["id"]) not in used and (is_parent or row["name"] in NOT_PRODUCTS):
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
    require_distinct(path, "product name", [product.name for product in products])
    return natsorted(products, key=lambda product: product.name)


def read_coco(path: PathLike, photos: PathLike | None = None, clip: bool = True) -> Annotations:
    """Read a COCO file. The arguments are those of ``labels.read_labels``."""
    labelled = coco_annotations(Path(path), read_json(path), photos)
    return labelled.clipped() if clip else labelled


def coco_annotations(file: Path, content: Any, photos: PathLike | None = None) -> Annotations:
    """The set that a COCO file's content describes, with its boxes unclipped."""
    with expecting(file, "a COCO annotation file"):
        if is_ours := "format_version" in content:
            check_version(file, content["format_version"])
        images, rows = content["images"], as_drawn(content["annotations"])
        from_label_studio = not is_ours and _is_label_studios(file, content)
        root, names = locate_photos(file, [image["file_name"].replace("\\", "/") for image in images], photos)
        image_ids, category_ids = ([row[key] for row in rows] for key in ("image_id", "category_id"))
        listed, unopened, boxed = [], [], set(map(id_text, set(image_ids)))
        for image, name in zip(images, names, strict=True):
            if image["width"] is None and id_text(image["id"]) not in boxed and not os.path.isfile(root / name):
                unopened.append(Photo(image["id"], name, 0, 0))  # Nobody labelled it, and it was not exported.
            else:
                about = image["width"], image["height"], image.get("level")
                listed.append(sized_photo(file, root, image["id"], name, *about))
        products = _products(file, content, set(map(id_text, set(category_ids))))
        boxes = Boxes.of(
            positions(file, "image id", [photo.id for photo in listed], image_ids),
            positions(file, "category id", [product.id for product in products], category_ids),
            corners(file, rows),
            crowd=[row.get("iscrowd") in (1, "1") for row in rows],
        )
        # RPC writes [[]] where it has no mask.
        masks = [None if (mask := row.get("segmentation")) in ([], [[]]) else mask for row in rows]
    listed = _upright(root, listed, boxes, from_label_studio)
    boxless: Any = "empty" if is_ours else "unfinished" if from_label_studio else "unknown"
    return Annotations(file, root, listed, products, boxes, masks, boxless, unopened)


def box_rows(boxes: np.ndarray, category_ids: Iterable[Any], **columns: Sequence[Any]) -> list[dict[str, Any]]:
    """COCO's rows for one photo's boxes. Each keyword adds a field, with a value for every box."""
    sides = to_xywh(np.asarray(boxes, float).reshape(-1, 4)).round(2).tolist()
    return [
        {"category_id": id_, "bbox": side, **{key: values[row] for key, values in columns.items()}}
        for row, (id_, side) in enumerate(zip(category_ids, sides, strict=True))
    ]


def _annotation(id_: int, image_id: Any, row: dict[str, Any]) -> dict[str, Any]:
    area = round(row["bbox"][2] * row["bbox"][3], 2)
    return {"id": id_, "image_id": image_id, "area": area, "iscrowd": 0, "segmentation": [], **row}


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
        file.write(json.dumps(_HEADER | {"categories": categories}).removesuffix("}") + ',\n"images": [')
        written = 0
        for index, (photo, rows) in enumerate(records):
            id_ = photo.id if isinstance(photo.id, int) else index + 1  # CVAT takes whole numbers alone.
            image = present(id=id_, file_name=photo.name, width=photo.width, height=photo.height, level=photo.level)
            file.write((",\n" if index else "\n") + json.dumps(image))
            for row in rows:
                written += 1
                tail.write((",\n" if written > 1 else "\n") + json.dumps(_annotation(written, id_, row)))
        file.write('],\n"annotations": [')
        tail.seek(0)
        shutil.copyfileobj(tail, file)
        file.write("]}\n")


def _free_ids(rows: list[dict[str, Any]]) -> Iterator[int]:
    """Whole numbers from 1, as labelling tools want them, above every id of the rows."""
    ids = (id_text(row.get("id")) for row in rows)
    return count(1 + max((int(id_) for id_ in ids if id_.isdecimal()), default=0))


class CocoDocument:
    """A COCO file to add photos to, which need not exist yet. All that it holds is kept, known fields or not."""

    def __init__(self, file: Path) -> None:
        self.file, self._version = file, self._version_of(file)
        empty: Any = _HEADER | {"categories": [], "images": [], "annotations": []}
        self.content: dict[str, Any] = read_json(file) if self._version else empty
        labelled = coco_annotations(file, self.content)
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
