"""Fitting a gallery without labels.

Real crops from the till improve the gallery in three ways, and none stores a name with a crop. They show
how the camera changes every product, which whitening then discounts; they lend their evidence to a new
crop that closely resembles them; and they give the scale of the outlines. A wrong guess is therefore never
learnt as a fact, and a product that nobody bought competes on equal terms.
"""

from dataclasses import replace

import numpy as np

from .gallery import Crops, Gallery, normalised, whitening_of
from .matches import Matches, MatchPolicy
from .sizes import exemplar_footprints, outlines_at_the_till, usual_footprints
from .views import Views

FEWEST_CROPS = 16
_ADAPTATIONS = 3
# Real crops resemble one another more than any catalogue photo, whatever they show.
CORRECTION_DISCOUNT = 0.9
_TIE = 0.05
_RAISED = "min_product_score", "min_known_score", "min_supported_score", "lookalike_share"
# Crops this share of all apart show other baskets, and those keep at least this much of their score.
_APART, _LEAST_CARRY_OVER = 0.1, 0.6
_SIZE_SPREADS, _EXCESS_SPREADS = 3.5, 2.0
# Left out of a catalogue, a product scores up to this many times its likeness to the nearest other, as a share of
# that one's typical score. Past the limits, too many true items would be flagged, or too many strangers pass.
_STRANGER_FACTOR, _TYPICAL_SHARES = 1.3, (0.5, 0.74)
# A flavour that the catalogue lacks may be more alike than any that it has. Support makes up for no less than this
# share of a usual item's score.
_HEADROOM, _LEAST_SHARE = 1.15, 0.4


def _in_catalogue(views: Views) -> np.ndarray:
    """For each exemplar, whether its product has a catalogue photo. Others are known from real items alone."""
    return np.isin(views.label, views.label[~views.is_correction])


def _whitened(gallery: Gallery, views: Views, covariance: np.ndarray, shift: np.ndarray | float) -> Gallery:
    """Whiten the within-class covariance, so that what remains tells products apart."""
    whitening = whitening_of(covariance)
    # With very few products, their mean is too near each of them to measure angles from.
    products = len(np.unique(views.label))
    real, stands_for_product = views.is_correction[:, None], ~views.is_correction | ~_in_catalogue(views)
    centre = (views.features - real * shift)[stands_for_product].mean(0) * products / (products + 1)
    origin = (centre + shift).astype(np.float32)
    prototypes = normalised((views.features - np.where(real, origin, centre)) @ whitening)
    prototypes = np.where(real, CORRECTION_DISCOUNT * prototypes, prototypes).astype(np.float32)
    return replace(gallery, origin=origin, whitening=whitening, prototypes=prototypes)


def _catalogue_exemplars(gallery: Gallery, views: Views, crops: Crops, matches: Matches) -> np.ndarray:
    """Each crop's best exemplar. For one that matched a corrected item, its product's nearest catalogue photo."""
    exemplars = matches.exemplars[:, 0].copy()
    for row in np.flatnonzero((views.is_correction & _in_catalogue(views))[exemplars]):
        own = np.flatnonzero((views.label == views.label[exemplars[row]]) & ~views.is_correction)
        exemplars[row] = own[(gallery.whitened(crops.features[[row]]) @ gallery.prototypes[own].T).argmax()]
    return exemplars


def _adapted(gallery: Gallery, views: Views, covariance: np.ndarray, crops: Crops) -> Gallery:
    """One step towards the till's camera, taken from the crops that are named most surely."""
    matches = gallery.match(crops)
    exemplars = _catalogue_exemplars(gallery, views, crops, matches)
    merit = matches.best + matches.margin
    sure = merit >= np.quantile(merit, 0.4)
    residuals = crops.features[sure] - views.features[exemplars[sure]]
    # Every product gets one vote, however often it was bought.
    bought, member = np.unique(views.label[exemplars[sure]], return_inverse=True)
    by_product = np.stack([residuals[member == index].mean(0) for index in range(len(bought))])
    catalogued = np.isin(bought, views.label[~views.is_correction])
    shift = by_product[catalogued].sum(0) / (catalogued.sum() + 2)
    within = residuals - by_product[member]
    gallery = _whitened(gallery, views, covariance + within.T @ within / (len(within) + 200), shift)

    # Two sizes of one design are a close call until the scale is known, so they count here too.
    likely = (sure | (matches.best >= 0.85 * np.median(matches.best))) & ~views.is_correction[exemplars]
    tied = (matches.scores >= matches.scores[:, :1] - _TIE) & ~views.is_correction[matches.exemplars]
    candidates = np.where(tied, matches.exemplars, -1)
    candidates[:, 0] = exemplars
    outlines, spread = outlines_at_the_till(views, crops.sides[likely], candidates[likely])
    footprints, footprint_spread = exemplar_footprints(views, outlines, crops.whole_footprints[sure], exemplars[sure])
    policy = replace(
        gallery.policy, size_spread=spread or gallery.policy.size_spread, footprint_spread=footprint_spread
    )
    return replace(gallery, outlines=outlines, footprints=footprints, policy=policy)


def _as_on_another_day(gallery: Gallery, is_real: np.ndarray, crops: Crops) -> Matches:
    """Matches, with a lower score where the exemplar ``is_real``, since it may be made of the crop or its near copies.

    The crops are in the order of time. The factor is how well they match such exemplars made from other times alone.
    """
    matches = gallery.match(crops)
    real = is_real[matches.exemplars[:, 0]]
    whitened, ratios = gallery.whitened(crops.features), []
    for label in np.unique(matches.labels[real, 0]):
        rows = np.flatnonzero(real & (matches.labels[:, 0] == label))
        apart, own = abs(rows[:, None] - rows) > _APART * len(real), matches.exemplars[rows, 0]
        elsewhen = [normalised((apart & (own == one)) @ whitened[rows]) for one in np.unique(own)]
        likeness = CORRECTION_DISCOUNT * np.max([(means * whitened[rows]).sum(1) for means in elsewhen], axis=0)
        ratios += (likeness / matches.likeness[rows, 0])[apart.any(1)].tolist()
    factor = np.clip(np.median(ratios or [0]), _LEAST_CARRY_OVER, 1)
    scores = matches.scores.copy()
    scores[real, 0] = np.maximum(factor * scores[real, 0], scores[real, 1])
    return replace(matches, scores=scores)


def _lookalike_share(gallery: Gallery) -> float:
    nearest, prototypes = [], normalised(gallery.prototypes)
    for label in np.unique(gallery.label):
        own = gallery.label == label
        likeness = (prototypes[own] @ prototypes.T)[:, ~own]
        nearest.append(min(likeness.max(initial=0), gallery.policy.twin_likeness))
    return float(np.clip(_STRANGER_FACTOR * np.quantile(nearest, 0.9), *_TYPICAL_SHARES))


def _calibrated(policy: MatchPolicy, matches: Matches, lookalike_share: float) -> MatchPolicy:
    """Take a crop's winner away, and what is left is how an uncatalogued product scores."""
    best, second, third = matches.scores.T[:3]
    if (matches.labels[:, 2] < 0).any():
        second, third = best / 2, best / 3
    distinct = matches.margin >= np.quantile(matches.margin, 0.25)
    stranger, usual = float(np.quantile(second[distinct], 0.97)), float(np.median(best))
    return replace(
        policy,
        min_product_score=float(min(np.median(second), usual / 3)),
        min_known_score=max(stranger, _LEAST_SHARE * usual),
        min_supported_score=max(_HEADROOM * stranger, _TYPICAL_SHARES[0] * usual),
        typical_share=min(policy.typical_share, lookalike_share),
        lookalike_share=lookalike_share,
        min_margin=float(np.clip(np.median(second - third), 0.05, 0.15)),
    )


def typical_scores(matches: Matches, rank: int) -> np.ndarray:
    """Each product's ``rank``-th best score among these crops, or 0."""
    typical = np.zeros(matches.products, np.float32)
    for label in np.unique(matches.labels[:, 0]):
        typical[label] = np.sort(np.r_[np.zeros(rank), matches.best[matches.labels[:, 0] == label]])[-rank]
    return typical


def no_looser(policy: MatchPolicy, other: MatchPolicy) -> MatchPolicy:
    """``policy``, with the ``other``'s limits on uncatalogued products where those are higher."""
    return replace(policy, **{name: max(getattr(policy, name), getattr(other, name)) for name in _RAISED})


def with_raised_limits(gallery: Gallery, is_real: np.ndarray, items: Crops) -> Gallery:
    """Real exemplars raise the scores of strangers too, so a gallery that gains some must ask for more."""
    matches, old = _as_on_another_day(gallery, is_real, items), gallery.policy
    new = _calibrated(old, matches, _lookalike_share(gallery)) if len(matches.best) >= FEWEST_CROPS else old
    typical = np.maximum(gallery.typical_scores, typical_scores(matches, 1))
    return replace(gallery, policy=no_looser(old, new), typical_scores=typical)


def fit_gallery(views: Views, crops: Crops | None = None) -> Gallery:
    none = np.zeros((0, views.features.shape[1]), np.float32)
    unknown = np.full(len(views.label), np.nan, np.float32)
    covariance = views.scatter / views.scatter_count
    gallery = Gallery(
        views.label,
        origin=none,
        whitening=none,
        prototypes=none,
        outlines=np.full_like(views.outlines, np.nan),
        footprints=unknown,
        usual_footprints=unknown,
        is_guess=views.is_guess,
        memory_bank=none,
        memory_labels=views.label[:0],
        typical_scores=np.zeros(views.label.max() + 1, np.float32),
        policy=MatchPolicy(),
    )
    gallery = _whitened(gallery, views, covariance, 0.0)
    if crops is None or len(crops.features) < FEWEST_CROPS:
        return gallery
    for _ in range(_ADAPTATIONS):
        gallery = _adapted(gallery, views, covariance, crops)
    # Calibrate before filling the memory bank, or each crop is its own nearest neighbour.
    matches = _as_on_another_day(gallery, views.is_correction, crops)
    policy, typical = _calibrated(gallery.policy, matches, _lookalike_share(gallery)), typical_scores(matches, 3)
    policy = replace(policy, size_makes_unknown=not np.isfinite(crops.footprints).any())
    named = matches.known(policy) & matches.clear(policy)
    usual, spread = usual_footprints(views, crops.whole_footprints[named], matches.exemplars[named, 0])
    size_spread = policy.footprint_spread if np.isfinite(gallery.footprints).any() else policy.size_spread
    sure = named & (matches.best >= policy.sure_share * typical[matches.labels[:, 0]])
    return replace(
        gallery,
        policy=replace(
            policy,
            max_size_gap=_SIZE_SPREADS * size_spread,
            max_usual_gap=_SIZE_SPREADS * spread,
            max_excess=_EXCESS_SPREADS * spread,
        ),
        usual_footprints=usual,
        typical_scores=typical,
        memory_bank=gallery.whitened(crops.features),
        memory_labels=np.where(sure, matches.labels[:, 0], -1),
    )
