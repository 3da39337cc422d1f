"""Density targets for the counting head."""

import torch
from torch import Tensor


def density_target(
    boxes: Tensor, categories: Tensor, num_categories: int, shape: tuple[int, int], stride: int
) -> Tensor:
    """A ``(C, H, W)`` map in which every box is a Gaussian that sums to one, at the border too.

    Args:
        boxes: ``(N, 4)`` in input pixels.
        categories: ``(N,)`` density channel of each box.
        shape: Height and width in cells, without padding.
    """
    cells = boxes.float() / stride
    centres = (cells[:, :2] + cells[:, 2:]) / 2
    sigma = ((cells[:, 2:] - cells[:, :2]).amin(1, keepdim=True) * 5 / 24).clamp(min=1)

    def profile(axis: int, length: int) -> Tensor:
        offsets = torch.arange(length, device=boxes.device) + 0.5 - centres[:, axis, None]
        return (-0.5 * (offsets / sigma) ** 2).softmax(1)

    rows, columns = profile(1, shape[0]), profile(0, shape[1])
    channel = categories[None] == torch.arange(num_categories, device=boxes.device)[:, None]
    return (channel[:, None, :] * rows.T) @ columns
