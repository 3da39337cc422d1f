"""The fine mask: SAM 2.1, in the place of the paper's saliency network."""

import cv2
import numpy as np
import torch

from ..io.exemplars import Box
from ..io.hub import pretrained_folder
from ..io.photos import resize, size_of
from ..ops.precision import default_device, fast_dtype
from .coarse import main_region
from .regions import blob_centres

# Half of SAM's own size is enough for one product that fills the view, and four times as fast.
_SIDE = 512
_PROMPTS, _PROMPT_BATCH, _MIN_QUALITY = 48, 8, 0.4
_MEAN, _STD = np.array([(123.675, 116.28, 103.53), (58.395, 57.12, 57.375)], np.float32)


def _mask(logits: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return main_region(cv2.resize(logits, size_of(pixels), interpolation=cv2.INTER_CUBIC) > 0)


class Segmenter:
    """Proposes masks for one photo from box prompts or with none."""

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

    def _embedded(self, pixels: np.ndarray) -> list[torch.Tensor]:
        rgb = (resize(pixels, (_SIDE, _SIDE))[..., ::-1] - _MEAN) / _STD
        return self.model.get_image_embeddings(torch.from_numpy(rgb).permute(2, 0, 1)[None].to(self.device, self.dtype))

    def _decoded(self, embedding: list[torch.Tensor], **prompts: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Three masks' logits for each prompt, rated by SAM's own estimate of IoU and by how firm the outline is."""
        prompts = {name: prompt.to(self.device) for name, prompt in prompts.items()}
        output = self.model(image_embeddings=embedding, multimask_output=True, **prompts)
        logits = output.pred_masks[0].flatten(0, 1).float().cpu().numpy()
        # A mask that has leaked onto a turntable or a reflection is unsure of the leak.
        firmness = (logits > 1.5).sum((1, 2)) / np.maximum(1, (logits > -1.5).sum((1, 2)))
        return logits, output.iou_scores.flatten().float().cpu().numpy() * firmness

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray, boxes: list[Box]) -> list[tuple[np.ndarray, float]]:
        """Three masks a box, each with its quality."""
        prompts = torch.tensor([boxes]) * _SIDE / torch.tensor(size_of(pixels) * 2)
        logits, quality = self._decoded(self._embedded(pixels), input_boxes=prompts)
        return [(_mask(one, pixels), rating) for one, rating in zip(logits, quality.tolist(), strict=True)]

    @torch.inference_mode()
    def everything(self, pixels: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Masks of the things in a photo, each with its quality."""
        embedding, masks = self._embedded(pixels), []
        points = torch.from_numpy(blob_centres(pixels, _PROMPTS) * _SIDE).float()[None, :, None]
        for batch in points.split(_PROMPT_BATCH, 1) if points.numel() else ():
            logits, quality = self._decoded(
                embedding, input_points=batch, input_labels=torch.ones(batch.shape[:3]).long()
            )
            good = quality > _MIN_QUALITY
            masks += [
                (_mask(one, pixels), float(rating)) for one, rating in zip(logits[good], quality[good], strict=True)
            ]
        return masks
