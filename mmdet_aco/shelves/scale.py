"""Labelling shelf photos at the size at which the detector sees products best."""

from typing import Any

import numpy as np
from mmengine.hooks import Hook

from ..inference.detector import TILE, Detector
from ..inference.torch_backend import as_network
from ..io.model_folder import ModelCard
from ..io.photos import evenly, read_photo
from ..ops.boxes import areas
from ..structures import Product

ITEM_RANGE = [36.0, 54.0]
PRODUCT = Product(1, "object")


def best_long_side(boxes: np.ndarray) -> int:
    """The long side at which photos show these boxes, given in photo lengths, in the middle of the range."""
    return int(np.clip(np.sqrt(np.prod(ITEM_RANGE) / np.median(areas(boxes))), 160, TILE))


class ShelfScaleHook(Hook):
    """Has each teacher measure the products in a few unlabelled photos before it labels them all."""

    def __init__(self, long_side: int) -> None:
        self.first_guess = long_side

    def long_side(self, runner: Any) -> int:
        return runner.message_hub.get_info("long_side") or self.first_guess

    def before_labelling(self, runner: Any) -> None:
        loop = runner.train_loop
        card = ModelCard("shelves", [PRODUCT], self.long_side(runner), 0.4, {}, item_range=ITEM_RANGE)
        detector, boxes = Detector(as_network(loop.model), card), []
        for photo in map(read_photo, evenly(loop.photos, 12)):
            boxes.append(detector(photo).sure.boxes / max(photo.shape[:2]))
        if len(sure := np.concatenate(boxes)):
            runner.message_hub.update_info("long_side", best_long_side(sure))
        loop.labeller.pipeline[0]["long_side"] = self.long_side(runner)

    def before_stage(self, runner: Any, stage: Any) -> None:
        # Students zoom in, so their photos are decoded larger.
        runner.train_loop.pseudo_pipeline[1]["long_side"] = round(1.5 * self.long_side(runner))
