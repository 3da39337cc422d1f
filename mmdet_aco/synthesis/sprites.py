"""Cut-outs at the size at which scenes need them. A sprite is an ``(H, W, 4)`` BGRA array."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from ..io import masks as mask_io
from ..io.exemplars import Catalogue, Exemplar
from ..io.files import atomic
from ..io.photos import encode_photo, read_photo, resize, scaled, write_photo
from .poses import mask_areas

_CACHE_BYTES = 128 << 20
_CHUNK = 64


def load_sprite(catalogue: Catalogue, view: Exemplar, scale: float) -> np.ndarray:
    """An exemplar's product alone, at ``scale`` times its size in the photo."""
    assert view.mask is not None
    left, top, right, bottom = map(int, mask_io.bounds(view.mask))
    shrink = next(step for step in (1 / 8, 1 / 4, 1 / 2, 1) if step >= min(scale, 1))
    pixels = read_photo(catalogue.path(view), scaled(view.photo.size, shrink))
    x, y = min(int(left * shrink), pixels.shape[1] - 1), min(int(top * shrink), pixels.shape[0] - 1)
    colour = pixels[y : max(y + 1, round(bottom * shrink)), x : max(x + 1, round(right * shrink))]
    alpha = np.ascontiguousarray(mask_io.decode(view.mask)[top:bottom, left:right]) * 255
    size = scaled((right - left, bottom - top), scale)
    return np.dstack([resize(colour, size), resize(alpha, size)])


def scale_to_side(view: Exemplar, side: int) -> float:
    """The scale at which the longer side of an exemplar's product is ``side`` pixels."""
    assert view.mask is not None
    left, top, right, bottom = mask_io.bounds(view.mask)
    return side / max(right - left, bottom - top)


def even_scales(catalogue: Catalogue, evenness: float) -> np.ndarray:
    """A scale for each exemplar that makes the root of the median one's area 1 pixel.

    At an ``evenness`` of 0 they keep their relative sizes, and at 1 all have the same area.
    """
    sides = np.sqrt(mask_areas(catalogue))
    return (np.median(sides) / sides) ** evenness / np.median(sides)


def scales_for(catalogue: Catalogue, sizes: Sequence[float]) -> np.ndarray:
    """A scale for each exemplar that makes the root of its area the given size."""
    return np.asarray(sizes) / np.sqrt(mask_areas(catalogue))


class SpriteBank:
    """Every exemplar's sprite, packed in one file and decoded on demand, so memory stays bounded."""

    def __init__(self, catalogue: Catalogue, scales: float | np.ndarray, cache_dir: Path) -> None:
        scales = np.broadcast_to(scales, len(catalogue.exemplars))
        self.folder = cache_dir / f"sprites-{catalogue.fingerprint(scales.round(4).tolist())}"
        if not self.folder.exists():
            self._pack(catalogue, scales)
        self.labels = catalogue.labels
        self._offsets = np.load(self.folder / "offsets.npy")
        self._cache: dict[int, np.ndarray] = {}
        self._cached_bytes = 0

    def _pack(self, catalogue: Catalogue, scales: np.ndarray) -> None:
        def encoded(index: int) -> tuple[bytes, bytes]:
            sprite = load_sprite(catalogue, catalogue.exemplars[index], float(scales[index]))
            return encode_photo(sprite[..., :3], quality=97), encode_photo(sprite[..., 3], ".png")

        offsets, count = [0], len(scales)
        with atomic(self.folder) as scratch, ThreadPoolExecutor(min(8, cv2.getNumberOfCPUs())) as pool:
            scratch.mkdir()
            with (scratch / "pixels.bin").open("wb") as file:
                for start in tqdm(range(0, count, _CHUNK), "Packing cut-outs", unit="batch", delay=5):
                    for parts in pool.map(encoded, range(start, min(start + _CHUNK, count))):
                        for part in parts:
                            offsets.append(offsets[-1] + file.write(part))
            np.save(scratch / "offsets.npy", offsets)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> np.ndarray:
        if index in self._cache:
            return self._cache[index]
        start, middle, end = self._offsets[2 * index : 2 * index + 3]
        data = np.fromfile(self.folder / "pixels.bin", np.uint8, end - start, offset=start)
        sprite = cv2.cvtColor(cv2.imdecode(data[: middle - start], cv2.IMREAD_COLOR), cv2.COLOR_BGR2BGRA)
        sprite[..., 3] = cv2.imdecode(data[middle - start :], cv2.IMREAD_GRAYSCALE)
        if self._cached_bytes < _CACHE_BYTES:
            self._cache[index] = sprite
            self._cached_bytes += sprite.nbytes
        return sprite


def turned(sprite: np.ndarray, degrees: float, scale: float, stretch: float = 1.0) -> np.ndarray:
    """A sprite rotated and scaled, cropped tight."""
    if scale < 0.55:  # Bilinear warping alone would alias.
        sprite = resize(sprite, scaled((sprite.shape[1], sprite.shape[0]), scale))
        scale = 1.0
    height, width = sprite.shape[:2]
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, scale) * (stretch, 1 / stretch, 1)
    corners = matrix[:, :2] @ np.array([[0, width, 0, width], [0, 0, height, height]])
    matrix[:, 2] = -corners.min(1)
    size = np.ceil(np.ptp(corners, axis=1)).astype(int) + 1
    warped = cv2.warpAffine(sprite, matrix, tuple(size.tolist()))
    left, top, width, height = cv2.boundingRect(cv2.extractChannel(warped, 3))
    return warped[top : top + max(height, 1), left : left + max(width, 1)]


def paste(canvas: np.ndarray, sprite: np.ndarray) -> None:
    """Blend a sprite onto a canvas of the same height and width, in place."""
    alpha = cv2.cvtColor(cv2.extractChannel(sprite, 3), cv2.COLOR_GRAY2BGR)
    front = cv2.multiply(cv2.cvtColor(sprite, cv2.COLOR_BGRA2BGR), alpha, scale=1 / 255)
    cv2.add(front, cv2.multiply(canvas, cv2.bitwise_not(alpha), scale=1 / 255), dst=canvas)


def write_sprites(folder: Path, sprites: Iterable[tuple[int, np.ndarray]]) -> None:
    """Write pairs of a label and a sprite, for ``read_sprites``."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (label, sprite) in enumerate(sprites):
        write_photo(folder / f"{label}_{number}.png", sprite)


def read_sprites(folder: Path) -> dict[int, list[np.ndarray]]:
    sprites: dict[int, list[np.ndarray]] = {}
    for path in sorted(folder.glob("*.png")):
        sprites.setdefault(int(path.stem.partition("_")[0]), []).append(read_photo(path, alpha=True))
    return sprites
