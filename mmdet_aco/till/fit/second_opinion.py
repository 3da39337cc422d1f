"""Items that are found and named with no help from the detector: regions that the gallery recognises.

They are too few to be a till. They are enough to size a shop, and to catch a detector that misses plain items.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...gallery.gallery import Crops, Gallery, real_crops
from ...inference.crops import Encoder
from ...io import masks as mask_io
from ...io.photos import photo_size, read_photo, resize, size_of, with_long_side
from ...ops.nms import nms_indices
from ...synthesis.regions import Regions
from .survey import Survey

_MOST_SHARED = 0.5
# Where fewer items than this are sure, the best of the others give the size.
FEWEST_SURE = 5


@dataclass(frozen=True)
class SureItems:
    """The regions of one photo that are surely products, and their labels."""

    path: Path
    regions: Regions
    labels: list[int]

    def boxes_in(self, size: tuple[int, int]) -> np.ndarray:
        return self.regions.boxes * np.tile(np.divide(size, self.regions.size), 2)

    def sprites(self, long_side: int) -> list[tuple[int, np.ndarray]]:
        """Each item with its label, cut from the photo at this size."""
        photo, sprites = read_photo(self.path, with_long_side(self.regions.size, long_side)), []
        boxes = self.boxes_in(size_of(photo)).round().astype(int)
        for label, mask, (left, top, right, bottom) in zip(self.labels, self.regions.masks, boxes, strict=True):
            alpha = resize(np.ascontiguousarray(mask_io.decode(mask)) * np.uint8(255), size_of(photo))
            if min(right - left, bottom - top) > 4:
                sprites.append((label, np.dstack([photo, alpha])[top:bottom, left:right]))
        return sprites


@dataclass(frozen=True)
class SecondOpinion:
    """``item`` is the root of a usual item's area in photo lengths, and ``crowd`` the items in a full basket."""

    photos: list[SureItems]
    item: float
    crowd: int

    def to_json(self) -> dict[str, Any]:
        photos = [{"path": str(one.path), "regions": vars(one.regions), "labels": one.labels} for one in self.photos]
        return vars(self) | {"photos": photos}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "SecondOpinion":
        photos = [
            SureItems(Path(one["path"]), Regions.from_json(one["regions"]), one["labels"]) for one in fields["photos"]
        ]
        return cls(photos, fields["item"], fields["crowd"])


def region_crops(path: Path, regions: Regions, encoder: Encoder | None) -> Crops:
    photo = read_photo(path, with_long_side(photo_size(path), min(3 * max(regions.size), max(photo_size(path)))))
    return real_crops(photo, regions.boxes * max(photo.shape) / max(regions.size), encoder)


def second_opinion(shop: Survey, gallery: Gallery, encoder: Encoder | None) -> SecondOpinion:
    """``gallery`` has seen no real crop, so nothing that the detector found has a part in this."""
    photos, rated = [], []
    for path, regions in shop.regions.items():
        if not regions.masks:
            continue
        matches = gallery.match(region_crops(path, regions, encoder))
        # Of a pack and its logo, which may score alike, the pack is the item.
        apart = nms_indices(regions.boxes, matches.best * regions.sides**0.3, _MOST_SHARED, "smaller")
        sure = apart[(matches.known(gallery.policy) & matches.clear(gallery.policy))[apart]]
        photos.append(SureItems(path, regions[sure], matches.labels[sure, 0].tolist()))
        rated.append(np.c_[matches.best[apart], regions.sides[apart]])
    if not rated:
        return SecondOpinion([], shop.rough_item, 0)
    scores, sides = np.concatenate(rated).T
    # The better half, since clutter that scrapes past the limit may be of any size.
    best = np.argsort(-scores)[: max(FEWEST_SURE, sum(len(one.labels) for one in photos) // 2)]
    item = float(np.median(sides[best]))
    likely = (abs(np.log(one[:, 1] / item)) < np.log(2) for one in rated)
    return SecondOpinion(photos, item, max(int(rows.sum()) for rows in likely))
