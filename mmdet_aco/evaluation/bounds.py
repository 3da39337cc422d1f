"""What a number of checked baskets proves of an error rate."""

import math

from scipy.special import betaincinv

CONFIDENCE = 0.95


def upper_bound(wrong: int, baskets: int, confidence: float = CONFIDENCE) -> float:
    """The one-sided Clopper-Pearson bound on the share that is wrong.

    >>> round(upper_bound(0, 299), 4), upper_bound(0, 0)
    (0.01, 1.0)
    """
    return float(betaincinv(wrong + 1, baskets - wrong, confidence)) if wrong < baskets else 1.0


def baskets_needed(max_error: float) -> int:
    """How many must pass, all rightly, for the bound to reach ``max_error``.

    >>> baskets_needed(0.01)
    299
    """
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - max_error))
