"""From a cut-out catalogue to its ``Views``."""

import hashlib
from collections.abc import Callable

import cv2
import numpy as np
from platformdirs import user_cache_path
from tqdm import tqdm

from ..inference.crops import Encoder, crop_side
from ..io.exemplars import Catalogue
from ..io.files import atomic
from ..io.photos import evenly
from ..ops.threads import one_blas_thread
from ..synthesis.backs import guessed_back
from ..synthesis.sprites import load_sprite, scale_to_side
from .counter_views import NEIGHBOURS, Counter, even_angles
from .embedding import describe
from .views import ANGLES, MILLIMETRES, Camera, Views

VIEWS = 450
_FEWEST_TURNS, _MOST_TURNS, _COLOUR_TURNS = 4, 12, 18
_BACK_WEIGHT = 0.3
# A larger catalogue is described on a plain counter, which serves every shop and so is done once. That names a
# little worse than the shop's own counter does. A sample of it still shows how views vary there.
MOST_PER_SHOP, _SAMPLE = 300, 80


def turns_for(photos: int, encoder: Encoder | None, views: int = VIEWS) -> int:
    """At how many angles to show each of so many photos, for about so many views in all."""
    return int(np.clip(views / photos, _FEWEST_TURNS, _MOST_TURNS)) if encoder else _COLOUR_TURNS


def _outline(sprite: np.ndarray) -> tuple[np.ndarray, float]:
    """A sprite's box at each angle, and the longer side of its tightest rectangle."""
    hull = cv2.convexHull(cv2.findNonZero((sprite[..., 3] >= sprite[..., 3].max() / 2).astype(np.uint8)))
    across = [np.ptp(hull[:, 0] @ [np.cos(turn), np.sin(turn)], axis=0) + 1 for turn in (ANGLES, ANGLES + np.pi / 2)]
    return np.stack(across, 1), max(cv2.minAreaRect(hull)[1]) + 1


@one_blas_thread
def _scatter(rows: np.ndarray) -> np.ndarray:
    return rows.T @ rows


def _described_once(encoder: Encoder) -> Callable[[np.ndarray], np.ndarray]:
    """Gives the encoder's mean features of a sprite on a plain counter, and keeps them in the user's cache."""
    folder, counter = user_cache_path("mmdet_aco") / "plain-views" / encoder.id, Counter.plain(encoder.side)

    def features(sprite: np.ndarray) -> np.ndarray:
        digest = hashlib.sha256(repr(sprite.shape).encode() + sprite.tobytes()).hexdigest()[:32]
        if not (file := folder / f"{digest}.npy").exists():
            rng = np.random.default_rng(int(digest, 16))
            with atomic(file) as scratch:
                np.save(scratch, encoder(np.stack(counter.views(sprite, even_angles(_FEWEST_TURNS, rng), rng))).mean(0))
        return np.load(file)

    return features


def view_catalogue(
    catalogue: Catalogue, encoder: Encoder | None, camera: Camera, turns: int, scale_group: int = 1, backs: bool = True
) -> Views:
    """Describe every exemplar of a cut-out catalogue at ``turns`` angles, and if ``backs``, face down too."""
    side, count, rng = crop_side(encoder), len(catalogue.exemplars), np.random.default_rng(0)
    sample = [catalogue.exemplars[index] for index in rng.permutation(count)[:NEIGHBOURS]]
    neighbours = [load_sprite(catalogue, view, scale_to_side(view, side)) for view in sample]
    counter = Counter(side, [camera.surface], neighbours, camera.response)
    plain_features = _described_once(encoder) if encoder and count > MOST_PER_SHOP else None
    varied = set(evenly(range(count), _SAMPLE) if plain_features else range(count))

    means, outlines, groups, scatter = [], [], [], np.zeros((), np.float32)
    for index, view in enumerate(
        tqdm(catalogue.exemplars, "Describing products", unit="photo", delay=2, mininterval=1)
    ):
        sprite, angles = load_sprite(catalogue, view, scale := scale_to_side(view, side)), even_angles(turns, rng)
        face_up = counter.views(sprite, angles, rng)
        if index in varied:
            face_down = [counter.view(guessed_back(sprite, rng), angle, rng) for angle in angles[::3] if backs]
            features = describe(face_up + face_down, encoder)
            mean = features[:turns].mean(0)
            # A guessed back says nothing of its product. It shows how any pack changes when it is turned over.
            up, down = np.split(features - mean, [turns])
            scatter = scatter + _scatter(up) / (turns - 1) + _BACK_WEIGHT * _scatter(down) / max(1, len(down))
        means.append(np.r_[plain_features(sprite), describe(face_up, None).mean(0)] if plain_features else mean)
        sides, length = _outline(sprite)
        millimetres = catalogue.products[view.label].size_mm
        outlines.append(np.log(sides * (millimetres / length if millimetres else 1 / scale)))
        groups.append(MILLIMETRES if millimetres else scale_group)
    sizes = np.stack(outlines).astype(np.float32)
    return Views.of(
        catalogue.labels, np.stack(means), sizes, np.array(groups), scatter * np.float32(count / len(varied))
    )
