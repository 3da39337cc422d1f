"""What a few checkout photos show before any training. It assumes neither a fixed camera nor a bare surface."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...io.files import fingerprint, read_json, write_json
from ...io.photos import evenly, photo_size, read_photo, size_of, with_long_side
from ...synthesis.backgrounds import recover_surface, sample_photos
from ...synthesis.regions import Regions, SegmentEverything, find_regions

_SIDE = 512
# In photo lengths, for photos in which nothing at all is found.
_ASSUMED_ITEM = 0.2


@dataclass(frozen=True)
class Survey:
    """``size`` is the usual photo's. ``surface`` is the colour on which most photos agree at each place."""

    size: tuple[int, int]
    surface: np.ndarray
    regions: dict[Path, Regions]

    @property
    def rough_item(self) -> float:
        """The root of the area of a usual thing in the photos, product or not, in photo lengths."""
        sides = np.sort(np.concatenate([regions.inside_the_frame().sides for regions in self.regions.values()]))
        return float(sides[np.searchsorted(sides.cumsum(), sides.sum() / 2)]) if len(sides) else _ASSUMED_ITEM


def survey(paths: Sequence[Path], count: int, segmenter: str | None, cache_dir: Path) -> Survey:
    """Find the things in ``count`` of the photos. Each photo's are kept in ``cache_dir`` for a second call."""
    size = Counter(map(photo_size, evenly(paths, 64))).most_common(1)[0][0]
    surface = recover_surface(sample_photos(paths, with_long_side(size, _SIDE)))

    @cache
    def segment() -> SegmentEverything | None:
        if segmenter is None:
            return None
        from ...synthesis.segmenter import Segmenter

        return Segmenter(segmenter).everything

    regions = {}
    for path in tqdm(evenly(paths, count), "Measuring the shop", unit="photo", delay=2, mininterval=1):
        file = cache_dir / f"regions-{fingerprint(segmenter, [path])}.json"
        if not file.exists():
            photo = read_photo(path, with_long_side(photo_size(path), _SIDE))
            same_way_up = size_of(photo) == with_long_side(size, _SIDE)
            write_json(file, vars(find_regions(photo, surface if same_way_up else None, segment())))
        regions[path] = Regions.from_json(read_json(file))
    return Survey(size, surface, regions)
