"""Learning the look of the bare counter from what lies outside the boxes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...io.photos import evenly, size_of
from ...structures import Detections
from ..counter import (
    BOX_MARGIN,
    CounterModel,
    cores,
    distances,
    layout_match,
    layout_of,
    light_changes,
    light_of,
    novelty,
    solid,
    within,
)

_POOL, _BANK, _FIRST_BANK = 16_000, 2_500, 200
# Limits on the novelty that is flagged, as shares of a usual item's. The faintest items have about 0.8.
_NOVELTY_RANGE = 0.7, 1.1
_FALSE_ALARMS = 0.04
_HIDDEN_UNITS, _STEPS, _BATCH = 64, 500, 128
# A fixed camera's photos match their median at least this well, and a nudged one's fall short by less than this.
_STEADY_MATCH, _NUDGE = 0.6, 0.2
_MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class CounterSample:
    """One photo's patch features, and masks of its cells.

    Attributes:
        items, cores: Each item's, and those in the middle of any.
        outside, bare: Those clear of the items by the margin that a till leaves, and those in no box at all.
    """

    patches: np.ndarray
    items: list[np.ndarray]
    cores: np.ndarray
    outside: np.ndarray
    bare: np.ndarray
    layout: np.ndarray
    light: np.ndarray

    @classmethod
    def of(cls, photo: np.ndarray, things: Detections) -> "CounterSample":
        """``things`` may include weak boxes, which are neither items nor counter."""
        assert things.patches is not None
        size, grid, boxes = size_of(photo), things.patches.shape, things.sure.boxes
        items = [within(box[None], size, grid) for box in boxes]
        bare = ~within(things.boxes, size, grid)
        return cls(
            things.patches,
            items,
            within(cores(boxes), size, grid),
            ~within(boxes, size, grid, BOX_MARGIN),
            bare,
            layout_of(photo, boxes),
            light_of(photo, boxes),
        )


def _coreset(patches: np.ndarray, count: int) -> np.ndarray:
    """Rows that cover the patches evenly, however rare a kind is: each is the furthest from those before."""
    # Distances survive a random projection, and it makes each pass several times cheaper.
    points = patches @ np.random.default_rng(0).standard_normal((patches.shape[1], 48), np.float32)
    squares, nearest, rows = (points**2).sum(1), np.full(len(points), np.inf, np.float32), [0]
    for _ in range(min(count, len(points)) - 1):
        np.minimum(nearest, squares + squares[rows[-1]] - 2 * (points @ points[rows[-1]]), out=nearest)
        rows.append(int(nearest.argmax()))
    return np.array(rows)


def _counter_patches(samples: Sequence[CounterSample]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Patches of counter drawn evenly, others drawn by how unusual they are, and the photo of each of those."""
    rng, share = np.random.default_rng(0), max(1, _POOL // len(samples))
    even = np.concatenate([rng.permutation(one.patches[one.bare])[:share] for one in samples]).astype(np.float32)
    first_bank, unusual = rng.permutation(even)[:_FIRST_BANK], []
    for one in samples if len(even) else ():
        patches = one.patches[one.bare].astype(np.float32)
        weights = distances(patches, first_bank).min(1).clip(1e-6) ** 2
        unusual.append(patches[np.argsort(rng.exponential(size=len(patches)) / weights)[:share]])
    return even, np.concatenate([even[:0], *unusual]), np.repeat(np.arange(len(unusual)), list(map(len, unusual)))


def _novelty_limit(samples: Sequence[CounterSample], bank: np.ndarray, photo: np.ndarray) -> float | None:
    """As low as the counter allows, when each photo is compared with the others' patches."""
    items, counter = [], []
    for index in evenly(range(len(samples)), 40):
        one = samples[index]
        scores = novelty(one.patches, bank[photo != index], np.ones_like(one.bare))
        items += [scores[item].max(initial=0) for item in one.items]
        counter.append(solid(scores * (one.outside & one.bare)).max())
    if not items:
        return None
    return float(np.clip(np.quantile(counter, 1 - _FALSE_ALARMS), *np.multiply(_NOVELTY_RANGE, np.median(items))))


def _itemness_network(items: np.ndarray, even: np.ndarray, unusual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``CounterModel.hidden`` and ``output``. With nothing to learn from, nothing looks like an item."""
    import torch

    channels = items.shape[1]
    if not (len(items) and len(even)):
        return np.zeros((channels + 1, 1), np.float32), np.array([0, -10], np.float32)
    rng, mean, spread = np.random.default_rng(0), unusual.mean(0), unusual.std(0) + 0.05
    hidden = torch.tensor(rng.normal(0, channels**-0.5 / 2, (channels + 1, _HIDDEN_UNITS)).astype(np.float32))
    output = torch.tensor(rng.normal(0, _HIDDEN_UNITS**-0.5 / 2, _HIDDEN_UNITS + 1).astype(np.float32))
    optimiser = torch.optim.AdamW([hidden.requires_grad_(), output.requires_grad_()], 3e-3, weight_decay=0.1)
    targets = (torch.arange(3 * _BATCH) < _BATCH).float()
    with torch.enable_grad():
        for step in range(_STEPS):
            optimiser.param_groups[0]["lr"] = 4e-3 * (1 - step / _STEPS)
            batch = np.concatenate([rows[rng.integers(len(rows), size=_BATCH)] for rows in (items, even, unusual)])
            dropout = (rng.random(batch.shape, np.float32) > 0.2) / np.float32(0.8)
            inputs = torch.from_numpy((batch - mean) / spread * dropout)
            logits = (inputs @ hidden[:-1] + hidden[-1]).relu() @ output[:-1] + output[-1]
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(logits, targets).backward()
            optimiser.step()
    weights, bias = np.split(hidden.detach().numpy(), [channels])
    weights = weights / spread[:, None]
    return np.r_[weights, bias - mean @ weights], output.detach().numpy()


def fit_counter(
    samples: Sequence[CounterSample], empties: Sequence[CounterSample]
) -> tuple[CounterModel, dict[str, Any]]:
    """The model, and the fields of ``ReviewPolicy`` that go with it. ``empties`` are of the counter alone."""
    even, unusual, photo = _counter_patches([*samples, *empties])
    rows = _coreset(unusual, _BANK) if len(unusual) else photo
    items = np.concatenate([sample.patches[sample.cores] for sample in samples]).astype(np.float32)
    hidden, output = _itemness_network(items, even, unusual)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Some places are under an item in every photo.
        layout = np.nanmedian([sample.layout for sample in samples], axis=0)
    matches = [match for sample in samples if (match := layout_match(sample.layout, layout)) is not None]
    usual_match = float(np.quantile(matches, 0.1)) if matches else 0.0
    lights = np.array([sample.light for sample in samples])
    light = np.median(lights, axis=0)
    spread = _MAD_TO_SIGMA * np.median(abs(light_changes(lights, light)), axis=0)
    measured = {
        "max_novelty": _novelty_limit(samples, unusual[rows], photo[rows]),
        "min_layout_match": usual_match - _NUDGE if usual_match > _STEADY_MATCH else None,
        "contrast": float(np.nan_to_num(np.nanstd(layout))),
    }
    return CounterModel(unusual[rows], hidden, output, layout, light, spread), measured
