"""`audit`: rows, facings, share of shelf and gaps from shelf photos."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..gallery.calibration import fit_gallery, typical_scores
from ..gallery.catalogue_views import view_catalogue
from ..gallery.gallery import real_crops
from ..gallery.views import Camera
from ..inference.loading import ENCODER, open_detector
from ..io.drawing import AMBER, GREEN, RED, draw_boxes
from ..io.exemplars import read_catalogue
from ..io.files import PathLike
from ..io.model_folder import ModelFolder
from ..io.photos import read_photo
from ..io.spreadsheet import write_rows
from ..synthesis.cutout import SEGMENTER, cut_out
from ..synthesis.photometric import NEUTRAL
from .layout import facings, row_gaps, shelf_rows

_TURNS = 16


@dataclass(frozen=True)
class Audit:
    """One photo's facings. A name is None for a product that is not in the catalogue, or without one."""

    image: str
    boxes: np.ndarray
    names: list[str | None]
    rows: list[list[int]]
    gaps: list[tuple[int, np.ndarray]]

    def shares(self) -> dict[str | None, float]:
        """Each name's share of the width of all facings."""
        widths = self.boxes[:, 2] - self.boxes[:, 0]
        return {
            name: float(widths[[n == name for n in self.names]].sum() / widths.sum()) for name in Counter(self.names)
        }

    def to_json(self) -> dict[str, Any]:
        corners, counts = self.boxes.round().astype(int).tolist(), Counter(self.names)
        return {
            "image": self.image,
            "facings": len(self.names),
            "rows": [[{"name": self.names[index], "box": corners[index]} for index in row] for row in self.rows],
            "products": {
                name: {"facings": counts[name], "share": round(share, 4)}
                for name, share in self.shares().items()
                if name
            },
            "unknown": counts[None],
            "gaps": [{"row": row + 1, "box": box.round().astype(int).tolist()} for row, box in self.gaps],
        }

    def draw(self, photo: np.ndarray) -> np.ndarray:
        named = any(self.names)
        colours = [GREEN if name or not named else AMBER for name in self.names] + [RED] * len(self.gaps)
        captions = [""] * len(self.names) + ["gap"] * len(self.gaps)
        for number, row in enumerate(self.rows, 1):
            for before, index in zip([None, *row], row, strict=False):
                if before is None or self.names[index] != self.names[before]:
                    captions[index] = f"{number} " * (before is None) + (self.names[index] or "?" * named)
        return draw_boxes(photo, [*self.boxes, *(box for _, box in self.gaps)], captions, colours)


def write_csv(path: PathLike, audits: Iterable[Audit]) -> None:
    """A row for each product in each photo, then one for its unknown products and one for its gaps."""

    def rows() -> Iterator[list[object]]:
        for audit in audits:
            start, counts = [audit.image, len(audit.rows)], Counter(audit.names)
            for name, share in audit.shares().items():
                yield [*start, "product" if name else "unknown", name or "", counts[name], f"{share:.4f}"]
            yield [*start, "gap", "", len(audit.gaps), ""]

    write_rows(path, ["file_name", "rows", "kind", "product", "count", "share"], rows())


class Auditor:
    """A shelf model and, given exemplars, a gallery that names what it finds."""

    def __init__(
        self,
        model: PathLike,
        exemplars: PathLike | None = None,
        photos: PathLike | None = None,
        segmenter: str | None = SEGMENTER,
        encoder: str | None = ENCODER,
    ) -> None:
        self.catalogue = read_catalogue(exemplars, photos) if exemplars else None
        self.detector, self.encoder, self.gallery = open_detector(ModelFolder(model), "shelves"), None, None
        if self.catalogue:
            if encoder:
                from ..inference.loading import pretrained_by_kind

                self.encoder = pretrained_by_kind(encoder)[0]
            with tempfile.TemporaryDirectory() as scratch:
                cut = cut_out(self.catalogue, Path(scratch), segmenter).catalogue
            camera = Camera.of(np.full((8, 8, 3), 70, np.uint8), NEUTRAL)
            # Shelved products face the front.
            self.gallery = fit_gallery(view_catalogue(cut, self.encoder, camera, _TURNS, backs=False))

    def _names(self, photo: np.ndarray, boxes: np.ndarray) -> list[str | None]:
        if not (self.gallery and self.catalogue and len(boxes)):
            return [None] * len(boxes)
        # Shelf photos are taken from any distance, so size says nothing.
        crops = real_crops(photo, boxes, self.encoder)
        matches = self.gallery.match(replace(crops, sides=np.full_like(crops.sides, np.nan)))
        matches = replace(matches, typical=typical_scores(matches, 1)[matches.labels])
        sure = matches.known(self.gallery.policy) & matches.clear(self.gallery.policy)
        return [
            self.catalogue.products[label].name if ok else None
            for label, ok in zip(matches.labels[:, 0], sure, strict=True)
        ]

    def __call__(self, photo: PathLike | np.ndarray, name: str | None = None) -> Audit:
        if not isinstance(photo, np.ndarray):
            name, photo = name or Path(photo).name, read_photo(photo)
        found = self.detector(photo).sure
        boxes = facings(photo, found.boxes, found.scores)
        rows = shelf_rows(boxes)
        return Audit(name or "", boxes, self._names(photo, boxes), rows, row_gaps(boxes, rows))
