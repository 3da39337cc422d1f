"""Seeded, rendered scenes: the one source behind `synthesize` and the on-the-fly data set."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..io.errors import InputError
from ..io.exemplars import Catalogue
from ..io.files import fingerprint
from .backgrounds import recover_surface, sample_photos
from .photometric import PhotometricRenderer, measure_response
from .scenes import Composer, Recipe, Scene
from .sprites import SpriteBank, scales_for

Renderer = Callable[[Scene, np.random.Generator], np.ndarray]
RENDERERS = ("plain", "photometric", "cyclegan")
GAN_ITERS = 2000


def _unrendered(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    return scene.image


class SceneGenerator:
    """Scene ``k`` depends on the seed and ``k`` alone.

    Args:
        catalogue: Exemplars with masks.
        backgrounds: Photos of the empty surface. With none, it is recovered from ``unlabelled``.
        unlabelled: Real checkout photos, which the renderers imitate.
        renderers: Names from ``RENDERERS``. Each scene is given to one of them, at random.
        view_scales: A further scale for each exemplar, where they were taken from different distances.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        recipe: Recipe,
        cache_dir: Path,
        backgrounds: Sequence[Path] = (),
        unlabelled: Sequence[Path] = (),
        renderers: Sequence[str] = ("photometric",),
        seed: int = 0,
        gan_iters: int = GAN_ITERS,
        view_scales: float | np.ndarray = 1.0,
    ) -> None:
        if not renderers or set(renderers) - set(RENDERERS):
            raise InputError(f"renderers must be among {', '.join(RENDERERS)}, not {list(renderers)}")
        if not (backgrounds or unlabelled):
            raise InputError("scenes need a surface: give background photos, or unlabelled checkout photos")
        if "cyclegan" in renderers and not unlabelled:
            raise InputError("the cyclegan renderer needs unlabelled checkout photos to imitate")
        self.seed, self.catalogue, self.cache_dir = seed, catalogue, cache_dir
        photos = sample_photos(unlabelled, recipe.size)
        surface = recover_surface(photos) if photos else None
        surfaces = sample_photos(backgrounds, recipe.size)
        bank = SpriteBank(catalogue, recipe.scale[1] * view_scales, cache_dir)
        self.composer = Composer(bank, surfaces or [np.asarray(surface)], recipe)
        self.renderers: list[Renderer] = []
        for name in renderers:
            if name == "plain":
                self.renderers.append(_unrendered)
            elif name == "photometric":
                self.response = measure_response([self.plain(k) for k in range(24)], photos[::3], surface)
                self.renderers.append(PhotometricRenderer(self.response, recipe.size))
            else:
                from .cyclegan import CycleGanRenderer, train_generator

                key = fingerprint((bank.folder.name, recipe, seed, gan_iters), [*backgrounds, *unlabelled])
                if not (weights := cache_dir / f"cyclegan-{key}.safetensors").exists():
                    train_generator(lambda k: self.plain(k).image, photos, gan_iters, seed, weights)
                self.renderers.append(CycleGanRenderer(weights))

    def rescale(self, sizes: Sequence[float], scale: tuple[float, float]) -> None:
        """From now on, the root of each exemplar's area is its size times a factor from ``scale``."""
        self.composer.recipe = replace(self.composer.recipe, scale=scale)
        self.composer.bank = SpriteBank(self.catalogue, scale[1] * scales_for(self.catalogue, sizes), self.cache_dir)

    def plain(self, k: int) -> Scene:
        return self.composer(np.random.default_rng((self.seed, k)))

    def __getitem__(self, k: int) -> Scene:
        scene, rng = self.plain(k), np.random.default_rng((self.seed, k, 1))
        return replace(scene, image=self.renderers[rng.integers(len(self.renderers))](scene, rng))
