"""The model folder that is served. It is read once, and never written to."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ..gallery.catalogue_views import turns_for, view_catalogue
from ..gallery.enroll import review_after_enrolment, with_added
from ..gallery.gallery import Crops
from ..gallery.pictures import read_pictures
from ..gallery.views import Camera, Views
from ..io import masks as mask_io
from ..io.annotations import Photo
from ..io.exemplars import Catalogue, Exemplar
from ..io.files import PathLike
from ..io.model_folder import ModelFolder
from ..io.photos import read_photo, size_of
from ..io.report import items_only
from ..structures import Product
from ..till.checkout import Till
from ..till.policy import ReviewPolicy

# The ``features`` and ``outlines`` of one row of ``Views``.
Row = dict[str, np.ndarray]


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
            self.policy_after_enrolment = ReviewPolicy(**review_after_enrolment(self.folder))
            digest.update(self.views.features.tobytes())
            digest.update(self.crops.features.tobytes() if self.crops else b"")
        self.id = digest.hexdigest()[:16]

    def view_cutout(self, png: bytes) -> bytes:
        """A cut-out as this till would see it: a ``Row``, in safetensors."""
        encoder = self.reader.quick_encoder or self.reader.encoder
        with tempfile.TemporaryDirectory() as scratch:
            exemplar = cutout_exemplar(Path(scratch), "cutout.png", png, 0)
            catalogue = Catalogue(Path(scratch), Path(scratch), [Product(1, "")], [exemplar])
            views = view_catalogue(catalogue, encoder, self._camera, turns_for(1, encoder), backs=False)
        return save({"features": views.features, "outlines": views.outlines})

    def items_alone(self, photo: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """What lies in the boxes, on the model's picture of the empty counter. Nothing else of the photo is in it."""
        return items_only(photo, boxes, self._camera.surface)

    def with_photos(self, own: Views, rows: Sequence[Row], labels: Sequence[int]) -> Views:
        """``own``, which is part of the model's views, and added photos that it does not have already."""
        if not rows:
            return own
        features, outlines = (np.concatenate([row[name] for row in rows]) for name in ("features", "outlines"))
        # Nothing says that two of them were taken from one distance.
        groups = max(1, self.views.scale_group.max()) + 1 + np.arange(len(rows))
        # A photo's own scatter is megabytes. Each is taken to vary as the model's own photos do.
        scatter = self.views.scatter * np.float32(len(rows) / self.views.scatter_count)
        return with_added(own, Views.of(np.array(labels, np.int64), features, outlines, groups, scatter))
