"""Matching a photo's boxes to the lines of its sale."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def assign(merit: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each box's product, or -1, for the most merit in all. A pair without positive merit is never made.

    Args:
        merit: ``(N, K)``, of each box as each product.
        counts: ``(K,)``, the most boxes that each product may have.

    >>> assign(np.array([[0.9, 0.8], [0.7, 0.1], [0.2, -1.0]]), np.array([1, 1])).tolist()
    [1, 0, -1]
    """
    units = np.repeat(np.arange(len(counts)), counts)
    gains = merit[:, units].clip(0)
    boxes, columns = linear_sum_assignment(gains, maximize=True)
    labels, made = np.full(len(merit), -1), gains[boxes, columns] > 0
    labels[boxes[made]] = units[columns[made]]
    return labels
