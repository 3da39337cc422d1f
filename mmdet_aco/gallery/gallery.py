"""Naming items by comparison with the catalogue.

Shapes: E exemplars, K products, N crops, D features, A angles.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..inference.crops import Encoder, crop, crop_side
from ..io.model_folder import ModelFolder, write_arrays
from ..io.photos import size_of
from ..ops.threads import one_blas_thread
from .embedding import describe
from .matches import CHOICES, Matches, MatchPolicy
from .sizes import log_sides, size_misfit

_SHORTLIST = 24
_SUPPORTERS = 3


@dataclass(frozen=True)
class Crops:
    """Real items. Sizes are logs in photo lengths, and NaN where they are unknown.

    Attributes:
        sides: The width and height of each box.
        footprints: The root of the area that each item covers. Unlike its box, that does not change as it turns.
            For an item that the frame cuts, it is a lower bound.
    """

    features: np.ndarray
    sides: np.ndarray
    footprints: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Crops":
        return Crops(*(column[rows] for column in vars(self).values()))

    @classmethod
    def of(cls, features: np.ndarray, boxes: np.ndarray, size: tuple[int, int]) -> "Crops":
        return cls(features, log_sides(boxes, size), np.full(len(boxes), np.nan, np.float32))

    @classmethod
    def join(cls, parts: Sequence["Crops"]) -> "Crops":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def cut(self) -> np.ndarray:
        return np.isnan(self.sides[:, 0])

    @property
    def whole_footprints(self) -> np.ndarray:
        return np.where(self.cut, np.nan, self.footprints)


def real_crops(photo: np.ndarray, boxes: np.ndarray, encoder: Encoder | None) -> Crops:
    """The crops of at least one box."""
    features = describe([crop(photo, box, crop_side(encoder)) for box in boxes], encoder)
    return Crops.of(features, boxes, size_of(photo))


def normalised(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def whitening_of(covariance: np.ndarray) -> np.ndarray:
    """The matrix that evens out a covariance. Axes that hardly vary are not trusted to stay so."""
    spread, axes = np.linalg.eigh(covariance.astype(np.float64))
    return (axes / np.sqrt(spread.clip(0) + spread.mean() + 1e-9)).astype(np.float32)


@dataclass(frozen=True)
class Gallery:
    """What ``calibration.fit_gallery`` makes of the catalogue's views and any real crops.

    Attributes:
        label, prototypes: Each exemplar's product, and its ``(E, D)`` whitened features.
        origin, whitening: Subtracted from a crop's features, and then multiplied with them.
        outlines: ``(E, A, 2)``, in photo lengths. NaN where an exemplar's scale is unknown.
        footprints, usual_footprints: ``(E,)``, from those outlines, and from the real crops that each matched.
        is_guess: ``(E,)``, as in ``Views``.
        memory_bank: The whitened features of real crops.
        memory_labels: The products of those that are named surely, and -1 for the others.
        typical_scores: For each product, how well its best few real crops score. 0 if it was hardly seen.
    """

    label: np.ndarray
    origin: np.ndarray
    whitening: np.ndarray
    prototypes: np.ndarray
    outlines: np.ndarray
    footprints: np.ndarray
    usual_footprints: np.ndarray
    is_guess: np.ndarray
    memory_bank: np.ndarray
    memory_labels: np.ndarray
    typical_scores: np.ndarray
    policy: MatchPolicy

    @property
    def calibrated(self) -> bool:
        """Whether enough real crops were seen to set the policy by."""
        return len(self.memory_bank) > 0

    def whitened(self, features: np.ndarray) -> np.ndarray:
        return normalised((features - self.origin) @ self.whitening)

    def _with_neighbours(self, queries: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """Average each crop with the real crops that it closely resembles, given its ``likeness`` to each."""
        count, least = self.policy.neighbours, self.policy.neighbour_likeness
        if len(self.memory_bank) <= count:
            return queries
        nearest = np.argpartition(-likeness, count, axis=1)[:, :count]
        weights = ((np.take_along_axis(likeness, nearest, 1) - least) / (1 - least)).clip(0, 1)
        neighbours = np.einsum("nk,nkd->nd", weights, self.memory_bank[nearest])
        return normalised(queries + self.policy.neighbour_weight * neighbours)

    def _size_penalty(self, shortlist: np.ndarray, likeness: np.ndarray, misfit: np.ndarray) -> np.ndarray:
        """Size chooses between two sizes of one design. Against another print it counts for little, since an item
        that is hidden, or further from the camera, has the wrong size for every name.
        """
        policy, rows = self.policy, np.arange(len(shortlist))
        nearest = shortlist[rows, likeness.argmax(1)]
        same_design = np.stack(
            [self.prototypes[row] @ self.prototypes[one] for row, one in zip(shortlist, nearest, strict=True)]
        )
        same_design = (same_design > policy.twin_likeness) | (self.label[shortlist] == self.label[nearest, None])
        full, mild = np.minimum(misfit, policy.size_cap), np.minimum(misfit, policy.size_cap_across_designs)
        best_fit = np.where(same_design, full, np.inf).min(1, keepdims=True)
        excused = (best_fit - policy.size_cap_across_designs).clip(0)
        return policy.size_weight * (np.where(same_design, full - excused, mild) - 1)

    @one_blas_thread
    def match(self, crops: Crops) -> Matches:
        policy = self.policy
        queries = self.whitened(crops.features)
        in_memory = queries @ self.memory_bank.T
        likeness = self._with_neighbours(queries, in_memory) @ self.prototypes.T
        # The shortlist is long enough to hold several products, however many views each has.
        length = min(len(self.label), _SHORTLIST + CHOICES * int(np.bincount(self.label).max()))
        shortlist = np.argpartition(-likeness, length - 1, axis=1)[:, :length]
        likeness = np.take_along_axis(likeness, shortlist, 1)
        errors, gaps = size_misfit(crops.sides, self.outlines[shortlist])
        misfit = np.nan_to_num(errors / policy.size_spread**2, nan=1)
        footprint_gaps = crops.footprints[:, None] - self.footprints[shortlist]
        footprint_gaps[crops.cut] = footprint_gaps[crops.cut].clip(0)
        measured = np.isfinite(footprint_gaps)
        misfit = np.where(measured, (misfit + (footprint_gaps / policy.footprint_spread) ** 2) / 2, misfit)
        gaps = np.where(measured, footprint_gaps, gaps)
        scores = likeness - self._size_penalty(shortlist, likeness, misfit)

        places = np.full((len(scores), CHOICES), -1)
        for row, order in enumerate(np.argsort(-scores, axis=1)):
            first_of_each = np.sort(np.unique(self.label[shortlist[row, order]], return_index=True)[1])[:CHOICES]
            places[row, : len(first_of_each)] = order[first_of_each]

        def chosen(values: np.ndarray, padding: float) -> np.ndarray:
            return np.where(places >= 0, np.take_along_axis(values, places, 1), padding)

        labels, exemplars = chosen(self.label[shortlist], -1), chosen(shortlist, -1)
        twins = np.array([self._twins(row) for row in labels])
        usual_gap = crops.whole_footprints - self.usual_footprints[exemplars[:, 0]]
        supporters = np.pad(in_memory * (self.memory_labels == labels[:, :1]), ((0, 0), (_SUPPORTERS, 0)))
        support = np.sort(supporters, axis=1)[:, -_SUPPORTERS:].mean(1)
        evidence = chosen(likeness, -1), chosen(gaps, np.nan), chosen(scores, -1), self.typical_scores[labels]
        guessed = self.is_guess[exemplars[:, 0]]
        return Matches(labels, exemplars, *evidence, twins, usual_gap, support, guessed, len(self.typical_scores))

    def _twins(self, labels: np.ndarray) -> list[bool]:
        """Which of the products have a catalogue photo that is very like one of the first's."""
        first, *others = (self.prototypes[self.label == label] for label in labels)
        return [False, *((first @ other.T).max(initial=-1) > self.policy.twin_likeness for other in others)]


def read_gallery(folder: ModelFolder) -> Gallery:
    return folder.record("gallery", Gallery, policy=folder.policy("matching", MatchPolicy))


def write_gallery(folder: Path, gallery: Gallery) -> dict[str, Any]:
    """Write its arrays, and return the rest as the card's ``matching``."""
    write_arrays(folder, "gallery", {name: value for name, value in vars(gallery).items() if name != "policy"})
    return asdict(gallery.policy)
