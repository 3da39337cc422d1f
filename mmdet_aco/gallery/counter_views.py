"""A cut-out as it may lie on a counter: rotated, relit and partly covered."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..inference.crops import crop
from ..io.photos import resize, size_of
from ..synthesis.photometric import CameraResponse, PhotometricRenderer
from ..synthesis.scenes import Scene
from ..synthesis.sprites import paste, turned

_PLAIN_RESPONSE = CameraResponse(np.ones(3), np.zeros(3), 1.0, 0.7, 2.0)
NEIGHBOURS = 32


class Counter:
    """Makes crops of ``side`` pixels from sprites that are as long, on one of the ``surfaces`` among ``neighbours``."""

    def __init__(
        self, side: int, surfaces: Sequence[np.ndarray], neighbours: Sequence[np.ndarray], response: CameraResponse
    ) -> None:
        self.side, self._neighbours, size = side, neighbours, (3 * side, 3 * side)
        self._surfaces = [resize(surface, size) for surface in surfaces]
        self._renderer = PhotometricRenderer(response, size)

    @classmethod
    def plain(cls, side: int) -> "Counter":
        """That of no shop: grey surfaces, and neighbours that are patches of colour."""
        rng = np.random.default_rng(0)
        tones = (rng.uniform(90, 220, (8, 1, 1, 1)) + rng.normal(0, 10, (8, 1, 1, 3))).clip(0, 255).astype(np.uint8)
        neighbours = []
        for _ in range(NEIGHBOURS):
            patches = rng.integers(256, size=(*rng.integers(2, 7, 2), 3), dtype=np.uint8)
            pack = cv2.resize(patches, rng.integers(round(0.4 * side), side, 2), interpolation=cv2.INTER_NEAREST)
            neighbours.append(cv2.cvtColor(pack, cv2.COLOR_BGR2BGRA))
        return cls(side, list(tones), neighbours, _PLAIN_RESPONSE)

    def view(self, sprite: np.ndarray, degrees: float, rng: np.random.Generator) -> np.ndarray:
        canvas = self._surfaces[rng.integers(len(self._surfaces))].copy()
        owner, length = np.zeros(canvas.shape[:2], np.uint8), len(canvas)

        def lay(item: np.ndarray, offset: np.ndarray) -> np.ndarray:
            size = np.array(size_of(item))
            left, top = ((length - size) / 2 + offset).clip(0, length - size).astype(int)
            window = np.s_[top : top + size[1], left : left + size[0]]
            paste(canvas[window], item)
            owner[window] |= item[..., 3] > 127
            return np.array([left, top, left + size[0], top + size[1]], float)

        def lay_neighbour(distance: float) -> None:
            direction = rng.normal(size=2)
            other = turned(self._neighbours[int(rng.integers(len(self._neighbours)))], rng.uniform(0, 360), 1)
            lay(other, direction / np.linalg.norm(direction) * (np.add(size_of(other), size_of(item)) / 2 * distance))

        item = turned(sprite, degrees, rng.uniform(0.75, 1.05), float(np.exp(rng.normal(0, 0.05))))
        for _ in range(rng.integers(3)):
            lay_neighbour(rng.uniform(0.6, 1))
        box = lay(item, np.zeros(2))
        if rng.random() < 0.25:
            lay_neighbour(rng.uniform(0.7, 0.9))
        box += rng.normal(0, 0.03, 4) * np.tile(size_of(item), 2)
        left, top, right, bottom = (box + np.array([-8, -8, 8, 8])).clip(0, length).astype(int)
        window, box = np.s_[top:bottom, left:right], box - (left, top, left, top)
        scene = Scene(canvas[window], np.ascontiguousarray(owner[window]), box[None], np.zeros(1), np.zeros(1), "")
        return crop(self._renderer(scene, rng), box, self.side)

    def views(self, sprite: np.ndarray, angles: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        return [self.view(sprite, angle, rng) for angle in angles]


def even_angles(turns: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(turns) * 360 / turns + rng.normal(0, 4, turns)
