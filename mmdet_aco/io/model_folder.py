"""A MODEL folder: one JSON card, and weights in safetensors or ONNX. Nothing in it is run as code."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..structures import Product
from . import format_1
from .errors import InputError
from .files import FORMAT_VERSION, PathLike, check_version, read_bytes, read_json, write_json

CARD = "model.json"
MAX_SIDE = 4096

Record = TypeVar("Record")


@dataclass(frozen=True)
class ModelCard:
    """All that a model knows apart from its weights.

    Attributes:
        kind: ``checkout`` or ``shelves``.
        long_side: Photos are resized to this before the detector sees them.
        threshold: The detector's raw score at which a box counts.
        detector, counting_head: mmdet configs.
        count_gain: A factor on the counting head's total.
        item_range: For shelves, the sizes of box, in the detector's pixels, at which it works well.
        encoder: The shape of the gallery's SigLIP or DINOv2. A gallery without one names by colour and size.
        matching, review: The fields of ``MatchPolicy`` and of ``ReviewPolicy``.
        photo_size: The width and height of a usual photo from the till, if that is known.
        runtime: ``torch`` or ``onnx``.
    """

    kind: str
    products: list[Product]
    long_side: int
    threshold: float
    detector: dict[str, Any] = field(repr=False)
    counting_head: dict[str, Any] | None = None
    item_range: list[float] | None = None
    has_gallery: bool = False
    encoder: dict[str, Any] | None = None
    matching: dict[str, Any] | None = None
    review: dict[str, Any] | None = None
    photo_size: list[int] | None = None
    runtime: str = "torch"
    count_gain: float = 1.0


def _checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def _products_checksum(products: list[Product]) -> str:
    """Labels are places in the list of products, so that list is checked like a part of the model."""
    return _checksum(json.dumps([(product.id, product.name) for product in products]).encode())


class ModelFolder:
    """A folder of any format version, seen as today's. ``id`` changes whenever a receipt could."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not (self.path / CARD).exists():
            hint = f"; did you mean {self.path / 'model'}?" if (self.path / "model" / CARD).exists() else ""
            raise InputError(f"{path}: not a model folder, as it has no {CARD}{hint}")
        fields = read_json(self.file(CARD))
        self._version = fields.pop("format_version", None) if isinstance(fields, dict) else None
        check_version(self.path / CARD, self._version)
        self._checksums = fields.pop("checksums", None)
        try:
            gallery = self._stored_arrays("gallery") if self._version == 1 and fields.get("has_gallery") else None
            if self._version == 1:
                fields = format_1.upgraded_card(fields, gallery)
            self.card = ModelCard(**fields | {"products": [Product(**product) for product in fields["products"]]})
            if not (32 <= self.card.long_side <= MAX_SIDE and 0 < self.card.threshold < 1 and self.card.products):
                raise ValueError("long_side, threshold or products is out of range")
            if self._version == 1:
                same_products = gallery is None or len(gallery["usual"]) == len(self.card.products)
            else:
                same_products = self._checksums["products"] == _products_checksum(self.card.products)
                if self.has("gallery") != self.card.has_gallery or (self.card.has_gallery and not self.card.review):
                    raise ValueError("has_gallery or review does not fit the folder's files")
        except InputError:
            raise
        except (TypeError, KeyError, ValueError) as error:
            raise InputError(f"{self.path / CARD}: damaged ({error})") from None
        if not same_products:
            raise InputError(f"{self.path / CARD}: its products are not the ones it was written with; use enroll")
        self.id = hashlib.sha256(read_bytes(self.file(CARD))).hexdigest()[:12]

    def file(self, name: str) -> Path:
        file = self.path / name
        if file.resolve().parent != self.path.resolve():
            raise InputError(f"{file}: is a link that leads out of the model folder")
        return file

    def read(self, name: str) -> bytes:
        data = read_bytes(self.file(name), limit=4 << 30)
        if self._checksums is not None and self._checksums.get(name) != _checksum(data):
            raise InputError(f"{self.path / name}: damaged, or from another model than {CARD}")
        return data

    def has(self, name: str) -> bool:
        """Whether the model has arrays of this name, which some lack."""
        file = f"{name}.safetensors"
        return self.file(file).exists() if self._checksums is None else file in self._checksums

    def _stored_arrays(self, name: str) -> dict[str, np.ndarray]:
        try:
            return load(self.read(f"{name}.safetensors"))
        except SafetensorError as error:
            raise InputError(f"{self.path / name}.safetensors: damaged ({error})") from None

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        arrays = self._stored_arrays(name)
        return format_1.upgraded_arrays(name, arrays) if self._version == 1 else arrays

    def record(self, name: str, kind: type[Record], **others: Any) -> Record:
        """A dataclass of arrays, as ``write_arrays`` stored its ``vars``, and of any ``others`` fields."""
        try:
            return kind(**self.arrays(name), **others)
        except (TypeError, KeyError):
            raise InputError(f"{self.path / name}.safetensors: does not hold a {kind.__name__}") from None

    def policy(self, name: str, kind: type[Record]) -> Record:
        """The dataclass whose fields are in the card under ``name``."""
        fields = getattr(self.card, name) or {}
        try:
            defaults = vars(kind())
            for key, value in fields.items():
                default = defaults.get(key)
                allowed = (
                    str if isinstance(default, str) else int | float if default is not None else int | float | None
                )
                if not isinstance(value, allowed):
                    raise TypeError(f"{key} cannot be {value!r}")
            return kind(**fields)
        except (TypeError, AttributeError) as error:
            raise InputError(f"{self.path / CARD}: damaged ({error})") from None

    def copy_parts(self, out: Path, without: Collection[str] = ()) -> None:
        """Write the arrays and graphs into ``out``, in today's format."""
        out.mkdir(parents=True, exist_ok=True)
        for file in self.path.iterdir():
            if file.suffix == ".safetensors" and file.stem not in without:
                write_arrays(out, file.stem, self.arrays(file.stem))
            elif file.suffix == ".onnx":
                (out / file.name).write_bytes(self.read(file.name))


def write_card(folder: Path, card: ModelCard) -> None:
    """Write it last: it holds a checksum of each part that is in the folder."""
    parts = sorted(file for file in folder.iterdir() if file.suffix in (".safetensors", ".onnx"))
    checksums = {file.name: _checksum(file.read_bytes()) for file in parts} | {
        "products": _products_checksum(card.products)
    }
    fields = {"format_version": FORMAT_VERSION, **dataclasses.asdict(card), "checksums": checksums}
    write_json(folder / CARD, fields, indent=1)


def write_arrays(folder: Path, name: str, arrays: Mapping[str, np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    contiguous = {key: np.asarray(value, order="C") for key, value in arrays.items()}
    (folder / f"{name}.safetensors").write_bytes(save(contiguous))
