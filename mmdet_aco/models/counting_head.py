"""The counting view of DPSNet."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn import functional as F

from ..io.errors import InputError
from ..ops.density import density_target

# A ReLU that has let nothing through for so many steps has had no gradient either.
_DEAD_AFTER = 200
REMEDY = (
    "Give the head smooth=True, or the paper's rate: "
    "optim_wrapper.paramwise_cfg=dict(custom_keys=dict(counting_head=dict(lr_mult=1e-5)))"
)


@MODELS.register_module()
class DualPyramidCountingHead(BaseModule):
    """Fuses a feature pyramid at one level, from above and from below, and predicts a density map.

    Args:
        num_categories: C: 1, the number of super-categories, or the number of products.
        levels: The neck outputs to fuse, finest first. P2 to P6 by default.
        fuse_at: The neck output at which they meet, P3 by default.
        stride: That output's stride.
        channels: Widths of the 3x3 convolutions. With one level, ``(512, 256, 128, 64)`` and a dilation
            of 2, this is DPNet's head.
        count_weight: Beyond the paper: the weight of an L1 loss on regional sums and on the total.
        smooth: Beyond the paper: end in a scaled softplus, which unlike ReLU cannot die under Adam.
    """

    def __init__(
        self,
        in_channels: int = 256,
        num_categories: int = 1,
        levels: Sequence[int] = (0, 1, 2, 3, 4),
        fuse_at: int = 1,
        stride: int = 8,
        channels: Sequence[int] = (256,),
        dilation: int = 1,
        loss_weight: float = 1.0,
        count_weight: float = 0.0,
        smooth: bool = False,
    ) -> None:
        super().__init__(init_cfg=None if smooth else {"type": "Normal", "layer": "Conv2d", "std": 0.001})
        self.num_categories, self.fuse_at, self.stride = num_categories, fuse_at, stride
        self.loss_weight, self.count_weight, self.smooth = loss_weight, count_weight, smooth
        self.blank_steps = 0
        self.above = sorted((level for level in levels if level > fuse_at), reverse=True)
        self.below = sorted(level for level in levels if level < fuse_at)
        self.fusion = nn.ModuleDict(
            {str(level): nn.Conv2d(in_channels, in_channels, 1) for level in self.above + self.below}
        )
        layers: list[nn.Module] = []
        for narrow, wide in pairwise((in_channels, *channels)):
            layers += [nn.Conv2d(narrow, wide, 3, padding=dilation, dilation=dilation), nn.ReLU(inplace=True)]
        self.predictor = nn.Sequential(*layers, nn.Conv2d(channels[-1], num_categories, 1))

    def _carried(self, features: Sequence[Tensor], path: list[int]) -> Tensor | int:
        """What the levels of ``path`` add to the fused level: resize, 1x1 convolution, add, and so on."""
        carried: Tensor | int = 0
        for level, onto in pairwise([*path, self.fuse_at]):
            mixed, conv, size = features[level] + carried, self.fusion[str(level)], features[onto].shape[2:]
            # A 1x1 convolution commutes with bilinear resizing, so it runs on the smaller of the two maps.
            if level > onto:
                carried = F.interpolate(conv(mixed), size, mode="bilinear")
            else:
                carried = conv(F.interpolate(mixed, size, mode="bilinear"))
        return carried

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        """The ``(N, C, H, W)`` density maps, padding included."""
        fused = features[self.fuse_at] + self._carried(features, self.above) + self._carried(features, self.below)
        raw = self.predictor(fused).float()
        return F.softplus(raw - 2) / 50 if self.smooth else F.relu(raw)

    def unpadded(self, maps: Tensor, shapes: Sequence[tuple[int, int]]) -> list[Tensor]:
        """Each image's own cells, given its height and width before padding."""
        return [
            one[:, : -(-height // self.stride), : -(-width // self.stride)]
            for one, (height, width) in zip(maps, shapes, strict=True)
        ]

    def loss(self, maps: Sequence[Tensor], boxes: Sequence[Tensor], categories: Sequence[Tensor]) -> dict[str, Tensor]:
        """Eq. 2's first term: squared error summed over cells. It is averaged over images, as mmdet's are."""
        if not self.smooth:
            self.blank_steps = 0 if any(one.any() for one in maps) else self.blank_steps + 1
            if self.blank_steps >= _DEAD_AFTER:
                raise InputError(f"the counting head's ReLU has died, and it would count 0 for ever. {REMEDY}")
        errors = [
            one - density_target(corners, kinds, self.num_categories, (one.shape[1], one.shape[2]), self.stride)
            for one, corners, kinds in zip(maps, boxes, categories, strict=True)
        ]
        losses = {"loss_density": self.loss_weight * torch.stack([error.square().sum() for error in errors]).mean()}
        if self.count_weight:
            regional = [
                F.avg_pool2d(error, 8, ceil_mode=True, divisor_override=1).abs().sum() + error.sum((1, 2)).abs().sum()
                for error in errors
            ]
            items = max(1, sum(map(len, boxes)))
            losses["loss_count"] = self.count_weight * torch.stack(regional).sum() / items
        return losses
