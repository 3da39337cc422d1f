"""The one-page HTML report of `fit` and `fit-shelves`."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment

from .drawing import AMBER, GREEN, draw_boxes
from .files import atomic
from .photos import encode_photo, evenly, read_photo, resize, size_of, with_long_side
from .pseudo_labels import PseudoLabel

_SHOWN = 6


@dataclass(frozen=True)
class Section:
    """Pictures are pairs of pixels and a caption. Curves map a title to a value for each stage."""

    title: str
    text: Sequence[str] = ()
    pictures: Sequence[tuple[np.ndarray, str]] = ()
    curves: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    wide: bool = False


def _data_url(pixels: np.ndarray, long_side: int) -> str:
    small = resize(pixels, with_long_side(size_of(pixels), min(long_side, max(pixels.shape))))
    return "data:image/jpeg;base64," + base64.b64encode(encode_photo(small, quality=80)).decode()


def write_report(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    shown = [section for section in sections if section.text or section.pictures or section.curves]
    with atomic(path) as scratch:
        scratch.write_text(
            template.render(title=title, sections=shown, data_url=_data_url), "utf-8", "backslashreplace"
        )


def items_only(photo: np.ndarray, boxes: np.ndarray, backdrop: np.ndarray | None = None) -> np.ndarray:
    """The photo within these boxes, on grey or on a ``backdrop``, since a checkout photo may show customers."""
    shown = np.full_like(photo, 200) if backdrop is None else resize(backdrop, size_of(photo)).copy()
    for left, top, right, bottom in boxes.round().astype(int).clip(0):
        shown[top:bottom, left:right] = photo[top:bottom, left:right]
    return shown


def round_sections(stages: Mapping[str, Mapping[str, Any]], labels: Sequence[PseudoLabel]) -> list[Section]:
    """Curves over the stages, and some of the photos that the last labelling accepted and rejected."""
    titles = {
        "accepted": "Photos accepted",
        "items": "Items accepted",
        "threshold": "Threshold",
        "count_gap": "Count error",
        "cAcc": "Validation cAcc",
    }
    curves = {title: {name: row[key] for name, row in stages.items() if key in row} for key, title in titles.items()}

    def pictures(chosen: list[PseudoLabel]) -> list[tuple[np.ndarray, str]]:
        return [
            (
                draw_boxes(
                    items_only(read_photo(label.path, label.size), label.boxes),
                    [*label.boxes, *label.doubtful],
                    colours=[GREEN] * len(label.boxes) + [AMBER] * len(label.doubtful),
                ),
                ": ".join(filter(None, (label.path.name, label.rejected))),
            )
            for label in evenly(chosen, _SHOWN)
        ]

    return [
        Section("After each stage", curves={title: values for title, values in curves.items() if values}),
        Section("Accepted photos", pictures=pictures([label for label in labels if not label.rejected])),
        Section("Rejected photos", pictures=pictures([label for label in labels if label.rejected])),
    ]
