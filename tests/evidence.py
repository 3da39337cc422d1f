"""Evidence written by hand, for testing rules with no model."""

import numpy as np

from mmdet_aco.gallery.matches import Matches


def matches_of(*rows, products=200, **columns):
    """Matches from each row's score by label. Product 0 typically scores 0.8, and sizes are unknown."""
    scores = np.array(rows, float)
    labels = np.argsort(-scores, axis=1, kind="stable")
    scores = np.take_along_axis(scores, labels, 1)
    fields = {
        "exemplars": labels,
        "likeness": scores,
        "size_gaps": np.full(scores.shape, np.nan),
        "scores": scores,
        "typical": np.where(labels == 0, 0.8, 0),
        "twins": np.zeros(scores.shape, bool),
        "usual_gap": np.full(len(scores), np.nan),
        "guessed": np.zeros(len(scores), bool),
        "support": np.zeros(len(scores)),
    }
    return Matches(labels, **fields | {name: np.array(value) for name, value in columns.items()}, products=products)
