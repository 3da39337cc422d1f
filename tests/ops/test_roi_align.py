import numpy as np
import pytest
import torch
import torchvision

from mmdet_aco.ops.roi_align import roi_align


@pytest.mark.parametrize("seed", range(12))
def test_values_and_gradients_are_torchvisions(seed):
    rng = np.random.default_rng(seed)
    features = torch.tensor(rng.normal(size=(2, 3, *rng.integers(1, 30, 2))), dtype=torch.float32, requires_grad=True)
    # Regions lie inside the map, across its edge and beyond it, and some have no width or height.
    corners, sides = rng.uniform(-20, 70, (40, 2)), rng.uniform(-5, 60, (40, 2)).clip(0)
    rois = torch.tensor(np.c_[rng.integers(2, size=40), corners, corners + sides], dtype=torch.float32)
    settings, upstream = ((7, 5), 0.5, seed % 3), torch.tensor(rng.normal(size=(40, 3, 7, 5)), dtype=torch.float32)
    ours, theirs = roi_align(features, rois, *settings), torchvision.ops.roi_align(features, rois, *settings, True)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(pooled, features, upstream)[0] for pooled in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_a_region_without_area_pools_nothing():
    pooled = roi_align(torch.ones(1, 2, 4, 4), torch.tensor([[0.0, 2, 2, 2, 2]]), (3, 3), 1, 0)
    assert pooled.tolist() == torch.zeros(1, 2, 3, 3).tolist()
