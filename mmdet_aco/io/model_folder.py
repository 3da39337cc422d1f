"""A MODEL folder: one JSON card, and weights in safetensors or ONNX. Nothing in it is run as code."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ..structures import Product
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
        encoder: The gallery's DINOv2 config. A gallery without one names by colour and size.
        sharpness, brightness: Those of a usual photo from the till, where they are known.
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
    sharpness: float | None = None
    brightness: float | None = None
    runtime: str = "torch"
    count_gain: float = 1.0


class ModelFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not (self.path / CARD).exists():
            hint = f"; did you mean {self.path / 'model'}?" if (self.path / "model" / CARD).exists() else ""
            raise InputError(f"{path}: not a model folder, as it has no {CARD}{hint}")
        fields = read_json(self.file(CARD))
        check_version(self.path / CARD, fields.pop("format_version", None) if isinstance(fields, dict) else None)
        try:
            self.card = ModelCard(**fields | {"products": [Product(**product) for product in fields["products"]]})
            if not (32 <= self.card.long_side <= MAX_SIDE and 0 < self.card.threshold < 1 and self.card.products):
                raise ValueError("long_side, threshold or products is out of range")
        except (TypeError, KeyError, ValueError) as error:
            raise InputError(f"{self.path / CARD}: damaged ({error})") from None

    def file(self, name: str) -> Path:
        file = self.path / name
        if file.resolve().parent != self.path.resolve():
            raise InputError(f"{file}: is a link that leads out of the model folder")
        return file

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        file = self.file(f"{name}.safetensors")
        try:
            return load(read_bytes(file, limit=4 << 30))
        except SafetensorError as error:
            raise InputError(f"{file}: damaged ({error})") from None

    def record(self, name: str, kind: type[Record]) -> Record:
        """A dataclass of arrays, as ``write_arrays`` stored its ``vars``."""
        try:
            return kind(**self.arrays(name))
        except TypeError:
            raise InputError(f"{self.path / name}.safetensors: does not hold a {kind.__name__}") from None


def write_card(folder: Path, card: ModelCard) -> None:
    write_json(folder / CARD, {"format_version": FORMAT_VERSION, **dataclasses.asdict(card)}, indent=1)


def write_arrays(folder: Path, name: str, arrays: Mapping[str, np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    contiguous = {key: np.asarray(value, order="C") for key, value in arrays.items()}
    (folder / f"{name}.safetensors").write_bytes(save(contiguous))
