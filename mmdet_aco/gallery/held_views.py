"""A catalogue photo as its product looks when it is held up to a camera, in a hand and in front of other goods."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..io.photos import size_of
from ..synthesis.sprites import paste, turned

# In degrees. Most items are held about upright, and the others any way up.
_TILT, _UPRIGHT = 15, 0.75
_SKIN = np.array([95, 125, 185])


def _lay(canvas: np.ndarray, sprite: np.ndarray, centre: np.ndarray) -> None:
    paste(canvas, cv2.warpAffine(sprite, np.c_[np.eye(2), centre - np.divide(size_of(sprite), 2)], size_of(canvas)))


def on_white(sprite: np.ndarray, side: int) -> np.ndarray:
    canvas = np.full((side, side, 3), 255, np.uint8)
    _lay(canvas, sprite, np.full(2, side / 2))
    return canvas


def held_up(
    sprite: np.ndarray, others: Sequence[np.ndarray], side: int, upright: bool, rng: np.random.Generator
) -> np.ndarray:
    """A square view. The sprites are about ``side`` pixels long."""
    canvas = np.full((side, side, 3), (rng.uniform(40, 190) + rng.normal(0, 12, 3)).clip(0, 255), np.uint8)
    for index in rng.integers(len(others), size=rng.integers(8)):
        _lay(canvas, turned(others[index], rng.normal(0, 25), rng.uniform(0.25, 0.45)), rng.uniform(0, side, 2))
    canvas = cv2.GaussianBlur(canvas, (0, 0), side / 112)
    degrees = rng.normal(0, _TILT) if upright else rng.uniform(45, 315)
    item = turned(sprite, degrees, rng.uniform(0.8, 1.25), float(np.exp(rng.normal(0, 0.1))))
    _lay(canvas, item, side * rng.normal(0.5, 0.05, 2))
    if rng.random() < 0.6:
        thumb, axes = (side * rng.uniform((0.2, 0.6), (0.4, 1))).astype(int), (side // 4, side // 14)
        cv2.ellipse(
            canvas, thumb.tolist(), axes, rng.uniform(-70, 0), 0, 360, (_SKIN * rng.uniform(0.5, 1.1)).tolist(), -1
        )
    light = rng.uniform(0.6, 1) * np.exp(rng.normal(0.1, 0.1) * np.array([-1.5, -0.3, 0.3]))
    return cv2.GaussianBlur((canvas * light).clip(0, 255).astype(np.uint8), (0, 0), rng.uniform(0.3, 1))


def held_views(
    sprite: np.ndarray, others: Sequence[np.ndarray], side: int, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """The packshot, and then ``count`` views."""
    return [
        on_white(sprite, side),
        *(held_up(sprite, others, side, turn < _UPRIGHT * count, rng) for turn in range(count)),
    ]
