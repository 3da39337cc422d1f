"""Flagged baskets, kept as a COCO data set for a person to correct.

A basket is one JPEG file that is written once. Its comment holds the till's guess, the reasons and the time, so they
go wherever a labelling tool copies the photo. ``flagged.json`` belongs to the person: tills only add to it.
"""

import hashlib
import json
import logging
import os
import re
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ..ops.boxes import areas
from ..structures import Product
from .annotations import Annotations
from .coco import CocoDocument, clean_name
from .errors import InputError
from .files import PathLike
from .photos import photo_comment, size_of, write_commented_jpeg
from .tables import read_table

log = logging.getLogger(__name__)

CONFIRMED = "confirmed.txt"
# A name holds the time, a random part and a digest of the guessed products. Labelling tools add to either end of it.
_NAME = re.compile(r"basket_\d{8}T\d{12}Z_[0-9a-f]{6}_(?P<digest>[0-9a-f]{6})")
_NAME_IN_0_1 = re.compile(r"basket_\d{6}(?!\d)")
# The field of flagged.json with every basket that it was ever given, by which a deleted one stays deleted.
_GIVEN = "baskets_given"
_LOCK_SECONDS = 5
# A tool that cuts a box's corner and its width to whole pixels moves the far side by up to this.
_ROUNDING_PX = 2.0


@dataclass(frozen=True)
class Guess:
    """What the till made of a basket. Boxes are x1, y1, x2, y2 in a photo of ``size``."""

    size: tuple[int, int]
    boxes: list[list[float]]
    names: list[str]
    reasons: list[str]
    time: str

    @classmethod
    def in_photo(cls, path: Path) -> "Guess | None":
        try:
            return cls(**json.loads(photo_comment(path)))
        except (ValueError, TypeError):
            return None


def _digest(names: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(map(clean_name, names))).encode()).hexdigest()[:6]


def _baskets_in(file_names: Sequence[Any]) -> set[str]:
    return {found[0] for name in file_names if (found := _NAME.search(str(name)))}


class FlaggedBaskets:
    """``flagged.json`` and ``flagged/`` in a folder, which several tills may share.

    A failure to save is logged and never raised, since the receipt matters more.
    """

    def __init__(self, folder: PathLike, products: Sequence[Product]) -> None:
        self.file, self.photos = Path(folder, "flagged.json"), Path(folder, "flagged")
        self.names = [product.name for product in products]
        if in_the_way := [path for path in (self.photos, *self.photos.parents) if path.is_file()]:
            raise InputError(f"{in_the_way[0]}: is a file, so flagged baskets cannot be saved in it")
        if self.photos.is_dir():
            self._update_list()  # A till may have been killed between saving a photo and listing it.

    def add(
        self, pixels: np.ndarray, boxes: Sequence[np.ndarray], names: Sequence[str], reasons: Sequence[str]
    ) -> None:
        """Save a basket: its BGR photo, a box and a product's name for each item, and why it needs review."""
        now, size = datetime.now(timezone.utc), size_of(pixels)
        corners = np.array(boxes, float).reshape(-1, 4).clip(0, size * 2).round(2)
        inside = np.flatnonzero(areas(corners) > 0).tolist()
        time = now.astimezone().isoformat(timespec="seconds")
        guess = Guess(size, corners[inside].tolist(), [names[row] for row in inside], list(reasons), time)
        photo = self.photos / f"basket_{now:%Y%m%dT%H%M%S%f}Z_{secrets.token_hex(3)}_{_digest(guess.names)}.jpg"
        try:
            write_commented_jpeg(photo, pixels, json.dumps(asdict(guess)).encode())
        except (OSError, ValueError) as error:
            log.warning("%s: a flagged basket was not saved: %s", self.photos, error)
            return
        self._update_list()

    def _update_list(self) -> None:
        try:
            with FileLock(self.file.with_name(".flagged.lock"), timeout=_LOCK_SECONDS):
                self._list_new_photos()
        except (OSError, InputError) as error:
            log.warning("%s; flagged baskets are kept in %s, and will be listed later", error, self.photos)

    def _list_new_photos(self) -> None:
        document = CocoDocument(self.file)
        stems = [name.removesuffix(".jpg") for name in os.listdir(self.photos) if name.endswith(".jpg")]
        saved = set(filter(_NAME.fullmatch, stems))
        listed = _baskets_in(document.file_names)
        if isinstance(document.content.get(_GIVEN), list):
            given = _baskets_in(document.content[_GIVEN])
        else:
            # A labelling tool's export lacks the field. The tool has seen the baskets up to the newest that it lists.
            newest = max(listed, default="")
            given = {name for name in saved if name <= newest}
        photos = [self.photos / f"{name}.jpg" for name in sorted(saved - listed - given)]
        new = {photo: guess for photo in photos if (guess := Guess.in_photo(photo))}
        if not new:
            return
        document.add_products(self.names)
        for photo, guess in new.items():
            about = {"date_captured": guess.time, "reasons": guess.reasons}
            document.add_photo(photo, guess.size, np.array(guess.boxes), guess.names, **about)
        document.content[_GIVEN] = sorted(given | listed | {photo.stem for photo in new})
        document.save()


def _is_unchanged(labelled: Annotations, photo: int, digest: str) -> bool:
    """Whether a photo's labels are still the till's guess, whatever their order, ids, rounding and scale."""
    boxes = labelled.boxes[labelled.rows[photo]]
    names = [labelled.products[label].name for label in boxes.label]
    if _digest(names) != digest:
        return False
    guess = Guess.in_photo(labelled.path(photo))
    if guess is None or not names:
        return True  # A tool that saves the photo anew drops its comment. The products are then all to go by.
    scale = np.tile(np.divide(labelled.photos[photo].size, guess.size), 2)
    shifts = np.abs(boxes.xyxy[:, None] - np.array(guess.boxes) * scale).max(axis=2)
    same_name = np.array(names)[:, None] == np.array([clean_name(name) for name in guess.names])
    same = same_name & (shifts <= _ROUNDING_PX)
    return bool(same.any(axis=0).all() and same.any(axis=1).all())


def without_guesses(labelled: Annotations) -> Annotations | None:
    """The labelled photos, less those that a till saved and nobody has corrected. None if that leaves none.

    A guess counts as labelled once a box or a name differs, or once ``confirmed.txt`` beside the file names its photo.
    """
    confirmations = labelled.source.with_name(CONFIRMED)
    rows = read_table(confirmations) if confirmations.exists() else []
    confirmed = _baskets_in([cell for row in rows for cell in row.cells])
    kept = []
    for index, photo in enumerate(labelled.photos):
        basket = _NAME.search(photo.name)
        if not basket or basket[0] in confirmed or not _is_unchanged(labelled, index, basket["digest"]):
            kept.append(index)
    if guesses := len(labelled.photos) - len(kept):
        log.warning(
            "%s: %d of %d photos are set aside, because they are still the till's own guesses. "
            "To confirm a right guess, move one of its boxes by a few pixels, or add the photo's name to %s",
            *(labelled.source, guesses, len(labelled.photos), confirmations),
        )
    if older := sum(bool(_NAME_IN_0_1.search(photo.name)) for photo in labelled.photos):
        log.warning(
            "%s: %d photos are from version 0.1, which kept no record of its guesses, so they count as corrected",
            *(labelled.source, older),
        )
    return labelled.subset(kept) if kept else None
