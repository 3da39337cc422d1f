"""A catalogue from the checkout photos alone: the things that come and go with a product in the log.

Its cut-outs start the detector. Some will be parts or have the wrong name, so the finished gallery keeps none of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...gallery.gallery import normalised
from ...io import masks as mask_io
from ...io.annotations import Photo
from ...io.exemplars import Catalogue, Exemplar
from ...io.photos import read_photo, resize, scaled, size_of, write_photo
from ...ops.boxes import overlaps
from ...structures import Product
from ...synthesis.cutout import CutOuts
from ...synthesis.regions import Regions
from .choice import Counts
from .regression import kernel, scores_from_baskets

_PER_PRODUCT, _FEWEST_IN_ALL = 5, 60
_SAME_ITEM = 0.6
# A tray comes and goes with some products too, and so does a logo. They are further than this from the usual size.
_SIZE_RANGE = 2.2
# Of a pack and its logo the larger is the item, up to this many usual sizes.
_LARGER_IS_BETTER = 1.5
_WEAKEST_SHARE = 1 / 3
_CUT_OUT_PX = 320


@dataclass(frozen=True)
class Discovered:
    """One region that is probably an item. ``side`` is the root of its area, in photo lengths."""

    path: Path
    row: int
    name: str
    score: float
    side: float


def _best_fitting(things: Regions, labels: np.ndarray, merit: np.ndarray, counts: np.ndarray) -> list[int]:
    """The best regions that lie apart, and no more of a product than were sold."""
    shared, left, free = overlaps(things.boxes, things.boxes, "smaller") > _SAME_ITEM, counts.copy(), merit > 0
    chosen = []
    for row in np.argsort(-merit).tolist():
        if free[row] and left[labels[row]]:
            chosen.append(row)
            left[labels[row]] -= 1
            free &= ~shared[row]
    return chosen


def discover(regions: Mapping[Path, Regions], features: np.ndarray, sales: Sequence[Counts]) -> list[Discovered]:
    """``features`` are those of all the photos' regions in turn, and ``sales`` has one for each photo."""
    names = sorted({name for sale in sales for name in sale})
    counts = np.array([[sale.get(name, 0) for name in names] for sale in sales])
    paths, sides = list(regions), np.concatenate([things.sides for things in regions.values()])
    starts = np.cumsum([0, *(len(things.masks) for things in regions.values())])
    photo = np.repeat(np.arange(len(paths)), np.diff(starts))
    alike = kernel(normalised(features - features.mean(0)), np.zeros(len(features)))
    scores = scores_from_baskets(alike, photo, np.ones(len(photo)), counts) * (counts[photo] > 0)
    labels, scores = scores.argmax(1), scores.max(1)
    per_product = max(_PER_PRODUCT, _FEWEST_IN_ALL // len(names))

    def best_of_each(merit: np.ndarray) -> np.ndarray:
        rows = np.array(
            [
                start + row
                for things, start, end, sold in zip(regions.values(), starts, starts[1:], counts, strict=False)
                for row in _best_fitting(things, labels[start:end], merit[start:end], sold)
            ],
            np.int64,
        )
        rows = rows[np.argsort(-scores[rows])][: len(rows) - int(_WEAKEST_SHARE * len(rows))]
        return np.concatenate([rows[labels[rows] == label][:per_product] for label in range(len(names))])

    chosen = best_of_each(scores * sides)
    for _ in range(2 if len(chosen) else 0):
        usual = np.quantile(sides[chosen], 0.5, method="lower")
        in_range = abs(np.log(sides / usual)) < np.log(_SIZE_RANGE)
        chosen = best_of_each(scores * sides.clip(max=_LARGER_IS_BETTER * usual) * in_range)
    return [
        Discovered(paths[photo[row]], int(row - starts[photo[row]]), names[labels[row]], scores[row], sides[row])
        for row in chosen
    ]


def cut_outs(items: Sequence[Discovered], regions: Mapping[Path, Regions], folder: Path) -> CutOuts:
    """Write the items alone into ``folder``, since a whole photo may show customers."""
    names, exemplars = list(dict.fromkeys(item.name for item in items)), []
    for number, item in enumerate(items, 1):
        things = regions[item.path]
        left, top, right, bottom = things.boxes[item.row].astype(int)
        mask = np.ascontiguousarray(mask_io.decode(things.masks[item.row])[top:bottom, left:right])
        photo = read_photo(item.path)
        x1, y1, x2, y2 = (things.boxes[item.row] * max(photo.shape) / max(things.size)).round().astype(int)
        pixels = photo[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]
        pixels = resize(pixels, scaled(size_of(pixels), _CUT_OUT_PX / max(pixels.shape[:2])))
        if not (file := folder / f"{number}.png").exists():
            write_photo(file, pixels)
        outline = mask_io.encode(resize(mask * np.uint8(255), size_of(pixels)) > 127)
        view = Photo(number, file.name, *size_of(pixels))
        exemplars.append(Exemplar(view, names.index(item.name), mask_io.bounds(outline), outline))
    products = [Product(id_, name) for id_, name in enumerate(names, 1)]
    # The weaker third is gone, so these scores only set the order in which the report shows the rest.
    trust = [float(np.clip(0.6 + item.score, 0, 1)) for item in items]
    return CutOuts(Catalogue(folder, folder, products, exemplars), trust)
