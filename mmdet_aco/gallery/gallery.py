"""Naming items by comparison with the catalogue.

Real crops from the till improve the gallery in three ways, and none stores a name with a crop. They show
how the camera changes every product, which the metric then discounts; they lend their evidence to a new
crop that closely resembles them; and they give the scale of the outlines. A wrong guess is therefore never
learnt as a fact, and a product that nobody bought competes on equal terms.

Shapes: E exemplars, K products, N crops, D features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..inference.crops import Encoder, crop
from ..io.photos import size_of
from ..ops.threads import one_blas_thread
from .embedding import describe
from .views import MILLIMETRES, TILL, Views

CHOICES = 4
FEWEST_CROPS = 16
_SHRINKAGE = 1.0
_SHORTLIST = 24
_NEIGHBOURS = 8
_ADAPTATIONS = 3
_SIZE_WEIGHT, _SIZE_CAP = 0.025, 9.0
_SHARED_SCALE = 0.17
_REAL_DISCOUNT = 0.9
_TIE = 0.05
_BASKET_BONUS = 0.019
_ROUNDING = 0.012


@dataclass(frozen=True)
class Crops:
    """Real items: their features, and the log width and height of their boxes in photo lengths."""

    features: np.ndarray
    sides: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Crops":
        return Crops(self.features[rows], self.sides[rows])

    @classmethod
    def join(cls, parts: Sequence["Crops"]) -> "Crops":
        return cls(np.concatenate([part.features for part in parts]), np.concatenate([part.sides for part in parts]))


def log_sides(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The sides of boxes for ``Crops``. One that the frame cuts has no size, and gets NaN."""
    sides = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1) / max(size))
    margin = 0.005 * max(size)
    cut = (boxes[:, :2] < margin) | (boxes[:, 2:] > np.subtract(size, margin))
    return np.where(cut.any(1, keepdims=True), np.nan, sides).astype(np.float32)


@dataclass(frozen=True)
class Matches:
    """The best few products for each crop, best first. A catalogue with fewer pads with label -1."""

    labels: np.ndarray
    scores: np.ndarray
    exemplars: np.ndarray

    @property
    def exemplar(self) -> np.ndarray:
        return self.exemplars[:, 0]

    @property
    def margin(self) -> np.ndarray:
        return self.scores[:, 0] - self.scores[:, 1]


def best_scales(sides: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """The log scale from each outline to its box, at the angle at which their shapes agree best."""
    offsets = sides[:, None] - outlines
    return offsets.mean(2)[np.arange(len(sides)), np.ptp(offsets, axis=2).argmin(1)]


def _voted_scale(ratios: np.ndarray) -> float | None:
    """The log scale that suits most rows, each of which may use any of its ratios. None if two suit equally.

    If only one size of a two-size design is ever bought, nothing says which it is.
    """
    grid = np.arange(ratios[:, 0].min() - 1, ratios[:, 0].max() + 1, 0.02)
    votes = np.exp(-0.5 * (abs(ratios[..., None] - grid).min(1) / 0.08) ** 2).sum(0)
    best = grid[votes.argmax()]
    return float(best) if votes[abs(grid - best) > 0.2].max() < 0.9 * votes.max() else None


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _group_means(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean, and each row's group among them."""
    kinds, member = np.unique(groups, return_inverse=True)
    return np.stack([values[member == kind].mean(0) for kind in range(len(kinds))]), member


@dataclass
class Gallery:
    """A fitted gallery. ``Gallery.fit`` makes one from the catalogue's views and any real crops.

    Attributes:
        outlines: Each exemplar's, in photo lengths. NaN where its scale is unknown.
        usual: For each label, how well the best few real crops of that product score. 0 if it was hardly seen.
        limits: Scores from which a crop is ``product_like`` and ``known``, the margin from which it is
            ``clear``, the likeness from which two crops are of one product, and the spread of log sizes.
    """

    label: np.ndarray
    origin: np.ndarray
    metric: np.ndarray
    prototypes: np.ndarray
    outlines: np.ndarray
    memory: np.ndarray
    usual: np.ndarray
    limits: np.ndarray

    @property
    def calibrated(self) -> bool:
        """Whether enough real crops were seen to set the limits by."""
        return len(self.memory) > 0

    def exemplar_sizes(self, views: Views) -> np.ndarray | None:
        """The root of each catalogue photo's area at the till, in photo lengths. None without a shared scale."""
        outlines = self.outlines[views.unit != TILL]
        # A product fills about nine tenths of its tightest box.
        return np.sqrt(0.9 * np.exp(outlines.sum(2).min(1))) if np.isfinite(outlines).all() else None

    def product_like(self, matches: Matches) -> np.ndarray:
        return matches.scores[:, 0] >= self.limits[0]

    def known(self, matches: Matches) -> np.ndarray:
        """Another flavour of a product scores well, but not as well as that product does."""
        best, second = matches.scores.T[:2]
        # Where the catalogue has look-alikes, there are likely to be more that it lacks.
        share = np.where(second > 0.4 * best, 0.74, 0.55)
        return best >= np.maximum(self.limits[1], share * self.usual[matches.labels[:, 0]])

    def clear(self, matches: Matches) -> np.ndarray:
        return matches.margin >= self.limits[2]

    def borderline(self, matches: Matches) -> np.ndarray:
        """The crops whose name, or whose need for review, could change with an encoder's rounding."""
        nudge = np.where(np.arange(matches.scores.shape[1]), -_ROUNDING, _ROUNDING)
        surer, weaker = (replace(matches, scores=matches.scores + sign * nudge) for sign in (1, -1))
        turns = [test(surer) != test(weaker) for test in (self.product_like, self.known, self.clear)]
        leans = (self.choices_in_basket(surer) != self.choices_in_basket(weaker))[:, 0]
        return np.any([*turns, leans], axis=0)

    def choices_in_basket(self, matches: Matches, sure: np.ndarray | bool = True) -> np.ndarray:
        """``matches.labels`` for one basket. A doubtful item leans to a product that a clearer, ``sure`` item shows.

        Shoppers buy several of one thing, and some of those lie face down. The larger the catalogue, the less
        likely it is that a runner-up is in the basket by chance.
        """
        best, doubtful = matches.scores[:, 0], ~(self.known(matches) & self.clear(matches))
        shown = (matches.labels[..., None] == matches.labels[:, 0]) & (best > best[:, None, None]) & sure
        leaning = matches.scores + _BASKET_BONUS * np.log(len(self.usual)) * (shown.any(2) & doubtful[:, None])
        return np.take_along_axis(matches.labels, np.argsort(-leaning, axis=1, kind="stable"), 1)

    @one_blas_thread
    def alike(self, first: np.ndarray, second: np.ndarray) -> bool:
        """Whether two crops' features are close enough to be of one item."""
        return bool(self._embed(np.stack([first, second])).prod(0).sum() > (1 + self.limits[3]) / 2)

    def _embed(self, features: np.ndarray) -> np.ndarray:
        return _unit((features - self.origin) @ self.metric)

    def _with_neighbours(self, queries: np.ndarray) -> np.ndarray:
        """Average each crop with the real crops that it closely resembles."""
        if len(self.memory) <= _NEIGHBOURS:
            return queries
        likeness = queries @ self.memory.T
        nearest = np.argpartition(-likeness, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        weights = ((np.take_along_axis(likeness, nearest, 1) - self.limits[3]) / (1 - self.limits[3])).clip(0, 1)
        return _unit(queries + 0.5 * np.einsum("nk,nkd->nd", weights, self.memory[nearest]))

    def _size_errors(self, sides: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        """The squared log distance of each box from each of its shortlisted exemplars, at the best angle."""
        return ((self.outlines[exemplars] - sides[:, None, None]) ** 2).mean(3).min(2)

    @one_blas_thread
    def name(self, crops: Crops) -> Matches:
        likeness = self._with_neighbours(self._embed(crops.features)) @ self.prototypes.T
        labels, exemplars = (np.full((len(likeness), CHOICES), -1) for _ in range(2))
        scores = np.full((len(likeness), CHOICES), -1.0)
        # The shortlist is long enough to hold several products, however many views each has.
        length = min(len(self.label), _SHORTLIST + CHOICES * int(np.bincount(self.label).max()))
        shortlist = np.argpartition(-likeness, length - 1, axis=1)[:, :length]
        misfit = np.nan_to_num(self._size_errors(crops.sides, shortlist) / self.limits[4] ** 2, nan=1)
        rated = np.take_along_axis(likeness, shortlist, 1) - _SIZE_WEIGHT * (np.minimum(misfit, _SIZE_CAP) - 1)
        for row, order in enumerate(np.argsort(-rated, axis=1)):
            best = order[np.sort(np.unique(self.label[shortlist[row, order]], return_index=True)[1])[:CHOICES]]
            exemplars[row, : len(best)], scores[row, : len(best)] = shortlist[row, best], rated[row, best]
            labels[row, : len(best)] = self.label[shortlist[row, best]]
        return Matches(labels, scores, exemplars)

    def _set_metric(self, views: Views, scatter: np.ndarray, shift: np.ndarray | float) -> None:
        """Whiten what varies within a product, so that what remains tells products apart."""
        spread, axes = np.linalg.eigh(scatter.astype(np.float64))
        self.metric = (axes / np.sqrt(spread.clip(0) + _SHRINKAGE * spread.mean() + 1e-9)).astype(np.float32)
        # With very few products, their mean is too near each of them to measure angles from.
        products = len(np.unique(views.label))
        real = (views.unit == TILL)[:, None]
        centre = views.features[views.unit != TILL].mean(0) * products / (products + 1)
        self.origin = (centre + shift).astype(np.float32)
        # Real crops resemble one another more than any catalogue photo, whatever they show.
        prototypes = _unit((views.features - np.where(real, self.origin, centre)) @ self.metric)
        self.prototypes = np.where(real, _REAL_DISCOUNT * prototypes, prototypes).astype(np.float32)

    def _set_scales(self, views: Views, sides: np.ndarray, candidates: np.ndarray) -> None:
        """Find each unit's scale from real boxes. Photos from mixed distances turn out to have none.

        Args:
            candidates: ``(N, CHOICES)`` exemplars that each box may show, best first, or -1.
        """
        self.outlines, residuals = np.where((views.unit == TILL)[:, None, None], views.outlines, np.nan), []
        whole = np.isfinite(sides).all(1)
        sides, candidates = sides[whole], candidates[whole]
        ratios = np.stack([best_scales(sides, views.outlines[column]) for column in candidates.T], 1)
        for unit in np.unique(views.unit[candidates[:, 0]]):
            rows = views.unit[candidates[:, 0]] == unit
            own = np.where((candidates[rows] >= 0) & (views.unit[candidates[rows]] == unit), ratios[rows], np.inf)
            if (vote := _voted_scale(own)) is None:
                continue
            choice = np.arange(len(own)), abs(own - vote).argmin(1)
            ratio, exemplar = own[choice], candidates[rows][choice]
            medians = np.array([np.median(ratio[exemplar == one]) for one in np.unique(exemplar)])
            scale = np.median(medians)
            if unit == MILLIMETRES or (len(medians) >= 4 and np.quantile(abs(medians - scale), 0.68) < _SHARED_SCALE):
                self.outlines[views.unit == unit] = views.outlines[views.unit == unit] + scale
                residuals.append(ratio - scale)
        if residuals:
            self.limits[4] = max(0.06, np.quantile(abs(np.concatenate(residuals)), 0.68))

    def _nearest_in_catalogue(self, views: Views, features: np.ndarray, exemplar: np.ndarray) -> np.ndarray:
        for row in np.flatnonzero(views.unit[exemplar] == TILL):
            own = np.flatnonzero((views.label == views.label[exemplar[row]]) & (views.unit != TILL))
            exemplar[row] = own[(self._embed(features[[row]]) @ self.prototypes[own].T).argmax()]
        return exemplar

    def _set_limits(self, matches: Matches) -> None:
        """Calibrate without labels. Take a crop's winner away, and what is left is how a stranger scores."""
        best, second, third = matches.scores.T[:3]
        if (matches.labels[:, 2] < 0).any():
            second, third = best / 2, best / 3
        distinct = matches.margin >= np.quantile(matches.margin, 0.25)
        self.limits[0] = min(np.quantile(second, 0.1), np.median(best) / 2)
        self.limits[1] = max(np.quantile(second[distinct], 0.97), 0.55 * np.median(best))
        self.limits[2] = np.clip(np.median(second - third), 0.05, 0.15)
        self.usual = self.usual_among(matches, 3)

    def usual_among(self, matches: Matches, rank: int) -> np.ndarray:
        """Each product's ``rank``-th best score among these crops."""
        usual = np.zeros_like(self.usual)
        for label in np.unique(matches.labels[:, 0]):
            usual[label] = np.sort(np.r_[np.zeros(rank), matches.scores[matches.labels[:, 0] == label, 0]])[-rank]
        return usual

    @classmethod
    def fit(cls, views: Views, crops: Crops | None = None) -> "Gallery":
        none = np.zeros((0, views.features.shape[1]), np.float32)
        limits = np.array([0.15, 0.35, 0.05, 0.6, 0.1], np.float32)
        outlines, usual = np.full_like(views.outlines, np.nan), np.zeros(views.label.max() + 1, np.float32)
        gallery = cls(views.label, none, none, none, outlines, none, usual, limits)
        scatter = views.scatter / (views.unit != TILL).sum()
        gallery._set_metric(views, scatter, 0.0)
        if crops is None or len(crops.features) < FEWEST_CROPS:
            return gallery
        for _ in range(_ADAPTATIONS):
            matches = gallery.name(crops)
            merit = matches.scores[:, 0] + matches.margin
            sure = merit >= np.quantile(merit, 0.4)
            # A crop that matched a corrected item is compared with its product's nearest catalogue photo.
            exemplar = gallery._nearest_in_catalogue(views, crops.features[sure], matches.exemplar[sure])
            residuals = crops.features[sure] - views.features[exemplar]
            # Every product gets one vote, however often it was bought.
            by_product, member = _group_means(residuals, views.label[exemplar])
            shift = by_product.sum(0) / (len(by_product) + 2)
            within = residuals - by_product[member]
            real = within.T @ within / len(within)
            gallery._set_metric(views, scatter + real * len(within) / (len(within) + 200), shift)
            # Two sizes of one design are a close call until the scale is known, so they count here too.
            likely = sure | (matches.scores[:, 0] >= 0.85 * np.median(matches.scores[:, 0]))
            tied = (matches.scores >= matches.scores[:, :1] - _TIE) & (views.unit[matches.exemplars] != TILL)
            candidates = np.where(tied, matches.exemplars, -1)[likely]
            candidates[:, 0] = gallery._nearest_in_catalogue(views, crops.features[likely], matches.exemplar[likely])
            gallery._set_scales(views, crops.sides[likely], candidates)
        # Limits are set before the crops are remembered, or each would vouch for itself.
        gallery._set_limits(gallery.name(crops))
        gallery.memory = gallery._embed(crops.features)
        return gallery


def real_crops(photo: np.ndarray, boxes: np.ndarray, encoder: Encoder | None) -> Crops:
    return Crops(describe([crop(photo, box) for box in boxes], encoder), log_sides(boxes, size_of(photo)))
