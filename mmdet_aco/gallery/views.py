"""What a gallery is made from: each exemplar's features and outline, and the camera that they were rendered for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..synthesis.photometric import CameraResponse

MILLIMETRES = 0
ANGLES = np.radians(np.arange(0, 180, 10))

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
