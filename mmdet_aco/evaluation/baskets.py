"""The checkout metrics of the DPSNet paper, Eq. 3 to 6."""

import numpy as np

from ..io.annotations import Boxes

DEFAULT_THRESHOLD = 0.5
PROTOCOLS = ("strict", "rpctool")


class Baskets:
    """True and predicted shopping lists, to be scored over any subset of the photos."""

    def __init__(self, true: Boxes, predicted: Boxes, photos: int, products: int) -> None:
        self.photos, self.products = photos, products
        self.predicted = predicted
        # A cell is a pair of photo and product. Only those that occur are kept.
        keys = np.concatenate([boxes.photo * products + boxes.label for boxes in (true, predicted)])
        cells, cell = np.unique(keys, return_inverse=True)
        self._photo, self._product = np.divmod(cells, max(products, 1))
        self._true = np.bincount(cell[: len(true)], minlength=len(cells))
        self._cell = cell[len(true) :]

        # A photo is right when the threshold is above each cell's first surplus score, and no higher
        # than the last score that the cell needs.
        order = np.lexsort((-predicted.score, self._cell))
        found = np.bincount(self._cell, minlength=len(cells))
        scores, last = np.append(predicted.score[order], 0), np.cumsum(found) - found + self._true - 1
        needed = np.where(found >= self._true, scores.take(last, mode="clip"), -np.inf)
        surplus = np.where(found > self._true, scores.take(last + 1, mode="clip"), -np.inf)
        self._above, self._up_to, self._best = (np.full(photos, start) for start in (-np.inf, np.inf, -np.inf))
        np.maximum.at(self._above, self._photo, surplus)
        np.minimum.at(self._up_to, self._photo, np.where(self._true > 0, needed, np.inf))
        np.maximum.at(self._best, predicted.photo, predicted.score)

    def right(self, threshold: float) -> np.ndarray:
        """Which photos' lists are exactly right, counting scores at or above the threshold."""
        return (self._above < threshold) & (threshold <= self._up_to)

    def _scores(self, threshold: float, photos: np.ndarray, skip_absent: bool) -> dict[str, float]:
        counted = photos[self._photo]
        found = np.bincount(self._cell[self.predicted.score >= threshold], minlength=len(counted))[counted]
        true, product = self._true[counted], self._product[counted]
        wrong, bought, shared, either = (
            np.bincount(product, counts, self.products)
            for counts in (abs(found - true), true, np.minimum(found, true), np.maximum(found, true))
        )

        def mean_ratio(part: np.ndarray, whole: np.ndarray) -> float:
            with np.errstate(divide="ignore", invalid="ignore"):
                ratios = (part / whole)[whole > 0] if skip_absent else part / whole
                return float(ratios.sum() / np.float64(len(ratios)))

        count = max(int(photos.sum()), 1)
        return {
            "cAcc": int(self.right(threshold)[photos].sum()) / count,
            "ACD": float(wrong.sum()) / count,
            "mCCD": mean_ratio(wrong, bought),
            "mCIoU": mean_ratio(shared, either),
            "threshold": float(threshold),
        }

    def strict(self, threshold: float, photos: np.ndarray) -> dict[str, float]:
        """Score every photo in the mask ``photos``. Products for which a ratio is undefined are left out."""
        return self._scores(threshold, photos, skip_absent=True)

    def rpctool(self, photos: np.ndarray) -> dict[str, float]:
        """Score as RPC's official tool does.

        It searches for the threshold on the photos being scored, drops photos in which no box survives,
        and lets an absent product make mCCD and mCIoU undefined.
        """

        def accuracy(threshold: float) -> float:
            kept = photos & (self._best >= threshold)
            return self.right(threshold)[kept].sum() / max(kept.sum(), 1)

        best = np.array([0.01, 0.99])
        for _ in range(4):
            candidates = np.linspace(best.min(), best.max(), 10)
            best = candidates[np.argsort([-accuracy(value) for value in candidates], kind="stable")[:3]]
        return self._scores(best[0], photos & (self._best >= best[0]), skip_absent=False)
