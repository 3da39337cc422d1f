"""The parts of an R-CNN that compute mmdet's own results with less work.

Shapes: N images, A anchors at each location, S locations that hold a sampled anchor.
"""

from typing import Any

import torch
from mmcv.ops import RoIAlign
from mmdet.models import RPNHead, SingleRoIExtractor
from mmdet.models.utils import unpack_gt_instances
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmdet.utils import InstanceList
from torch import Tensor, nn

from ..ops.roi_align import roi_align


class _CellwiseRoIAlign(RoIAlign):
    def forward(self, features: Tensor, rois: Tensor) -> Tensor:
        if features.device.type != "cpu" or not len(rois):
            return super().forward(features, rois)
        return roi_align(features, rois, self.output_size, self.spatial_scale, self.sampling_ratio)


@MODELS.register_module()
class CellwiseRoIExtractor(SingleRoIExtractor):
    """SingleRoIExtractor whose aligned, averaging RoIAlign is ``ops.roi_align`` on a CPU. Other layers are mmcv's."""

    def build_roi_layers(self, layer_cfg: dict[str, Any], featmap_strides: list[int]) -> nn.ModuleList:
        layers = super().build_roi_layers(layer_cfg, featmap_strides)
        for level, layer in enumerate(layers):
            if type(layer) is RoIAlign and layer.aligned and layer.pool_mode == "avg":
                layers[level] = _CellwiseRoIAlign(layer.output_size, layer.spatial_scale, layer.sampling_ratio)
        return layers


def _patches(level: Tensor, image: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """The ``(S, C, 3, 3)`` cells around some locations, with zeros beyond the map's edge."""
    around, (height, width) = torch.arange(-1, 2, device=level.device), level.shape[2:]
    rows, columns = y[:, None, None] + around[:, None], x[:, None, None] + around
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    cells = level.permute(0, 2, 3, 1)[image[:, None, None], rows % height, columns % width]
    return (cells * inside[..., None]).permute(0, 3, 1, 2)


@MODELS.register_module()
class SampledRPNHead(RPNHead):
    """RPNHead, with gradients computed only around the few hundred anchors that its loss samples."""

    def loss_and_predict(
        self, x: tuple[Tensor, ...], batch_data_samples: SampleList, proposal_cfg: Any = None
    ) -> tuple[dict[str, Tensor], InstanceList]:
        if self.num_convs > 1:  # It would see beyond a patch.
            return super().loss_and_predict(x, batch_data_samples, proposal_cfg)
        truths, ignored, metas = unpack_gt_instances(batch_data_samples)
        with torch.no_grad():
            proposals = self.predict_by_feat(*self(x), batch_img_metas=metas, cfg=proposal_cfg)
        anchors, valid = self.get_anchors([level.shape[2:] for level in x], metas, x[0].device)
        *targets, sampled = self.get_targets(anchors, valid, truths, metas, ignored)

        patches, wanted = [], []
        for level, priors, *columns in zip(x, anchors[0], *targets, strict=True):
            columns.insert(0, priors.expand(len(level), -1, -1))
            grids = [column.unflatten(1, (*level.shape[2:], -1)) for column in columns]
            places = grids[2].any(3).nonzero(as_tuple=True)  # Where the label weights are not all zero.
            patches.append(_patches(level, *places))
            wanted.append([grid[places] for grid in grids])
        scores, deltas = (maps[0][..., 1:2, 1:2] for maps in self([torch.cat(patches)]))
        losses = self.loss_by_feat_single(scores, deltas, *map(torch.cat, zip(*wanted, strict=True)), sampled)
        return dict(zip(("loss_rpn_cls", "loss_rpn_bbox"), losses, strict=True)), proposals
