"""The model folder that is served. It is read once, and never written to."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from ..gallery.enroll import _TURNS as TURNS
from ..gallery.gallery import Crops
from ..gallery.views import Camera, Views, view_catalogue
from ..io import masks as mask_io
from ..io.annotations import Photo
from ..io.exemplars import Catalogue, Exemplar
from ..io.files import PathLike
from ..io.model_folder import ModelFolder
from ..io.photos import read_photo, size_of
from ..structures import Product
from ..synthesis.pictures import read_pictures
from ..till.checkout import Till

# One row of ``Views``, less its label and scatter.
Row = dict[str, np.ndarray]


def packed_row(views: Views, row: int) -> bytes:
    return save({name: column[[row]] for name, column in vars(views).items() if name not in ("label", "scatter")})


def unpacked_row(data: bytes) -> Row:
    return load(data)


def views_of(rows: Sequence[Row], labels: Sequence[int], scatter: np.ndarray) -> Views:
    """Of at least one row."""
    columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    return Views(label=np.array(labels, np.int64), scatter=scatter, **columns)


def cutout_exemplar(folder: Path, name: str, png: bytes, label: int) -> Exemplar:
    """Write a cut-out into a catalogue's folder."""
    (folder / name).write_bytes(png)
    sprite = read_photo(folder / name, alpha=True)
    mask = mask_io.encode(sprite[..., 3] > 127)
    return Exemplar(Photo(name, name, *size_of(sprite)), label, mask_io.bounds(mask), mask)


class ShopModel:
    """``id`` is the same for a model and its ONNX export, since either can use what the other has learnt."""

    def __init__(self, path: PathLike) -> None:
        self.folder, self.reader = ModelFolder(path), Till(path).reader
        self.can_learn, self.pictures = self.folder.card.has_gallery, read_pictures(self.folder)
        digest = hashlib.sha256(json.dumps([product.name for product in self.folder.card.products]).encode())
        if self.can_learn:
            self.views, self._camera = self.folder.record("views", Views), self.folder.record("camera", Camera)
            self.crops = self.folder.record("crops", Crops) if self.folder.has("crops") else None
            digest.update(self.views.features.tobytes())
            digest.update(self.crops.features.tobytes() if self.crops else b"")
        self.id = digest.hexdigest()[:16]

    def view_cutout(self, png: bytes) -> bytes:
        """A cut-out as this till would see it: a ``packed_row``."""
        encoder = self.reader.quick_encoder or self.reader.encoder
        with tempfile.TemporaryDirectory() as scratch:
            exemplar = cutout_exemplar(Path(scratch), "cutout.png", png, 0)
            catalogue = Catalogue(Path(scratch), Path(scratch), [Product(1, "")], [exemplar])
            return packed_row(view_catalogue(catalogue, encoder, self._camera, TURNS, backs=False), 0)

    def with_photos(self, own: Views, rows: Sequence[Row], labels: Sequence[int]) -> Views:
        """``own``, which is part of the model's views, and added photos that it does not have already."""
        if not rows:
            return own
        # A photo's own scatter is megabytes. Each is taken to vary as the model's own photos do.
        added = views_of(rows, labels, self.views.scatter * np.float32(len(rows) / (~self.views.is_correction).sum()))
        # Nothing says that two of them were taken from one distance.
        groups = max(1, self.views.scale_group.max()) + 1 + np.arange(len(rows))
        return Views.join([own, replace(added, scale_group=groups).without_repeats_of(own)])
