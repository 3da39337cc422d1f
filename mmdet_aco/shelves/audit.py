"""`audit`: rows, facings, share of shelf, gaps and compliance with a planogram, from shelf photos."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..gallery.identify import Identifier
from ..inference.loading import PRINT_ENCODER, open_detector
from ..io.drawing import AMBER, GREEN, RED, draw_boxes
from ..io.errors import InputError
from ..io.exemplars import read_catalogue
from ..io.files import PathLike
from ..io.model_folder import ModelFolder
from ..io.photos import checked_array, in_region, read_photo, size_of
from ..io.planogram import read_planogram, write_planogram
from ..io.spreadsheet import write_rows
from ..synthesis.cutout import SEGMENTER
from .compliance import Compliance, Finding, compare, plan_of
from .layout import shelf_layout
from .naming import name_facings, recognised

UNSUITED = "the model does not suit this photo: label a few like it, and run fit-shelves again"
_VIOLET = 190, 40, 150


def _corners(box: np.ndarray) -> list[int]:
    return box.round().astype(int).tolist()


def in_words(finding: Finding) -> str:
    counts = f" ({finding.found} of {finding.planned})" if finding.planned else f" ({finding.found})"
    return f"{finding.kind.replace('_', ' ')}: {finding.product or 'unknown product'}{counts}"


@dataclass(frozen=True)
class Audit:
    """One photo's facings. A name is None for a product that is not in the catalogue, or without one.

    ``levels`` are the rows as a planogram counts them: joined across bays.
    """

    image: str
    boxes: np.ndarray
    names: list[str | None]
    rows: list[list[int]]
    gaps: list[tuple[int, np.ndarray]]
    confidences: np.ndarray
    gap_confidences: list[float]
    suited: bool
    levels: list[list[int]]
    planogram: Compliance | None

    def shares(self) -> dict[str | None, float]:
        """Each name's share of the width of all facings."""
        widths = self.boxes[:, 2] - self.boxes[:, 0]
        return {
            name: float(widths[[n == name for n in self.names]].sum() / widths.sum()) for name in Counter(self.names)
        }

    def to_json(self) -> dict[str, Any]:
        counts = Counter(self.names)
        facings = [
            {"name": name, "box": _corners(box), "confidence": round(float(confidence), 3)}
            for name, box, confidence in zip(self.names, self.boxes, self.confidences, strict=True)
        ]
        return {
            "image": self.image,
            "suited": self.suited,
            "facings": len(self.names),
            "rows": [[facings[index] for index in row] for row in self.rows],
            "products": {
                name: {"facings": counts[name], "share": round(share, 4)}
                for name, share in self.shares().items()
                if name
            },
            "unknown": counts[None],
            "gaps": [
                {"row": row + 1, "box": _corners(box), "confidence": round(confidence, 3)}
                for (row, box), confidence in zip(self.gaps, self.gap_confidences, strict=True)
            ],
            "planogram": self.planogram.to_json() if self.planogram else None,
        }

    def draw(self, photo: np.ndarray) -> np.ndarray:
        named = any(self.names)
        boxes = [*self.boxes, *(box for _, box in self.gaps)]
        colours = [GREEN if name or not named else AMBER for name in self.names] + [RED] * len(self.gaps)
        captions = [""] * len(self.names) + ["gap"] * len(self.gaps)
        for number, row in enumerate(self.rows, 1):
            for before, index in zip([None, *row], row, strict=False):
                # Beside a planogram's findings, the names of what is right are clutter.
                if before is None or (self.names[index] != self.names[before] and not self.planogram):
                    name = "" if self.planogram else self.names[index] or "?" * named
                    captions[index] = f"{number} " * (before is None) + name
        footer = [] if self.suited else [UNSUITED]
        if self.planogram:
            footer.append(f"Compliance {self.planogram.score:.0%}")
            for number, finding in enumerate(self.planogram.findings, 1):
                footer.append(f"#{number} {in_words(finding)}")
                if finding.box is not None:
                    boxes.append(finding.box)
                    colours.append(_VIOLET)
                    captions.append(f"#{number}")
        return draw_boxes(photo, boxes, captions, colours, footer)

    def write_planogram(self, path: PathLike) -> None:
        """Write the plan with which this shelf complies."""
        if not any(self.names):
            raise InputError(f"{self.image}: shows no product of the catalogue, so it gives no planogram")
        write_planogram(path, plan_of(self.names, self.levels))


def write_csv(path: PathLike, audits: Sequence[Audit]) -> None:
    """Rows for each photo's products, its unknown products and its gaps, and then for its planogram."""
    headings = ["file_name", "rows", "kind", "product", "count", "share"]
    if any(audit.planogram for audit in audits):
        headings += ["row", "position", "planned"]

    def cells(audit: Audit) -> Iterator[list[object]]:
        counts = Counter(audit.names)
        for name, share in audit.shares().items():
            yield ["product" if name else "unknown", name, counts[name], f"{share:.4f}"]
        yield ["gap", "", len(audit.gaps)]
        if not audit.suited:
            yield ["unsuited"]
        if audit.planogram:
            yield ["compliance", "", len(audit.planogram.findings), f"{audit.planogram.score:.4f}"]
            for one in audit.planogram.findings:
                yield [one.kind, one.product, one.found, "", one.row, one.position, one.planned]

    rows = ([audit.image, len(audit.rows), *row] for audit in audits for row in cells(audit))
    write_rows(path, headings, (row + [""] * (len(headings) - len(row)) for row in rows))


class Auditor:
    """A shelf model and, given exemplars, the gallery that names what it finds."""

    def __init__(
        self,
        model: PathLike,
        exemplars: PathLike | None = None,
        photos: PathLike | None = None,
        segmenter: str | None = SEGMENTER,
        encoder: str | None = PRINT_ENCODER,
        planogram: PathLike | None = None,
        region: Sequence[int] | None = None,
        cache: PathLike | None = None,
    ) -> None:
        if planogram and not exemplars:
            raise InputError(f"{planogram}: a planogram needs --exemplars, from which its products are named")
        products = read_catalogue(exemplars, photos).products if exemplars else []
        self.plan, self.region = read_planogram(planogram, products) if planogram else None, region
        self.detector = open_detector(ModelFolder(model), "shelves")
        self.identifier = Identifier(exemplars, photos, segmenter, encoder, cache) if exemplars else None

    def __call__(self, photo: PathLike | np.ndarray, name: str | None = None) -> Audit:
        if not isinstance(photo, np.ndarray):
            name, photo = name or Path(photo).name, read_photo(photo)
        bay = np.ascontiguousarray(in_region(checked_array(photo), self.region, name or "the photo"))
        is_catalogued = partial(recognised, self.identifier, bay) if self.identifier else None
        layout = shelf_layout(bay, self.detector(bay), is_catalogued)
        names: list[str | None] = [None] * len(layout.boxes)
        guesses: list[list[str]] = [[] for _ in names]
        if self.identifier and names:
            names, guesses = name_facings(self.identifier, bay, layout.boxes, layout.rows)
        corner = np.tile((0, 0) if self.region is None else self.region[:2], 2)
        boxes, extent = layout.boxes + corner, np.r_[0, 0, size_of(bay)] + corner
        return Audit(
            image=name or "",
            boxes=boxes,
            names=names,
            rows=layout.rows,
            gaps=[(row, gap.box + corner) for row, gap in layout.gaps],
            confidences=layout.scores,
            gap_confidences=[gap.confidence for _, gap in layout.gaps],
            suited=layout.suited,
            levels=layout.levels,
            planogram=compare(self.plan, layout.levels, boxes, names, guesses, extent) if self.plan else None,
        )
