"""`identify`: name the one item that a photo shows, from catalogue photos and with no training."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from platformdirs import user_cache_path
from tqdm import tqdm

from ..inference.crops import Encoder, crop_side
from ..inference.loading import PRINT_ENCODER, pretrained_by_kind
from ..io.exemplars import Catalogue, read_catalogue
from ..io.files import PathLike, atomic, fingerprint
from ..io.hub import pretrained_folder
from ..io.photos import checked_array, named_photos, read_photo, resize, size_of, with_long_side
from ..synthesis.cutout import SEGMENTER, cut_out
from ..synthesis.sprites import load_sprite, scale_to_side
from .calibration import fit_gallery
from .embedding import describe
from .gallery import Crops
from .held_views import held_views, on_white
from .matches import Matches
from .views import ANGLES, Views

_VIEWS, _NEIGHBOURS = 12, 32
# The packshot's share in an exemplar's features, beside the mean of its views.
_PACKSHOT_SHARE = 1 / 3
# The item may fill the photo, or only its middle. These are shares of the photo's sides.
_FRAMINGS = 1.0, 0.75
# There are no real items to calibrate on, so the lead that a name needs is twice a till's least.
_MIN_MARGIN = 0.1


@dataclass(frozen=True)
class Identification:
    """``alternatives`` are the next best names, and ``score`` is the likeness to the best, up to 1."""

    image: str
    name: str
    alternatives: list[str]
    needs_review: bool
    score: float
    sku: str | None

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def _described(catalogue: Catalogue, encoder: Encoder | None, side: int, segmenter: str | None) -> Iterator[np.ndarray]:
    with tempfile.TemporaryDirectory() as scratch:
        cut = cut_out(catalogue, Path(scratch), segmenter).catalogue

    def sprite(index: int) -> np.ndarray:
        return load_sprite(cut, cut.exemplars[index], scale_to_side(cut.exemplars[index], side))

    rng, count = np.random.default_rng(0), len(cut.exemplars)
    others = [sprite(index) for index in rng.permutation(count)[:_NEIGHBOURS]]
    for index in tqdm(range(count), "Describing products", unit="photo", delay=2, mininterval=1):
        yield describe(held_views(sprite(index), others, side, _VIEWS, rng), encoder)


def _catalogue_views(catalogue: Catalogue, files: list[Path]) -> Views:
    means, scatter = [], np.zeros((), np.float32)
    for file in files:
        features = np.load(file).astype(np.float32)
        means.append(_PACKSHOT_SHARE * features[0] + (1 - _PACKSHOT_SHARE) * features[1:].mean(0))
        residuals = features - features.mean(0)
        scatter = scatter + residuals.T @ residuals / _VIEWS
    no_sizes = np.full((len(files), len(ANGLES), 2), np.nan, np.float32)
    return Views.of(catalogue.labels, np.stack(means), no_sizes, np.ones(len(files), int), scatter)


class Identifier:
    """A catalogue, described once. Each photo's description is kept in ``cache``, by default the user's own."""

    def __init__(
        self,
        exemplars: PathLike,
        photos: PathLike | None = None,
        segmenter: str | None = SEGMENTER,
        encoder: str | None = PRINT_ENCODER,
        cache: PathLike | None = None,
    ) -> None:
        catalogue = read_catalogue(exemplars, photos)
        self.products = catalogue.products
        self._encoder: Encoder | None
        self._encoder = pretrained_by_kind(encoder) if encoder else None
        self._side = crop_side(self._encoder)
        folder = Path(cache or user_cache_path("mmdet_aco")) / "held-views"
        folder.mkdir(parents=True, exist_ok=True)
        recipe = fingerprint((segmenter, _VIEWS), [pretrained_folder(encoder) / "model.safetensors"] if encoder else [])
        files = [
            folder / f"{fingerprint((recipe, path.resolve(), view.box, view.mask), [path])}.npy"
            for view, path in zip(catalogue.exemplars, map(catalogue.path, catalogue.exemplars), strict=True)
        ]
        if new := {file: view for file, view in zip(files, catalogue.exemplars, strict=True) if not file.exists()}:
            described = _described(
                replace(catalogue, exemplars=list(new.values())), self._encoder, self._side, segmenter
            )
            for file, features in zip(new, described, strict=True):
                with atomic(file) as scratch:
                    np.save(scratch, features.astype(np.float16))
        gallery = fit_gallery(_catalogue_views(catalogue, files))
        self.gallery = replace(gallery, policy=replace(gallery.policy, min_margin=_MIN_MARGIN))

    def _framed(self, photo: np.ndarray, share: float) -> np.ndarray:
        left, top = (np.multiply(size_of(photo), (1 - share) / 2)).astype(int)
        return resize(photo[top : photo.shape[0] - top, left : photo.shape[1] - left], (self._side, self._side))

    def _match(self, features: np.ndarray) -> Matches:
        """Items are seen from any distance, so their sizes say nothing."""
        unknown = np.full((len(features), 2), np.nan, np.float32)
        return self.gallery.match(Crops(features, unknown, unknown[:, 0]))

    def match_crops(self, crops: Sequence[np.ndarray]) -> Matches:
        """For at least one item that is cropped tight. Each keeps its shape, as in its packshot."""
        fitted = (resize(crop, with_long_side(size_of(crop), self._side)) for crop in crops)
        squares = [on_white(cv2.cvtColor(crop, cv2.COLOR_BGR2BGRA), self._side) for crop in fitted]
        return self._match(describe(squares, self._encoder))

    def __call__(self, photo: PathLike | np.ndarray, name: str | None = None) -> Identification:
        """For a file, or an ``(H, W, 3)`` uint8 array in OpenCV's BGR order."""
        if isinstance(photo, str | os.PathLike):
            name, photo = name or Path(photo).name, read_photo(photo)
        features = describe([self._framed(checked_array(photo), share) for share in _FRAMINGS], self._encoder)
        matches, policy = self._match(features.mean(0)[None]), self.gallery.policy
        best, *others = (self.products[label] for label in matches.labels[0] if label >= 0)
        sure = (matches.known(policy) & matches.clear(policy))[0] and not matches.unsettled_twins(policy).any()
        score = round(float(matches.best[0]), 3)
        return Identification(name or "", best.name, [other.name for other in others], not sure, score, best.sku)


def identify(sources: PathLike | Iterable[PathLike], exemplars: PathLike) -> Iterator[Identification]:
    """A name for each photo in some files and folders."""
    photos = named_photos([sources] if isinstance(sources, str | os.PathLike) else sources)
    identifier = Identifier(exemplars)
    return (identifier(path, name) for path, name in photos)
