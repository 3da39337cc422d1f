"""The catalogue: labelled photos, or a folder with one subfolder of photos per product."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from ..structures import Product
from . import masks as mask_io
from .annotations import Photo
from .coco import clean_name
from .errors import InputError, listing
from .files import PathLike, fingerprint, read_json
from .labels import is_export, read_labels
from .layouts import is_part_of_a_set
from .photos import list_photos, photo_size
from .rpc_names import parse_rpc_name

Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Exemplar:
    """One view of one product. The box and the mask are in the pixels of ``photo.size``."""

    photo: Photo
    label: int
    box: Box | None = None
    mask: mask_io.Rle | None = None


@dataclass(frozen=True)
class Catalogue:
    source: Path
    root: Path
    products: list[Product]
    exemplars: list[Exemplar]

    @property
    def names(self) -> list[str]:
        return [product.name for product in self.products]

    @property
    def labels(self) -> np.ndarray:
        return np.array([exemplar.label for exemplar in self.exemplars], np.int64)

    def path(self, exemplar: Exemplar) -> Path:
        return self.root / exemplar.photo.name

    def fingerprint(self, *settings: object) -> str:
        return fingerprint((self.products, self.exemplars, settings), map(self.path, self.exemplars))


def _from_folders(folder: Path) -> Catalogue:
    if loose := [path.name for path in list_photos(folder) if path.parent == folder]:
        raise InputError(f"{folder}: photos belong in one subfolder per product, but not {listing(loose)}")
    shelves = natsorted(
        (path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__MACOSX"))),
        key=lambda path: clean_name(path.name),
    )
    exemplars: list[Exemplar] = []
    for label, shelf in enumerate(shelves):
        for path in list_photos(shelf, required=False):
            photo = Photo(len(exemplars) + 1, path.relative_to(folder).as_posix(), *photo_size(path))
            exemplars.append(Exemplar(photo, label))
    products = [Product(label + 1, clean_name(shelf.name)) for label, shelf in enumerate(shelves)]
    if exemplars and all(is_part_of_a_set(products[view.label].name) for view in exemplars):
        raise InputError(
            f"{folder}: its subfolders ({listing(product.name for product in products)}) are parts of a data set, "
            "not products. Give its COCO, YOLO or labelme labels, or a folder with one subfolder per product"
        )
    return Catalogue(folder, folder, products, exemplars)


def _from_labels(file: Path, photos: PathLike | None, masks: PathLike | None) -> Catalogue:
    labelled = read_labels(file, photos, split="train").to_train_on()
    labelled.check_photos()
    by_name = read_json(masks) if masks else {}
    if not isinstance(by_name, dict):
        raise InputError(f"{masks}: expected an object that maps file names to COCO masks")
    exemplars = []
    for row in np.concatenate(labelled.rows):
        if labelled.boxes.crowd[row]:
            continue
        photo, label = labelled.photos[labelled.boxes.photo[row]], labelled.boxes.label[row]
        given = (labelled.masks and labelled.masks[row]) or by_name.get(photo.name)
        try:
            mask = mask_io.to_rle(given, photo.size) if given else None
        except ValueError as error:
            raise InputError(f"{file}: the mask of {photo.name} is unusable: {error}") from None
        if mask and not mask_io.area(mask):
            raise InputError(f"{file}: the mask of {photo.name} is empty")
        exemplars.append(Exemplar(photo, int(label), tuple(labelled.boxes.xyxy[row].tolist()), mask))
    # RPC stores barcodes as numbers, which lose a leading 0. Its file names keep it.
    barcodes = {view.barcode.lstrip("0"): view.barcode for p in labelled.photos if (view := parse_rpc_name(p.name))}
    products = [replace(product, sku=barcodes.get(product.sku or "", product.sku)) for product in labelled.products]
    return Catalogue(file, labelled.root, products, exemplars)


def read_catalogue(source: PathLike, photos: PathLike | None = None, masks: PathLike | None = None) -> Catalogue:
    """Read the exemplars, and check that every photo opens and that every product has one.

    Args:
        photos: The folder of labelled photos, if it is not the usual one.
        masks: A JSON object of ready COCO masks by file name, for labels that have none.
    """
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    catalogue = _from_folders(path) if path.is_dir() and not is_export(path) else _from_labels(path, photos, masks)
    shown = {exemplar.label for exemplar in catalogue.exemplars}
    if missing := [name for label, name in enumerate(catalogue.names) if label not in shown]:
        raise InputError(f"{path}: no usable view of {listing(missing)}")
    if not shown:
        raise InputError(f"{path}: no products")
    return catalogue
