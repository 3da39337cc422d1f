"""Seeded, rendered scenes: the one source behind `synthesize` and the on-the-fly data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..io.errors import InputError
from ..io.exemplars import Catalogue
from ..io.files import fingerprint
from .backgrounds import foreground, recover_surface, sample_photos
from .photometric import CameraResponse, PhotometricRenderer, measure_response
from .scenes import Composer, Recipe, Scene
from .sprites import SpriteBank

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
        response: The checkout camera's, if it is known. Otherwise it is measured from ``unlabelled``.
        real_items: Further sprites by label, at their size in a scene.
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
        response: CameraResponse | None = None,
        real_items: Mapping[int, Sequence[np.ndarray]] | None = None,
    ) -> None:
        if not renderers or set(renderers) - set(RENDERERS):
            raise InputError(f"renderers must be among {', '.join(RENDERERS)}, not {list(renderers)}")
        if not (backgrounds or unlabelled):
            raise InputError("scenes need a surface: give background photos, or unlabelled checkout photos")
        if "cyclegan" in renderers and not unlabelled:
            raise InputError("the cyclegan renderer needs unlabelled checkout photos to imitate")
        self.seed = seed
        photos = sample_photos(unlabelled, recipe.size)
        surface = recover_surface(photos) if photos else None
        surfaces = sample_photos(backgrounds, recipe.size)
        bank = SpriteBank(catalogue, recipe.scale[1] * view_scales, cache_dir)
        self.composer = Composer(bank, surfaces or [np.asarray(surface)], recipe, real_items)
        self.renderers: list[Renderer] = []
        for name in renderers:
            if name == "plain":
                self.renderers.append(_unrendered)
            elif name == "photometric":
                if response is None:
                    masks = [foreground(photo, np.asarray(surface)) for photo in photos[::3]]
                    response = measure_response([self.plain(k) for k in range(24)], photos[::3], masks)
                self.renderers.append(PhotometricRenderer(response, recipe.size))
            else:
                from .cyclegan import CycleGanRenderer, train_generator

                key = fingerprint((bank.folder.name, recipe, seed, gan_iters), [*backgrounds, *unlabelled])
                if not (weights := cache_dir / f"cyclegan-{key}.safetensors").exists():
                    train_generator(lambda k: self.plain(k).image, photos, gan_iters, seed, weights)
                self.renderers.append(CycleGanRenderer(weights))

    def plain(self, k: int) -> Scene:
        return self.composer(np.random.default_rng((self.seed, k)))

    def __getitem__(self, k: int) -> Scene:
        scene, rng = self.plain(k), np.random.default_rng((self.seed, k, 1))
        return replace(scene, image=self.renderers[rng.integers(len(self.renderers))](scene, rng))
