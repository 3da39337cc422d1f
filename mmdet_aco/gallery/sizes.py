"""Sizes as evidence: boxes against the catalogue's outlines. All sizes are logs, in photo lengths.

Shapes: N boxes, E exemplars, A angles, C choices.
"""

import numpy as np

from .views import MILLIMETRES, Views

# Catalogue photos were taken from one distance if most products' scales agree within this.
_SHARED_SCALE = 0.17
_FEWEST_FOR_A_SCALE = 4
_LEAST_SPREAD = 0.06
_SAME_SHAPE = 0.3


def log_sides(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Each box's width and height. One that the frame cuts has no size, and gets NaN."""
    sides = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], 1) / max(size))
    margin = 0.005 * max(size)
    cut = (boxes[:, :2] < margin) | (boxes[:, 2:] > np.subtract(size, margin))
    return np.where(cut.any(1, keepdims=True), np.nan, sides).astype(np.float32)


def best_scales(sides: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """The scale from each ``(N, A, 2)`` outline to its box, at the angle at which their shapes agree best."""
    offsets = sides[:, None] - outlines
    return offsets.mean(2)[np.arange(len(sides)), np.ptp(offsets, axis=2).argmin(1)]


def size_misfit(sides: np.ndarray, outlines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each box against ``(N, C, A, 2)`` outlines, at their best angle: the mean squared gap, and the mean gap."""
    offsets = sides[:, None, None] - outlines
    errors = (offsets**2).mean(3)
    angle = errors.argmin(2)[..., None]
    return np.take_along_axis(errors, angle, 2)[..., 0], np.take_along_axis(offsets.mean(3), angle, 2)[..., 0]


def _voted_scale(ratios: np.ndarray) -> float | None:
    """The scale that suits most rows, each of which may use any of its ratios. None if two suit equally.

    If only one size of a two-size design is ever bought, nothing says which it is.
    """
    grid = np.arange(ratios[:, 0].min() - 1, ratios[:, 0].max() + 1, 0.02)
    votes = np.exp(-0.5 * (abs(ratios[..., None] - grid).min(1) / 0.08) ** 2).sum(0)
    best = grid[votes.argmax()]
    return float(best) if votes[abs(grid - best) > 0.2].max() < 0.9 * votes.max() else None


def outlines_at_the_till(views: Views, sides: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The views' outlines, scaled by real boxes, and the spread of boxes around them.

    Photos from mixed distances turn out to share no scale, and their outlines are NaN.

    Args:
        candidates: ``(N, C)`` exemplars that each box may show, best first, or -1.
    """
    outlines, residuals = np.where(views.is_correction[:, None, None], views.outlines, np.nan), []
    uncut = np.isfinite(sides).all(1)
    sides, candidates = sides[uncut], candidates[uncut]
    ratios = np.stack([best_scales(sides, views.outlines[column]) for column in candidates.T], 1)
    scales: list[float] = []
    for group in np.unique(views.scale_group[candidates[:, 0]]):
        members = (views.scale_group == group) & ~views.is_correction
        rows = members[candidates[:, 0]]
        own = np.where((candidates[rows] >= 0) & members[candidates[rows]], ratios[rows], np.inf)
        if (vote := _voted_scale(own)) is not None:
            choice = np.arange(len(own)), abs(own - vote).argmin(1)
            ratio, exemplar = own[choice], candidates[rows][choice]
            medians = np.array([np.median(ratio[exemplar == one]) for one in np.unique(exemplar)])
            scale = np.median(medians)
            agree = len(medians) >= _FEWEST_FOR_A_SCALE and np.quantile(abs(medians - scale), 0.68) < _SHARED_SCALE
            if group == MILLIMETRES or agree:
                outlines[members] = views.outlines[members] + scale
                residuals.append(ratio - scale)
                if group != MILLIMETRES:
                    scales.append(scale)
    # A product that was enrolled alone has too few photos to show a scale. They may have been taken like the others.
    for group in np.unique(views.scale_group[np.isnan(outlines[:, 0, 0])]):
        members = (views.scale_group == group) & ~views.is_correction
        own = np.where((candidates >= 0) & members[candidates], ratios, np.inf)
        own = own[np.isfinite(own).any(1)]
        for scale in (
            scales if group != MILLIMETRES and len(np.unique(views.label[members])) < _FEWEST_FOR_A_SCALE else ()
        ):
            if (abs(own - scale).min(1) < _SHARED_SCALE / 2).sum() >= max(_FEWEST_FOR_A_SCALE, len(own) / 5):
                outlines[members] = views.outlines[members] + scale
    if not residuals:
        return outlines, None
    return outlines, _spread(np.concatenate(residuals), _LEAST_SPREAD)


def outline_footprints(outlines: np.ndarray) -> np.ndarray:
    """The root of each exemplar's area. A product fills about nine tenths of its tightest box."""
    return (outlines.sum(2).min(1) + np.log(0.9)) / 2


def _spread(gaps: np.ndarray, least: float) -> float:
    return max(least, float(np.quantile(abs(gaps), 0.68))) if len(gaps) else least


def exemplar_footprints(
    views: Views, outlines: np.ndarray, footprints: np.ndarray, exemplars: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each exemplar's footprint as the till measures it, and the spread of real items around those.

    It comes from the exemplar's outlines, unless the exemplar was measured at the till itself.
    """
    expected = outline_footprints(outlines)
    gaps = footprints - expected[exemplars]
    gaps = gaps[np.isfinite(gaps)]
    expected = expected + (np.median(gaps) if len(gaps) >= _FEWEST_FOR_A_SCALE else np.nan)
    expected = np.where(np.isfinite(views.footprints), views.footprints, expected).astype(np.float32)
    gaps = footprints - expected[exemplars]
    return expected, _spread(gaps[np.isfinite(gaps)], _LEAST_SPREAD)


def usual_footprints(views: Views, footprints: np.ndarray, exemplars: np.ndarray) -> tuple[np.ndarray, float]:
    """The median footprint of the real items that match each exemplar, and the spread around those.

    An exemplar that few items match takes that of its product's others of about its shape. A bottle that stands
    says nothing of one that lies.
    """
    usual, measured = views.footprints.copy(), np.isfinite(footprints)
    tightest = views.outlines[np.arange(len(usual)), views.outlines.sum(2).argmin(1)]
    aspects = np.ptp(tightest, axis=1)
    for exemplar, (label, aspect) in enumerate(zip(views.label, aspects, strict=True)):
        alike = (views.label[exemplars] == label) & (abs(aspects[exemplars] - aspect) < _SAME_SHAPE)
        for rows in (alike, exemplars == exemplar):
            if (rows & measured).sum() >= _FEWEST_FOR_A_SCALE:
                usual[exemplar] = np.median(footprints[rows & measured])
    gaps = footprints - usual[exemplars]
    return usual, _spread(gaps[np.isfinite(gaps)], _LEAST_SPREAD / 2)
