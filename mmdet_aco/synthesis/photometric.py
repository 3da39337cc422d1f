"""The training-free renderer: shadows, light, colour, blur and noise, matched to real photos."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import cv2
import numpy as np

from ..io.photos import resize, size_of, with_long_side
from .scenes import Scene

_LIGHT_SIDE = 96
_BLURS = (0.0, 0.4, 0.55, 0.7, 0.9, 1.2, 1.6, 2.2)
_GREY = np.full((3, 3), 1 / 3)


@dataclass(frozen=True)
class CameraResponse:
    """What the checkout camera does to a catalogue photo: per-channel gain and offset, and so on."""

    gain: np.ndarray
    offset: np.ndarray
    saturation: float
    blur: float
    noise: float

    @classmethod
    def from_numbers(cls, numbers: Sequence[float] | np.ndarray) -> "CameraResponse":
        return cls(np.array(numbers[:3]), np.array(numbers[3:6]), *map(float, numbers[6:]))

    def numbers(self) -> np.ndarray:
        return np.hstack(astuple(self))


NEUTRAL = CameraResponse(np.ones(3), np.zeros(3), 1.0, 0.3, 1.0)


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    side = 2 * round(2 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma) if side > 1 else image


def _within(images: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([image[::2, ::2][mask[::2, ::2] > 0] for image, mask in zip(images, masks, strict=True)])


def _sharpness(images: Sequence[np.ndarray], masks: Sequence[np.ndarray], sigma: float = 0) -> float:
    """Fine detail as a share of coarse detail, which does not depend on contrast."""
    greys = [_blurred(image[..., 1].astype(np.float32), sigma) for image in images]
    fine, coarse = (np.abs(_within([g - _blurred(g, s) for g in greys], masks)).mean() for s in (0.8, 3))
    return float(fine / (coarse + 1e-6))


def measure_response(
    scenes: Sequence[Scene], photos: Sequence[np.ndarray], masks: Sequence[np.ndarray]
) -> CameraResponse:
    """Compare the products in plain scenes with those that ``masks`` show in real photos at the same scale."""
    if not photos:
        return NEUTRAL
    core = np.ones((3, 3), np.uint8)
    made = [scene.image for scene in scenes], [cv2.erode(scene.owner, core) for scene in scenes]
    real = photos, [cv2.erode(mask, core) for mask in masks]
    residual = np.concatenate([(photo - _blurred(photo.astype(np.float32), 0.8))[::4, ::4].ravel() for photo in photos])
    noise = 2 * float(np.median(np.abs(residual)))
    before, after = _within(*made), _within(*real)
    if min(len(before), len(after)) < 100:
        return replace(NEUTRAL, noise=noise)
    # Mean colours follow what happened to be bought. The darkest and brightest print follows the camera.
    (dark, bright), (real_dark, real_bright) = (np.percentile(p, (3, 97), axis=0) for p in (before, after))
    gain = (real_bright - real_dark + 1) / (bright - dark + 1)
    gain = gain.clip(gain.mean() / 1.2, gain.mean() * 1.2).clip(0.4, 2)
    offset = real_dark - dark * gain
    saturation = (np.ptp(after, axis=1).mean() + 1) / (np.ptp(before * gain + offset, axis=1).mean() + 1)
    target = _sharpness(*real)
    blur = min(_BLURS, key=lambda sigma: abs(_sharpness(*made, sigma) - target))
    return CameraResponse(gain, offset, float(np.clip(saturation, 0.7, 1.3)), blur, noise)


class PhotometricRenderer:
    """Varies each scene around a ``CameraResponse``. It moves no pixel, so labels stay true."""

    def __init__(self, response: CameraResponse, size: tuple[int, int]) -> None:
        self.response = response
        grain = np.random.default_rng(0).standard_normal((size[1] + 32, size[0] + 32, 3), np.float32)
        self._grain = (grain * 16 + 128).clip(0, 255).astype(np.uint8)

    def _colour_matrix(self, rng: np.random.Generator) -> np.ndarray:
        response, strength = self.response, rng.uniform(0.4, 1.3)
        saturation = response.saturation**strength * np.exp(rng.normal(0, 0.1))
        mixing = saturation * np.eye(3) + (1 - saturation) * _GREY
        gain = response.gain**strength * np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.03, 3))
        return np.c_[mixing * gain, mixing @ (response.offset * strength) + rng.normal(0, 5)].astype(np.float32)

    @staticmethod
    def _light(scene: Scene, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Low-resolution gains for the surface and for the items."""
        size = with_long_side(size_of(scene.image), _LIGHT_SIDE)

        def waves(cells: int, spread: float) -> np.ndarray:
            knots = rng.normal(0, spread, (cells, cells)).astype(np.float32)
            return np.exp(cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC))

        sides = scene.boxes[:, 2:] - scene.boxes[:, :2]
        item = float(np.median(sides)) * size[0] / scene.image.shape[1] if len(sides) else 10.0
        cover = (cv2.resize(scene.owner, size, interpolation=cv2.INTER_NEAREST) > 0).astype(np.float32)
        shift = np.c_[np.eye(2), rng.normal(0, 0.07 * item, 2)]
        cast = _blurred(cv2.warpAffine(cover, shift, size), item * rng.uniform(0.03, 0.12))
        shadow = (1 - rng.uniform(0.1, 0.55) * cast) * (1 - rng.uniform(0, 0.35) * _blurred(cover, 0.8))
        room = waves(3, 0.08) * np.float32(np.exp(rng.normal(0, 0.06)))
        return room * shadow, room * waves(14, 0.1)

    def __call__(self, scene: Scene, rng: np.random.Generator) -> np.ndarray:
        width, height = size = size_of(scene.image)
        image = scene.image.copy()
        cv2.copyTo(cv2.transform(image, self._colour_matrix(rng)), scene.owner, image)
        surface, items = (resize(cv2.convertScaleAbs(gain, alpha=128), size) for gain in self._light(scene, rng))
        cv2.copyTo(items, scene.owner, surface)
        cv2.multiply(image, cv2.cvtColor(surface, cv2.COLOR_GRAY2BGR), image, scale=1 / 128)
        image = _blurred(image, (self.response.blur + 0.15) * rng.uniform(0.5, 1.4))
        x, y = rng.integers(32, size=2)
        amount = (self.response.noise + 0.5) * rng.uniform(0.5, 1.5) / 16
        return cv2.addWeighted(image, 1, self._grain[y : y + height, x : x + width], amount, -128 * amount, image)
