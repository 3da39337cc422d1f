"""These run against the stand-ins or, on a stack that has them, against mmcv's compiled kernels."""

import mmdet  # noqa: F401
import pytest
import torch
import torchvision

from mmdet_aco.compat import kernels


def test_roi_align_and_its_gradient_match_torchvision():
    from mmcv.ops import roi_align

    features = torch.randn(2, 3, 16, 20, generator=torch.Generator().manual_seed(0), requires_grad=True)
    rois = torch.tensor([[0, 2.5, 3, 30, 21], [1, -4, 0, 44, 36.5]])
    ours = roi_align(features, rois, (7, 5), 0.5, 0, "avg", True)
    theirs = torchvision.ops.roi_align(features, rois, (7, 5), 0.5, 0, True)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), features)[0] for out in (ours, theirs)))


@pytest.mark.parametrize(("offset", "expected"), [(0, [0, 1]), (1, [0])])
def test_nms_honours_the_offset(offset, expected):
    from mmcv.ops import nms

    # IoU is 2/6 without the offset, and 6/12 with it.
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]])
    assert nms(boxes, torch.tensor([0.9, 0.8]), 0.4, offset)[1].tolist() == expected


def test_focal_loss_and_its_gradient_match_mmdet():
    from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

    logits, labels = torch.linspace(-3, 3, 12).reshape(4, 3).requires_grad_(), torch.tensor([0, 3, 2, 1])
    expected = py_sigmoid_focal_loss(logits, torch.nn.functional.one_hot(labels, 4)[:, :3], reduction="none")
    loss, gradient = torch.empty(4, 3), torch.empty(4, 3)
    kernels.sigmoid_focal_loss_forward(logits.detach(), labels, torch.empty(0), loss, gamma=2, alpha=0.25)
    kernels.sigmoid_focal_loss_backward(logits.detach(), labels, torch.empty(0), gradient, gamma=2, alpha=0.25)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected.sum(), logits)[0])


def test_any_other_kernel_is_named():
    import mmcv._ext as extension

    if "stand_in" not in vars(extension):
        pytest.skip("this stack has the compiled kernels")
    with pytest.raises(NotImplementedError, match="deform_conv_forward"):
        extension.deform_conv_forward()
