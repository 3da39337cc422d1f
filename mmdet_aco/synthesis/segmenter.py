"""The fine mask: SAM 2.1, in the place of the paper's saliency network."""

import cv2
import numpy as np
import torch

from ..io.exemplars import Box
from ..io.hub import pretrained_folder
from ..io.photos import resize, size_of
from ..ops.precision import default_device, fast_dtype
from .coarse import main_region

# Half of SAM's own size is enough for one product that fills the view, and four times as fast.
_SIDE = 512
_MEAN, _STD = np.array([(123.675, 116.28, 103.53), (58.395, 57.12, 57.375)], np.float32)


class Segmenter:
    """Proposes masks for one photo from several box prompts."""

    def __init__(self, weights: str) -> None:
        folder = pretrained_folder(weights, ", or choose the coarse mask alone (--coarse)")
        from transformers import Sam2Config, Sam2Model

        config = Sam2Config.from_pretrained(folder)
        config.prompt_encoder_config.image_size = _SIDE
        config.vision_config.backbone_config.image_size = [_SIDE, _SIDE]
        config.vision_config.backbone_feature_sizes = [[_SIDE // stride] * 2 for stride in (4, 8, 16)]
        self.device = default_device()
        self.dtype = fast_dtype(self.device)
        self.model = Sam2Model.from_pretrained(folder, config=config).to(self.device, self.dtype).eval()

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray, boxes: list[Box]) -> list[tuple[np.ndarray, float]]:
        """Three masks a box, each rated by SAM's own estimate of its IoU and by how firm its outline is."""
        width, height = size_of(pixels)
        rgb = (resize(pixels, (_SIDE, _SIDE))[..., ::-1] - _MEAN) / _STD
        prompts = torch.tensor([boxes]) * _SIDE / torch.tensor([width, height, width, height])
        output = self.model(
            pixel_values=torch.from_numpy(rgb).permute(2, 0, 1)[None].to(self.device, self.dtype),
            input_boxes=prompts.to(self.device),
            multimask_output=True,
        )
        logits = output.pred_masks[0].flatten(0, 1).float().cpu().numpy()
        masks = [main_region(cv2.resize(one, (width, height), interpolation=cv2.INTER_CUBIC) > 0) for one in logits]
        # A mask that has leaked onto a turntable or a reflection is unsure of the leak.
        firmness = (logits > 1.5).sum((1, 2)) / np.maximum(1, (logits > -1.5).sum((1, 2)))
        quality = output.iou_scores.flatten().float().cpu().numpy() * firmness
        return list(zip(masks, quality.tolist(), strict=True))
