"""What a till read in one photo, and its reasons for doubt."""

from dataclasses import dataclass, field

import numpy as np

from ..structures import Product


@dataclass(frozen=True)
class Reason:
    """Why a basket needs review. ``code`` is a stable word for programs, and ``text`` is for the cashier."""

    code: str
    text: str


@dataclass(frozen=True)
class Item:
    """One line of a basket."""

    product: Product
    box: np.ndarray
    score: float
    alternatives: list[str]
    doubts: tuple[Reason, ...] = ()


@dataclass(frozen=True)
class Basket:
    """``reasons`` includes each item's doubts. ``unexplained`` has boxes around things that are on no line."""

    items: list[Item]
    reasons: list[Reason]
    unexplained: list[np.ndarray] = field(default_factory=list)
