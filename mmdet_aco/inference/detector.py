"""From a photo to boxes: resizing, tiling and suppression around a detector."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, product

import numpy as np

from ..io.model_folder import ModelCard
from ..io.photos import resize, scaled, size_of, with_long_side
from ..ops.boxes import areas, overlaps
from ..ops.nms import discount_parts, nms_indices
from ..structures import ACCEPT, Detections
from .fusion import demoted, joined, voted
from .scale_search import at_best_scale

MIN_SCORE = 0.05
NMS_IOU = 0.6
NESTED = 0.85
TILE = 1344
STRIDE = 8
# A trained model gives a tile of shelves a few thousand candidates, and a barely trained one gives every location.
_MOST_CANDIDATES = 12_000


# Takes BGR images of one size, which may be any, and returns each one's candidates in its pixels.
Network = Callable[[Sequence[np.ndarray]], list[Detections]]


def dense_network(forward: Callable[[np.ndarray], list[np.ndarray]]) -> Network:
    """Wrap a graph that maps padded images to every location's box and scores, and maybe to density and patches."""

    def network(images: Sequence[np.ndarray]) -> list[Detections]:
        height, width = images[0].shape[:2]
        padded = np.empty((len(images), -(-height // 32) * 32, -(-width // 32) * 32, 3), np.uint8)
        padded[:, :height, :width] = images
        # The padding is ImageNet's mean colour, which is what zeros are to the network in training.
        padded[:, height:] = padded[:, :, width:] = 104, 116, 124
        results = []
        grid_rows, grid_columns = -(-height // STRIDE), -(-width // STRIDE)
        for boxes, scores, *maps in zip(*forward(padded), strict=True):
            density = maps[0][:, :grid_rows, :grid_columns].sum(0) if maps else None
            count = None if density is None else float(density.sum())
            patches = maps[1][:, :grid_rows, :grid_columns].transpose(1, 2, 0) if len(maps) > 1 else None
            rows, labels = np.nonzero(scores >= MIN_SCORE)
            found = Detections.of(boxes[rows].clip(0, (width, height) * 2), scores[rows, labels], labels, count)
            results.append(replace(found[areas(found.boxes) >= 1], density=density, patches=patches))
        return results

    return network


def _spans(length: int, overlap: int) -> list[tuple[slice, float, float]]:
    """Each tile's pixels along one axis, and the stretch of the photo whose boxes it answers for."""
    tiles = max(1, -(-(length - overlap) // (TILE - overlap)))
    side = overlap - (-(length - overlap) // tiles)
    starts = np.linspace(0, length - side, tiles).round().astype(int)
    seams = [-np.inf, *((starts[:-1] + side + starts[1:]) / 2), np.inf]
    return [(slice(start, start + side), seams[index], seams[index + 1]) for index, start in enumerate(starts)]


def _best_candidates(network: Network, tile: np.ndarray) -> Detections:
    (found,) = network([tile])
    return found[np.argsort(-found.scores, kind="stable")[:_MOST_CANDIDATES]]


def _tiled(network: Network, image: np.ndarray) -> Detections:
    if max(image.shape[:2]) <= TILE:
        return _best_candidates(network, image)
    parts, slack = [], 16  # Tiles disagree a little about a centre, so both keep a box on their seam.
    for (x, left, right), (y, top, bottom) in product(*(_spans(side, TILE // 4) for side in size_of(image))):
        found = _best_candidates(network, image[y, x])
        found = replace(found, boxes=found.boxes + np.tile((x.start, y.start), 2))
        centres = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
        parts.append(
            found[((centres >= (left - slack, top - slack)) & (centres < (right + slack, bottom + slack))).all(1)]
        )
    return joined(parts)


def _one_name_each(candidates: Detections) -> Detections:
    """Suppress across products, since an item is one thing, and remember what else it might have been."""
    kept = candidates[nms_indices(candidates.boxes, candidates.scores, NMS_IOU, "union")]
    if len(np.unique(candidates.labels)) < 2:
        return kept
    rivals = (overlaps(kept.boxes, candidates.boxes) > NMS_IOU) & (kept.labels[:, None] != candidates.labels)
    scores = rivals * candidates.scores
    runner_up = np.where(rivals.any(1), candidates.labels[scores.argmax(1)], -1)
    return replace(kept, runner_up=runner_up, runner_up_ratio=scores.max(1) / kept.scores)


def on_one_scale(raw: Detections, threshold: float, count_gain: float) -> Detections:
    """Rescale the scores so that a model's own ``threshold`` becomes ``ACCEPT``, and take the bias out of its count."""
    scores = np.interp(raw.scores, (0, threshold, 1), (0, ACCEPT, 1))
    density = None if raw.density is None else raw.density * count_gain
    return replace(raw, scores=scores, count=raw.count and raw.count * count_gain, density=density)


class Detector:
    """Finds items in photos of any size. Scores are rescaled so that the model's threshold is 0.5."""

    def __init__(self, network: Network, card: ModelCard) -> None:
        self.network, self.card = network, card

    def _finished(self, candidates: Detections, image: np.ndarray, photo: np.ndarray) -> Detections:
        """From the network's candidates in ``image`` to items in the photo that it was resized from."""
        found = _one_name_each(candidates)
        if self.card.kind == "shelves":
            found = voted(found, candidates)
        elif self.card.has_gallery:
            found = replace(found, scores=discount_parts(found.boxes, found.scores))
            found = found[np.argsort(-found.scores, kind="stable")]
        boxes = found.boxes * np.tile(np.divide(size_of(photo), size_of(image)), 2)
        return on_one_scale(replace(found, boxes=boxes), self.card.threshold, self.card.count_gain)

    def _at(self, photo: np.ndarray, scale: float) -> Detections:
        image = resize(photo, scaled(size_of(photo), scale))
        return self._finished(_tiled(self.network, image), image, photo)

    def in_each(self, photos: Sequence[np.ndarray]) -> list[Detections]:
        """Boxes in each photo's pixels, best first. Neighbours of one shape go through the network together."""
        if self.card.item_range:
            search = partial(at_best_scale, self._at, long_side=self.card.long_side, item_range=self.card.item_range)
            return [demoted(search(photo), NESTED) for photo in photos]
        images = [resize(photo, with_long_side(size_of(photo), self.card.long_side)) for photo in photos]
        candidates = [found for _, alike in groupby(images, size_of) for found in self.network(list(alike))]
        return list(map(self._finished, candidates, images, photos))

    def __call__(self, photo: np.ndarray) -> Detections:
        return self.in_each([photo])[0]
