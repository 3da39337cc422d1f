"""The catalogue as the till's camera would see it: each catalogue photo is rotated, relit and partly covered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from tqdm import tqdm

from ..inference.crops import CROP, Encoder, crop
from ..io import masks as mask_io
from ..io.exemplars import Catalogue
from ..io.photos import resize, size_of
from ..ops.threads import one_blas_thread
from ..synthesis.backs import guessed_back
from ..synthesis.photometric import CameraResponse, PhotometricRenderer
from ..synthesis.scenes import Scene
from ..synthesis.sprites import load_sprite, paste, turned
from .embedding import describe

MILLIMETRES = 0
ANGLES = np.radians(np.arange(0, 180, 10))

_CANVAS = 3 * CROP
_NEIGHBOURS = 32
_BACK_WEIGHT = 0.3
# One photo, cut out and described twice, agrees with itself this well.
_SAME_OUTLINE, _SAME_LOOK = 0.02, 0.9


@dataclass(frozen=True)
class Camera:
    """The till's surface and ``CameraResponse``, as arrays that a model folder can store."""

    surface: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, surface: np.ndarray, response: CameraResponse) -> "Camera":
        return cls(surface, response.numbers())

    @property
    def response(self) -> CameraResponse:
        return CameraResponse.from_numbers(self.numbers)


@dataclass(frozen=True)
class Views:
    """A row for each exemplar.

    Attributes:
        features: The mean over its views.
        scatter: The sum of the exemplars' within-class covariances, guessed backs included.
        outlines: ``(E, A, 2)`` log width and height of its box at each of A angles.
        scale_group: Exemplars of one group may have outlines of one scale: ``MILLIMETRES``, or from 1 up,
            the pixels of one batch of photos.
        is_correction: It is one or more real items from the till itself, with outlines in photo lengths or NaN.
        footprints: Those real items' median, or NaN.
        is_guess: Its name may be another product's, so whatever it names is flagged.
    """

    label: np.ndarray
    features: np.ndarray
    outlines: np.ndarray
    scale_group: np.ndarray
    is_correction: np.ndarray
    footprints: np.ndarray
    is_guess: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(
        cls, label: np.ndarray, features: np.ndarray, outlines: np.ndarray, groups: np.ndarray, scatter: np.ndarray
    ) -> "Views":
        """Catalogue photos, or where the scale group is -1, labelled boxes."""
        unmeasured = np.full(len(label), np.nan, np.float32)
        return cls(label, features, outlines, groups, groups < 0, unmeasured, np.zeros(len(label), bool), scatter)

    @property
    def scatter_count(self) -> int:
        """How many covariances ``scatter`` is the sum of. With no catalogue photo, it is a single one."""
        return max(1, int((~self.is_correction).sum()))

    def rows(self, kept: np.ndarray) -> "Views":
        """Some of the exemplars, by a mask. Each exemplar of the catalogue takes its share of the scatter."""
        share = np.float32(max(1, (kept & ~self.is_correction).sum()) / self.scatter_count)
        columns = {name: column[kept] for name, column in vars(self).items() if name != "scatter"}
        return Views(**columns, scatter=self.scatter * share)

    def relabelled(self, old: Sequence[str], new: Sequence[str]) -> "Views":
        """The views of those ``old`` products that are also in ``new``, with their labels there."""
        position = {name: label for label, name in enumerate(new)}
        labels = np.array([position.get(name, -1) for name in old], np.int64)[self.label]
        return replace(self, label=labels).rows(labels >= 0)

    def without_repeats_of(self, others: "Views") -> "Views":
        """Less the exemplars that are in ``others`` too: those of the same product, outline and look."""
        kept = np.ones(len(self.label), bool)
        for row, label in enumerate(self.label):
            rivals = others.label == label
            same_outline = np.ptp(others.outlines[rivals] - self.outlines[row], axis=(1, 2)) < _SAME_OUTLINE
            features = others.features[rivals]
            cosines = (
                features @ self.features[row] / np.linalg.norm(features, axis=1) / np.linalg.norm(self.features[row])
            )
            kept[row] = self.is_correction[row] or not (same_outline & (cosines > _SAME_LOOK)).any()
        return self.rows(kept)

    def with_sizes(self, millimetres: Mapping[int, float]) -> "Views":
        """With the catalogue photos of these labels scaled to the products' longest sides."""
        outlines, groups = self.outlines.copy(), self.scale_group.copy()
        for row in np.flatnonzero(np.isin(self.label, list(millimetres)) & ~self.is_correction):
            tightest = outlines[row, outlines[row].sum(1).argmin()]
            outlines[row] += np.log(millimetres[self.label[row]]) - tightest.max()
            groups[row] = MILLIMETRES
        return replace(self, outlines=outlines, scale_group=groups)

    @classmethod
    def join(cls, parts: Sequence["Views"]) -> "Views":
        *columns, scatters = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns), scatter=sum(scatters[1:], scatters[0]))  # type: ignore[misc]


def _outline(sprite: np.ndarray) -> tuple[np.ndarray, float]:
    """A sprite's box at each angle, and the longer side of its tightest rectangle."""
    hull = cv2.convexHull(cv2.findNonZero((sprite[..., 3] >= sprite[..., 3].max() / 2).astype(np.uint8)))
    across = [np.ptp(hull[:, 0] @ [np.cos(turn), np.sin(turn)], axis=0) + 1 for turn in (ANGLES, ANGLES + np.pi / 2)]
    return np.stack(across, 1), max(cv2.minAreaRect(hull)[1]) + 1


def _view(
    sprite: np.ndarray,
    degrees: float,
    neighbours: Sequence[np.ndarray],
    surface: np.ndarray,
    renderer: PhotometricRenderer,
    rng: np.random.Generator,
) -> np.ndarray:
    canvas, owner = surface.copy(), np.zeros(surface.shape[:2], np.uint8)

    def lay(item: np.ndarray, offset: np.ndarray) -> np.ndarray:
        size = np.array(size_of(item))
        left, top = ((_CANVAS - size) / 2 + offset).clip(0, _CANVAS - size).astype(int)
        window = np.s_[top : top + size[1], left : left + size[0]]
        paste(canvas[window], item)
        owner[window] |= item[..., 3] > 127
        return np.array([left, top, left + size[0], top + size[1]], float)

    def lay_neighbour(distance: float) -> None:
        direction = rng.normal(size=2)
        other = turned(neighbours[int(rng.integers(len(neighbours)))], rng.uniform(0, 360), 1)
        lay(
            other,
            direction / np.linalg.norm(direction) * (np.add(size_of(other), size_of(item)) / 2 * distance),
        )

    item = turned(sprite, degrees, rng.uniform(0.75, 1.05), float(np.exp(rng.normal(0, 0.05))))
    for _ in range(rng.integers(3)):
        lay_neighbour(rng.uniform(0.6, 1))
    box = lay(item, np.zeros(2))
    if rng.random() < 0.25:
        lay_neighbour(rng.uniform(0.7, 0.9))
    box += rng.normal(0, 0.03, 4) * np.tile(size_of(item), 2)
    left, top, right, bottom = (box + np.array([-8, -8, 8, 8])).clip(0, _CANVAS).astype(int)
    window, box = np.s_[top:bottom, left:right], box - (left, top, left, top)
    scene = Scene(canvas[window], np.ascontiguousarray(owner[window]), box[None], np.zeros(1), np.zeros(1), "")
    return crop(renderer(scene, rng), box)


@one_blas_thread
def _scatter(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows


def view_catalogue(
    catalogue: Catalogue, encoder: Encoder | None, camera: Camera, turns: int, scale_group: int = 1, backs: bool = True
) -> Views:
    """Describe every exemplar of a cut-out catalogue at ``turns`` angles, and if ``backs``, face down too."""

    def sprite_of(index: int) -> tuple[np.ndarray, float]:
        view = catalogue.exemplars[index]
        assert view.mask is not None
        left, top, right, bottom = mask_io.bounds(view.mask)
        scale = CROP / max(right - left, bottom - top)
        return load_sprite(catalogue, view, scale), scale

    count, rng = len(catalogue.exemplars), np.random.default_rng(0)
    neighbours = [sprite_of(index)[0] for index in rng.permutation(count)[:_NEIGHBOURS]]
    renderer = PhotometricRenderer(camera.response, (_CANVAS, _CANVAS))
    canvas = resize(camera.surface, (_CANVAS, _CANVAS))
    means, outlines, groups, scatter = [], [], [], np.zeros((), np.float32)
    for index in tqdm(range(count), "Describing products", unit="photo", delay=2, mininterval=1):
        sprite, scale = sprite_of(index)
        angles = np.arange(turns) * 360 / turns + rng.normal(0, 4, turns)
        shown = [(sprite, angle) for angle in angles]
        shown += [(guessed_back(sprite, rng), angle) for angle in angles[::3] if backs]
        features = describe([_view(*side, neighbours, canvas, renderer, rng) for side in shown], encoder)
        means.append(features[:turns].mean(0))
        # A guessed back says nothing of its product. It shows how any pack changes when it is turned over.
        up, down = np.split(features - means[-1], [turns])
        scatter = scatter + _scatter(up) / (turns - 1) + _BACK_WEIGHT * _scatter(down) / max(1, len(down))
        sides, length = _outline(sprite)
        millimetres = catalogue.products[catalogue.exemplars[index].label].size_mm
        outlines.append(np.log(sides * (millimetres / length if millimetres else 1 / scale)))
        groups.append(MILLIMETRES if millimetres else scale_group)
    sizes = np.stack(outlines).astype(np.float32)
    return Views.of(catalogue.labels, np.stack(means), sizes, np.array(groups), scatter)
