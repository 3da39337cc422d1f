"""Guesses at the sides of a pack that the catalogue does not show."""

from functools import cache

import cv2
import numpy as np

from ..io.photos import resize, size_of

_PAGE = 224
_PAGES = 16


@cache
def _page(number: int) -> np.ndarray:
    """Small print and a barcode, as 0 for paper and 255 for ink."""
    rng, page = np.random.default_rng(number), np.zeros((_PAGE, _PAGE), np.uint8)
    for y in np.flatnonzero(rng.random(_PAGE // 7) < 0.6).tolist():
        words = "".join(map(chr, rng.integers(48, 122, rng.integers(5, 40))))
        cv2.putText(page, words, (int(rng.integers(15, 70)), 7 * y), cv2.FONT_HERSHEY_SIMPLEX, 0.2, 255, 1, cv2.LINE_AA)
    x, y = rng.integers(40, 130, 2)
    page[y - 3 : y + 25, x - 3 : x + 39] = 0
    page[y : y + 22, x : x + 36] = 255 * rng.integers(2, size=36)
    return page


def guessed_back(sprite: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same outline and rim, around small print on the rim's colour or on a pale label."""
    (width, height), solid = size_of(sprite), (sprite[..., 3] > 127).astype(np.uint8)
    depth = cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inner = depth > depth.max() * rng.uniform(0.15, 0.45)
    if not len(rim := sprite[(depth > 0) & ~inner, :3]):
        return sprite
    paleness = rng.uniform(0.5, 1) * (rng.random() < 1 / 3)
    paper = np.median(rim, axis=0) * (1 - paleness) + 215 * paleness
    side = max(width, height)
    page = resize(_page(int(rng.integers(_PAGES))), (side, side))
    top, left = (side - height) // 2, (side - width) // 2
    ink = page[top : top + height, left : left + width, None] / np.float32(255)
    printed = paper + ink * ((30 if paper.mean() > 90 else 220) - paper)
    blend = cv2.GaussianBlur(inner.astype(np.float32), (0, 0), side / 100)[..., None]
    return np.dstack([(sprite[..., :3] * (1 - blend) + printed * blend).astype(np.uint8), sprite[..., 3]])


def guessed_edge(sprite: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A strip as long as the pack, with its print squeezed, and half of the time faded almost to white."""
    upright = sprite if sprite.shape[0] >= sprite.shape[1] else cv2.rotate(sprite, cv2.ROTATE_90_CLOCKWISE)
    height = upright.shape[0]
    strip = resize(upright, (max(3, round(height * rng.uniform(0.13, 0.35))), height)).copy()
    if rng.random() < 0.5:
        paleness = rng.uniform(0.6, 0.95)
        strip[..., :3] = strip[..., :3] * (1 - paleness) + rng.uniform(170, 240) * paleness
    return strip
