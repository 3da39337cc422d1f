"""Unlabelled photos, their pseudo-labels, and their mix with the source set."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from mmengine.dist import get_dist_info
from torch.utils.data import Dataset, Sampler

from ..io.labels import read_labels
from ..io.photos import list_photos, readable_photos
from ..io.pseudo_labels import PseudoLabelFile
from .labelled import in_root, seeded_split


def unlabelled_photos(
    photos: str | Sequence[str],
    data_root: str | None = None,
    split: Sequence[float] | None = None,
    split_seed: int = 0,
) -> list[Path]:
    """The readable photos in a list, in a folder or in an annotation file, whose boxes are left behind."""
    if not isinstance(photos, str):
        paths = [in_root(data_root, path) for path in photos]
    elif (source := in_root(data_root, photos)).is_file():
        listed = read_labels(source, split="train")
        paths = [listed.path(index) for index in range(len(listed.photos))]
    else:
        paths = list_photos(source)
    if split:
        paths = [paths[index] for index in seeded_split(len(paths), split, split_seed)]
    return readable_photos(paths)


class PhotoDataset(Dataset):
    """Photos for a teacher to label."""

    def __init__(self, paths: Sequence[Path], pipeline: Sequence[Any]) -> None:
        self.paths, self.pipeline = paths, Compose(pipeline)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Any:
        return self.pipeline({"img_path": str(self.paths[index]), "img_id": index})


class PseudoLabelDataset(Dataset):
    """The photos of a round's file that ``rows`` names, read from disk one at a time."""

    def __init__(self, file: PseudoLabelFile, rows: Sequence[int], pipeline: Sequence[Any]) -> None:
        self.file, self.rows, self.pipeline = file, rows, Compose(pipeline)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        label = self.file[self.rows[index]]
        instances = [
            {"bbox": box, "bbox_label": product, "ignore_flag": 0}
            for box, product in zip(label.boxes.tolist(), label.labels.tolist(), strict=True)
        ]
        about = {
            "img_path": str(label.path),
            "img_id": index,
            "width": label.size[0],
            "height": label.size[1],
        }
        return self.pipeline({"instances": instances, "doubtful": label.doubtful, **about})


class MixSampler(Sampler):
    """An endless stream of indices into the source set followed by the real set, split across ranks.

    Args:
        sizes: The two sets' lengths. The real set may be empty.
        real_share: The real set's share of the stream. None draws from both as from one set.
        seed: Differs from stage to stage, so that no stage replays another.
        skip: How many of this rank's indices a resumed run has already used.
    """

    def __init__(self, sizes: tuple[int, int], real_share: float | None, seed: Sequence[int], skip: int = 0) -> None:
        self.sizes, self.seed, self.skip = sizes, seed, skip
        self.share = sizes[1] / sum(sizes) if real_share is None or not sizes[1] else real_share
        self.rank, self.world_size = get_dist_info()

    def _shuffled(self, which: int) -> Iterator[int]:
        rng = np.random.default_rng((*self.seed, which))
        while True:
            yield from (rng.permutation(self.sizes[which]) + which * self.sizes[0]).tolist()

    def __iter__(self) -> Iterator[int]:
        streams = self._shuffled(0), self._shuffled(1)
        mixed = (next(streams[int((draw + 1) * self.share) > int(draw * self.share)]) for draw in count())
        return islice(mixed, self.rank + self.skip * self.world_size, None, self.world_size)

    def __len__(self) -> int:
        return sum(self.sizes)
