"""Review limits for a promised error rate, set on sales that nothing was learnt from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from ...evaluation.bounds import CONFIDENCE, baskets_needed, upper_bound

# The values of `ReviewPolicy.caution` that are tried, from the loosest.
CAUTIONS = (0.7, 0.85, 1.0, 1.2, 1.45, 1.75)
# Logs have mistakes too, but not in more of their baskets than this.
_DIRTIEST_LOG = 0.1
_CHANCE = 0.2


@dataclass(frozen=True)
class Promise:
    """Counts of held-out baskets, at the chosen ``caution``. ``error_bound`` holds with 95% confidence."""

    max_error: float
    caution: float
    baskets: int
    right: int
    passed: int
    passed_wrong: int
    error_bound: float

    @property
    def proven(self) -> bool:
        return self.error_bound <= self.max_error

    @property
    def broken(self) -> bool:
        return self.passed_wrong > self.max_error * self.passed

    @property
    def hopeless(self) -> bool:
        """Whether more of what passes is surely wrong than the log's own mistakes could explain."""
        least_error = 1 - upper_bound(self.passed - self.passed_wrong, self.passed)
        return least_error > max(_DIRTIEST_LOG, self.max_error)

    def lines(self) -> list[str]:
        limit, needed = f"{100 * self.max_error:g}%", baskets_needed(self.max_error)
        if not self.baskets:
            return [f"No sales could be held out, so the error is not measured. To prove {limit}, {needed} must pass"]
        measured = (
            f"Held-out sales: {self.right} of {self.baskets} baskets are right, and {self.passed} "
            f"({self.passed / self.baskets:.0%}) pass review. Of those, {self.passed_wrong} "
            f"({self.passed_wrong / max(1, self.passed):.1%}) differ from the log; "
            f"with 95% confidence, at most {self.error_bound:.1%} would"
        )
        if self.caution != 1:
            measured += f". Review was {'loosened' if self.caution < 1 else 'tightened'} for this"
        if self.proven:
            return [measured, f"The promise of at most {limit} wrong holds"]
        if self.broken:
            return [measured, f"The promise of at most {limit} wrong is not kept, unless the log itself is wrong there"]
        return [
            measured,
            f"Too few baskets to prove at most {limit} wrong: that takes {needed} that pass, with none wrong. "
            "Review is not loosened",
        ]


def set_limits(right: np.ndarray, passes: Mapping[float, np.ndarray], max_error: float) -> Promise:
    """Choose among ``CAUTIONS``, given which baskets are right, and which pass at each.

    The usual limits stay unless a looser one is proven, or they break the promise. Choosing among several would
    flatter the one that is chosen, so the bound of any other allows for all of them (Bonferroni).
    """

    def at(caution: float) -> Promise:
        passed, wrong = int(passes[caution].sum()), int((passes[caution] & ~right).sum())
        confidence = CONFIDENCE if caution == 1 else 1 - (1 - CONFIDENCE) / len(CAUTIONS)
        return Promise(
            max_error, caution, len(right), int(right.sum()), passed, wrong, upper_bound(wrong, passed, confidence)
        )

    usual, tried = at(1.0), [at(caution) for caution in CAUTIONS]
    if proven := [one for one in tried if one.proven]:
        return max(proven, key=lambda one: (one.passed, one.caution == 1))
    if not usual.broken:
        return usual

    def by_chance(one: Promise) -> float:
        """How likely as many flags, given at random, would be to catch as many wrong baskets."""
        return hypergeom.cdf(one.passed_wrong, usual.passed, usual.passed_wrong, one.passed)

    # Caution catches the log's own mistakes only by chance, and flagging more for those would just waste a cashier.
    tighter = [one for one in tried if one.caution > 1 and one.passed and by_chance(one) <= _CHANCE]
    kept = [one for one in tighter if not one.broken]
    return kept[0] if kept else min([usual, *tighter], key=lambda one: one.passed_wrong / one.passed)
