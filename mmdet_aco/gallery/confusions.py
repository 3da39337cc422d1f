"""Which products a gallery finds hard to tell apart, and what would help."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .gallery import Gallery
from .matches import Matches

_SAME_DESIGN = 0.85


@dataclass(frozen=True)
class Confusion:
    first: int
    second: int
    close_calls: int
    advice: str


def confusions(gallery: Gallery, matches: Matches | None, most: int = 20) -> list[Confusion]:
    """Pairs whose exemplars look the same, and pairs between which real crops were often a close call."""
    calls: Counter[tuple[int, int]] = Counter()
    if matches is not None:
        close = matches.labels[matches.known(gallery.policy) & ~matches.clear(gallery.policy), :2]
        calls.update((min(pair), max(pair)) for pair in close.tolist())
    twins: dict[tuple[int, int], bool] = {}
    sizes = gallery.outlines.mean((1, 2))
    for exemplar, (label, prototype) in enumerate(zip(gallery.label.tolist(), gallery.prototypes, strict=True)):
        later = exemplar + np.flatnonzero(gallery.prototypes[exemplar:] @ prototype > _SAME_DESIGN)
        for other in later[gallery.label[later] != label]:
            pair = min(label, int(gallery.label[other])), max(label, int(gallery.label[other]))
            twins[pair] = twins.get(pair, True) and bool(
                abs(sizes[exemplar] - sizes[other]) > 2 * gallery.policy.size_spread
            )
    found = [
        Confusion(
            *pair,
            calls[pair],
            "not separable: give both sizes with --sizes, or photograph a side on which they differ",
        )
        for pair, by_size in twins.items()
        if not by_size
    ]
    found += [
        Confusion(*pair, count, "photograph both on the counter itself, front and back, and enroll them")
        for pair, count in calls.most_common(most)
        if count >= 3 and twins.get(pair, True)
    ]
    return found
