"""RoIAlign as weighted sums of a map's cells, each read with all its channels at once.

On a CPU, mmcv's and torchvision's kernels walk the map channel by channel, on one thread.

Shapes: R regions, B bins along one axis, L cells along that axis.
"""

import torch
from torch import Tensor
from torch.nn import functional as F


def _shares(start: Tensor, end: Tensor, bins: int, cells: int, sampling_ratio: int) -> Tensor:
    """Along one axis, each cell's weight in each bin, as ``(R * B, L)``."""
    width = ((end - start) / bins)[:, None, None]
    samples = torch.full_like(width, sampling_ratio) if sampling_ratio > 0 else width.ceil().clamp(min=0)
    steps = torch.arange(int(samples.max())) + 0.5
    places = start[:, None, None] + width * (torch.arange(bins)[:, None] + steps / samples.clamp(min=1))
    weights = ((steps < samples) & (places >= -1) & (places <= cells)) / samples.clamp(min=1)
    places = places.clamp(0, cells - 1)
    before, beyond = places.long(), places.frac()
    shares = start.new_zeros(len(start), bins, cells + 1)
    shares.scatter_add_(2, before, weights * (1 - beyond)).scatter_add_(2, before + 1, weights * beyond)
    return shares.flatten(0, 1)[:, :cells]


def _runs(shares: Tensor) -> tuple[Tensor, ...]:
    """The cells and weights that are not zero, bin after bin, then each bin's first entry and its number of them."""
    bin_, cell = shares.nonzero(as_tuple=True)
    lengths = bin_.bincount(minlength=len(shares))
    return cell, shares[bin_, cell], lengths.cumsum(0) - lengths, lengths


def roi_align(features: Tensor, rois: Tensor, size: tuple[int, int], scale: float, sampling_ratio: int) -> Tensor:
    """``torchvision.ops.roi_align`` with ``aligned=True``, on a CPU, for at least one region.

    Args:
        features: ``(N, C, H, W)``. Channels-last saves a copy.
        rois: ``(R, 5)``: an image's index, and ``x1, y1, x2, y2``.

    Returns:
        ``(R, C, *size)``.
    """
    height, width = features.shape[2:]
    left, top, right, bottom = (rois[:, 1:].detach().float() * scale - 0.5).T
    y, y_weight, y_first, y_count = _runs(_shares(top, bottom, size[0], height, sampling_ratio))
    x, x_weight, x_first, x_count = _runs(_shares(left, right, size[1], width, sampling_ratio))

    # A bin's entries are all pairs of one of its rows and one of its columns.
    row_bins = torch.arange(len(y_count)).view(-1, size[0], 1)
    column_bins = torch.arange(len(x_count)).view(-1, 1, size[1])
    down, across = (bins.flatten() for bins in torch.broadcast_tensors(row_bins, column_bins))
    counts = y_count[down] * x_count[across]
    owner, offsets = torch.repeat_interleave(counts), counts.cumsum(0) - counts
    nth, columns = torch.arange(len(owner)) - offsets[owner], x_count[across][owner]
    row, column = y_first[down][owner] + nth // columns, x_first[across][owner] + nth % columns
    image = rois[:, 0].long().repeat_interleave(size[0] * size[1])[owner]

    pooled = F.embedding_bag(
        (image * height + y[row]) * width + x[column],
        features.permute(0, 2, 3, 1).flatten(0, 2),
        offsets,
        mode="sum",
        per_sample_weights=(y_weight[row] * x_weight[column]).to(features.dtype),
    )
    return pooled.view(len(rois), *size, -1).permute(0, 3, 1, 2)
