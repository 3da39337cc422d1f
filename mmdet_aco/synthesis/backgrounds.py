"""The empty surface, recovered from photos that have products on it."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..io.photos import evenly, read_photo, resize, size_of, with_long_side

_VOTING_SIDE = 96
_TOLERANCE = 14
_SAMPLE_BYTES = 128 << 20


def sample_photos(paths: Sequence[Path], size: tuple[int, int], most: int = 64) -> list[np.ndarray]:
    """Evenly spaced photos at ``size``. One that was taken the other way up is turned, not squeezed."""
    count = min(most, max(12, _SAMPLE_BYTES // (3 * size[0] * size[1])))
    return [upright_for(read_photo(path), size) for path in evenly(paths, count)]


def upright_for(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    crosswise = np.log(pixels.shape[1] / pixels.shape[0]) * np.log(size[0] / size[1]) < -0.01
    return resize(cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE) if crosswise else pixels, size)


def recover_surface(photos: Sequence[np.ndarray]) -> np.ndarray:
    """At each place, the colour on which most photos agree.

    A median needs the surface to show in half of the photos, which the middle of a counter does not.
    Products differ from one another while the surface repeats, so the mode needs far less.
    """
    size = size_of(photos[0])
    small = np.stack([resize(photo, with_long_side(size, _VOTING_SIDE)) for photo in photos]).astype(np.float32)
    exposure = np.median(small.mean(3), axis=(1, 2)) + 1
    gains = (np.median(exposure) / exposure).clip(0.75, 1.33)
    small *= gains[:, None, None, None]
    # Print is busy and surfaces are plain, which settles places where few photos agree.
    busyness = np.stack([cv2.blur(np.abs(cv2.Laplacian(one, -1)).max(2), (5, 5)) for one in small])
    weights = 1 / (1 + (busyness / (np.median(busyness) + 4)) ** 2)
    votes = np.stack([((np.abs(small - one).max(3) < _TOLERANCE) * weights).sum(0) for one in small])
    mode = np.take_along_axis(small, votes.argmax(0)[None, ..., None], 0)
    agrees = np.abs(small - mode).max(3) < 1.5 * _TOLERANCE

    total, weight = np.zeros((size[1], size[0], 3), np.float32), np.zeros((size[1], size[0]), np.float32)
    for photo, gain, mask in zip(photos, gains, agrees, strict=True):
        share = resize(cv2.erode(mask.astype(np.float32), np.ones((3, 3), np.uint8)), size)
        total += photo * (share * gain)[..., None]
        weight += share
    surface = (total / np.maximum(weight, 1e-6)[..., None]).clip(0, 255).astype(np.uint8)
    unseen = weight < max(0.5, 0.08 * len(photos))
    if unseen.all():
        return resize(mode[0].clip(0, 255).astype(np.uint8), size)
    small_size = with_long_side(size, _VOTING_SIDE)
    holes = (resize(unseen.astype(np.float32), small_size) > 0).astype(np.uint8)
    filled = resize(cv2.inpaint(resize(surface, small_size), holes, 5, cv2.INPAINT_TELEA), size)
    return np.where(unseen[..., None], filled, surface)


def foreground(photo: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """Roughly where a photo shows something other than the surface, or a shadow on it."""
    ratio = np.log((photo + np.float32(12)) / (surface + np.float32(12)))
    ratio -= np.median(ratio[::4, ::4], axis=(0, 1)).clip(-0.3, 0.3)
    light = ratio.mean(2)
    changed = (np.ptp(ratio, axis=2) > 0.2) | (light > 0.25) | (light < -0.7)
    mask = cv2.morphologyEx(changed.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
