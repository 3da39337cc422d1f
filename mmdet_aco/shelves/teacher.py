"""The teacher of `fit-shelves`: a running mean of the student's weights, which sees photos as `detect` does."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..inference.detector import TILE, Detector
from ..inference.torch_backend import as_network
from ..io.annotations import Annotations
from ..io.model_folder import ModelCard
from ..io.photos import photo_size, read_photo
from ..ops.boxes import median_size
from ..structures import Detections

ITEM_RANGE = [36.0, 54.0]
THRESHOLD = 0.4
# Photos are decoded at a half, a quarter or an eighth of their size if they keep this short side.
_ENOUGH_SIDE = 1100


def _long_side(labelled: Annotations) -> int:
    """The one at which photos show the labelled products in the middle of the range."""
    lengths = np.array([max(photo.size) for photo in labelled.photos])
    size = median_size(labelled.boxes.xyxy / lengths[labelled.boxes.photo, None])
    return int(np.clip(np.sqrt(np.prod(ITEM_RANGE)) / size, 160, TILE))


class MeanTeacher:
    def __init__(self, student: Any, labelled: Annotations) -> None:
        self.model = deepcopy(student).requires_grad_(False)
        card = ModelCard("shelves", labelled.products, _long_side(labelled), THRESHOLD, {}, item_range=ITEM_RANGE)
        self.detector = Detector(as_network(self.model), card)
        self._own, self._followed = (
            [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
            for model in (self.model, student)
        )

    def follow(self, share: float) -> None:
        """Move this share of the way to the student."""
        torch._foreach_lerp_(self._own, self._followed, share)

    def see(self, path: Path) -> tuple[np.ndarray, Detections]:
        """The photo, maybe reduced, and the boxes in those pixels."""
        size = photo_size(path)
        step = next((step for step in (8, 4, 2) if min(size) >= step * _ENOUGH_SIDE), 1)
        photo = read_photo(path, (size[0] // step, size[1] // step))
        return photo, self.detector(photo)
