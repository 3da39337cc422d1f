"""Names for facings, from the gallery of `identify`."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..gallery.calibration import typical_scores
from ..gallery.identify import Identifier
from ..io.photos import resize
from .rows import Row

_THUMBNAIL, _SHIFT, _CELLS = 40, 4, 8
# The most by which two facings of one product differ: in log size, and in any cell of their thumbnails, in Lab.
_SIZE_GAP, _COLOUR_GAP = 0.12, 14


def _pixels(photo: np.ndarray, box: np.ndarray) -> np.ndarray:
    left, top = np.floor(box[:2]).astype(int).clip(0, (photo.shape[1] - 1, photo.shape[0] - 1))
    return photo[top : max(top + 1, round(box[3])), left : max(left + 1, round(box[2]))]


def _look_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two crops agree all over, once they are aligned. Flavours may differ in only a patch of their print."""
    if abs(np.log(np.divide(first.shape, second.shape))).max() > _SIZE_GAP:
        return False
    one, other = (cv2.cvtColor(resize(crop, (_THUMBNAIL,) * 2), cv2.COLOR_BGR2Lab) for crop in (first, second))
    inner = other[_SHIFT:-_SHIFT, _SHIFT:-_SHIFT]
    left, top = cv2.minMaxLoc(cv2.matchTemplate(one, inner, cv2.TM_SQDIFF))[2]
    gaps = np.linalg.norm(cv2.absdiff(one[top : top + len(inner), left : left + len(inner)], inner), axis=2)
    return bool(resize(gaps, (_CELLS, _CELLS)).max() < _COLOUR_GAP)


def recognised(identifier: Identifier, photo: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which boxes surely show a product of the catalogue."""
    matches, policy = identifier.match_crops([_pixels(photo, box) for box in boxes]), identifier.gallery.policy
    return matches.known(policy) & matches.clear(policy)


def name_facings(
    identifier: Identifier, photo: np.ndarray, boxes: np.ndarray, rows: Sequence[Row]
) -> tuple[list[str | None], list[list[str]]]:
    """Each facing's name if that is sure, and otherwise the products that it may be.

    Describing is slow, so a run of facings that look alike is named by its first.
    """
    crops: list[np.ndarray] = []
    run_of = np.zeros(len(boxes), int)
    for index in (index for row in rows for index in row):
        crop = _pixels(photo, boxes[index])
        if not (crops and _look_alike(crops[-1], crop)):
            crops.append(crop)
        run_of[index] = len(crops) - 1
    matches, policy = identifier.match_crops(crops), identifier.gallery.policy
    # A product that is in the photo shows how well its own facings score, which another flavour does not reach.
    matches = replace(matches, typical=typical_scores(matches, 1)[matches.labels])[run_of]
    close = (matches.scores > matches.best[:, None] - policy.min_margin) & matches.known(policy)[:, None]
    options = [
        [identifier.products[label].name for label in row[ok]] for row, ok in zip(matches.labels, close, strict=True)
    ]
    return [one[0] if len(one) == 1 else None for one in options], [one if len(one) > 1 else [] for one in options]
