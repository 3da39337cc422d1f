"""A teacher's pass over unlabelled photos: split across ranks, and streamed through files."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.dist import barrier, get_dist_info
from torch.utils.data import DataLoader

from ..datasets.unlabelled import PhotoDataset
from ..io.pseudo_labels import PseudoLabel, PseudoLabelFile
from .round_state import RoundState


class Labeller:
    """Batches are the same whatever the number of ranks, so the labels are too."""

    def __init__(self, pipeline: Sequence[Any], batch_size: int = 8, num_workers: int = 0) -> None:
        self.pipeline, self.batch_size, self.num_workers = pipeline, batch_size, num_workers

    def predict(self, model: Any, dataset: Any, rank: int = 0, ranks: int = 1) -> Iterator[PseudoLabel]:
        """Predictions for every ``ranks``-th batch of the photos, in order."""
        starts = range(rank * self.batch_size, len(dataset), ranks * self.batch_size)
        loader = DataLoader(
            dataset,
            batch_sampler=(list(range(start, min(start + self.batch_size, len(dataset)))) for start in starts),
            num_workers=self.num_workers,
            collate_fn=pseudo_collate,
        )
        step = getattr(model.eval(), "count_step", model.test_step)
        for batch in loader:
            with torch.no_grad():
                samples = step(batch)
            for sample in samples:
                found, (height, width) = sample.pred_instances, sample.ori_shape
                boxes = found.bboxes.float().cpu().numpy()
                solid = (boxes[:, 2:] - boxes[:, :2] >= 1).all(1)
                yield PseudoLabel(
                    Path(sample.img_path),
                    (width, height),
                    boxes[solid],
                    found.scores.float().cpu().numpy()[solid],
                    found.labels.cpu().numpy()[solid],
                    sample.pred_counts.cpu().numpy() if "pred_counts" in sample else np.zeros(0),
                )

    def predict_to_disk(self, model: Any, paths: Sequence[Path], folder: Path) -> "Predictions":
        """Have every rank write its share into ``folder``, which they must all see."""
        rank, ranks = get_dist_info()
        files = [folder / f".predictions-{index}.jsonl" for index in range(ranks)]
        PseudoLabelFile.write(files[rank], self.predict(model, PhotoDataset(paths, self.pipeline), rank, ranks))
        barrier()
        return Predictions(files, self.batch_size)


class Predictions:
    """All ranks' predictions, read back in the photos' order."""

    def __init__(self, files: list[Path], batch_size: int) -> None:
        self.files, self.batch_size = files, batch_size

    def __iter__(self) -> Iterator[PseudoLabel]:
        # The merge is stable, so ranks take turns a batch at a time.
        shares = (enumerate(PseudoLabelFile(file)) for file in self.files)
        return (label for _, label in heapq.merge(*shares, key=lambda pair: pair[0] // self.batch_size))

    def delete(self) -> None:
        for file in self.files:
            file.unlink()


@dataclass(frozen=True)
class Teacher:
    """The model at the end of a stage, as the loop lends it to a check.

    Attributes:
        stage: The kind of stage that has ended.
        folder: Where the check may keep files for the next stage.
        predictions: The model's on every photo, as a state's variables load them. All ranks must call it, and
            only the first may read the result.
        tuning: Its predictions on a few validation photos, each with the true boxes.
    """

    model: Any
    photos: Sequence[Path]
    stage: str
    folder: Path
    rank: int
    predictions: Callable[[RoundState], Predictions]
    tuning: Callable[[RoundState], list[tuple[PseudoLabel, np.ndarray]]]
