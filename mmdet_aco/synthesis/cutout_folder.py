"""`cutout`: the exemplars with a mask each, and a contact sheet to check them by."""

import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..io import masks as mask_io
from ..io.coco import box_rows, write_coco
from ..io.drawing import GREEN, RED, draw_boxes
from ..io.exemplars import Catalogue, read_catalogue
from ..io.files import CACHE, PathLike, atomic, job_folder
from ..io.photos import size_of, write_photo
from .cutout import SEGMENTER, CutOuts, cut_out
from .sprites import load_sprite, paste

DOUBTFUL = 0.6
_CELL, _COLUMNS, _SHEET = 200, 8, 96


def contact_sheet(cut: CutOuts, most: int = _SHEET) -> np.ndarray:
    """The cut-outs on a chequered ground, the most doubtful first."""
    order = np.argsort(cut.confidence, kind="stable")[:most]
    y, x = np.ogrid[: -(-len(order) // _COLUMNS) * _CELL, : _COLUMNS * _CELL]
    sheet = np.where(((x // 10 + y // 10) % 2)[..., None], (215, 190, 215), (180, 150, 180)).astype(np.uint8)
    cells, captions = [], []
    for place, index in enumerate(order):
        view = cut.catalogue.exemplars[index]
        assert view.box is not None
        sprite = load_sprite(cut.catalogue, view, (_CELL - 50) / max(np.subtract(view.box[2:], view.box[:2])))
        (width, height), top, left = size_of(sprite), place // _COLUMNS * _CELL, place % _COLUMNS * _CELL
        paste(sheet[top + 44 : top + 44 + height, left + 10 : left + 10 + width], sprite)
        cells.append(np.array([left, top, left + _CELL - 1, top + _CELL - 1]))
        captions.append(view.photo.name[-24:])
    colours = [RED if cut.confidence[index] < DOUBTFUL else GREEN for index in order]
    return draw_boxes(sheet, cells, captions, colours, text_size=13)


def write_cutouts(catalogue: Catalogue, file: Path) -> None:
    """Write a cut-out catalogue as a COCO file, with its photos linked or copied into the folder beside it."""
    views: dict[str, list[int]] = {}
    for index, view in enumerate(catalogue.exemplars):
        views.setdefault(view.photo.name, []).append(index)

    def record(name: str, indices: list[int]) -> tuple:
        shown = [catalogue.exemplars[index] for index in indices]
        inside = Path(*(part for part in Path(name).parts if part not in ("..", Path(name).anchor)))
        if not (target := file.with_suffix("") / inside).exists():
            with atomic(target) as scratch:
                with suppress(OSError):  # A hard link cannot cross file systems.
                    os.link(catalogue.path(shown[0]), scratch)
                if not scratch.exists():
                    shutil.copy2(catalogue.path(shown[0]), scratch)
        masks = [view.mask for view in shown if view.mask]
        ids = [catalogue.products[view.label].id for view in shown]
        rows = box_rows(
            np.array([view.box for view in shown]),
            ids,
            segmentation=masks,
            area=list(map(mask_io.area, masks)),
        )
        return replace(shown[0].photo, name=inside.as_posix()), rows

    write_coco(file, catalogue.products, (record(name, indices) for name, indices in views.items()))


def cutout(
    exemplars: PathLike, out: PathLike, photos: PathLike | None = None, segmenter: str | None = SEGMENTER
) -> CutOuts:
    """Write ``out/cutouts.json`` and ``out/contact_sheet.jpg``. Run again, it continues."""
    catalogue = read_catalogue(exemplars, photos)
    with job_folder(out, "cutout", catalogue.fingerprint(segmenter)) as folder:
        cut = cut_out(catalogue, folder / CACHE, segmenter)
        write_cutouts(cut.catalogue, folder / "cutouts.json")
        write_photo(folder / "contact_sheet.jpg", contact_sheet(cut))
    return cut
