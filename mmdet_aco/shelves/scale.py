"""Labelling shelf photos at the size at which the detector sees products best."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from mmdet.registry import HOOKS

from ..engine.consistency import ConsistencyCheckHook
from ..engine.labelling import Teacher
from ..engine.round_state import RoundState
from ..inference.detector import TILE, Detector
from ..inference.torch_backend import as_network
from ..io.model_folder import ModelCard
from ..io.photos import evenly, read_photo
from ..io.pseudo_labels import PseudoLabel
from ..ops.boxes import areas
from ..structures import Product

ITEM_RANGE = [36.0, 54.0]
PRODUCT = Product(1, "object")


def best_long_side(boxes: np.ndarray) -> int:
    """The long side at which photos show these boxes, given in photo lengths, in the middle of the range."""
    return int(np.clip(np.sqrt(np.prod(ITEM_RANGE) / np.median(areas(boxes))), 160, TILE))


def scale_variables(long_side: int) -> dict[str, int]:
    """Those of ``configs/fit_shelves.py``. Students zoom in, so their photos are decoded larger."""
    return {"long_side": long_side, "student_side": round(1.5 * long_side)}


@HOOKS.register_module()
class ShelfScaleCheckHook(ConsistencyCheckHook):
    """Has each teacher measure the products in a few unlabelled photos before it labels them all."""

    def label(self, teacher: Teacher, state: RoundState) -> tuple[Iterable[PseudoLabel], RoundState]:
        card = ModelCard("shelves", [PRODUCT], state.variables["long_side"], 0.4, {}, item_range=ITEM_RANGE)
        detector, boxes = Detector(as_network(teacher.model), card), []
        for photo in map(read_photo, evenly(teacher.photos, 12)):
            boxes.append(detector(photo).sure.boxes / max(photo.shape[:2]))
        if len(sure := np.concatenate(boxes)):
            state = replace(state, variables=state.variables | scale_variables(best_long_side(sure)))
        return super().label(teacher, state)
