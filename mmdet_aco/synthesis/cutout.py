"""Coarse-to-fine background removal: a mask for every exemplar."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from ..io import masks as mask_io
from ..io.errors import InputError, listing
from ..io.exemplars import Box, Catalogue, Exemplar
from ..io.files import fingerprint
from ..io.photos import read_photo, resize, scaled, size_of
from ..ops.boxes import overlaps
from .coarse import coarse_mask, colourful_box, packshot_mask

SEGMENTER = "facebook/sam2.1-hiera-tiny"

Proposer = Callable[[np.ndarray, list[Box]], list[tuple[np.ndarray, float]]]

_CONTEXT = 0.2
_UNCONVINCING = 0.66
_WORKING_SIDE = 640


@dataclass(frozen=True)
class CutOuts:
    """A catalogue in which every exemplar has a mask, and how far each is trusted, from 0 to 1."""

    catalogue: Catalogue
    confidence: list[float]


def _bounds(mask: np.ndarray) -> Box:
    left, top, width, height = cv2.boundingRect(mask)
    return left, top, left + width, top + height


def _plausibility(mask: np.ndarray, box: Box | None) -> float:
    """How much a mask looks like one whole product: compact, and filling its box or else the view's middle."""
    if not (area := cv2.countNonZero(mask)):
        return 0.0
    outline = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    solidity = min(1.0, area / max(1.0, cv2.contourArea(cv2.convexHull(outline))))
    if box:
        return solidity**0.5 * float(overlaps(np.array([_bounds(mask)], float), np.array([box], float))[0, 0])
    # A surface runs along the photo's border, and a product does not.
    border = np.concatenate([mask[2], mask[-3], mask[:, 2], mask[:, -3]]).mean()
    return solidity * max(0.0, 1 - 3 * border)


def _on_edges(mask: np.ndarray, edges: np.ndarray) -> float:
    """The share of a mask's outline that the photo shows. Asked for a box of bare surface, SAM makes one up."""
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
    return float(edges[outline].mean()) if outline.any() else 0.0


def _segment(pixels: np.ndarray, box: Box | None, propose: Proposer | None) -> tuple[np.ndarray, float]:
    if propose is None:
        coarse = coarse_mask(pixels, box)
        return coarse, _plausibility(coarse, box)
    if box:
        prompts = [box]
    else:
        (width, height), coarse = size_of(pixels), coarse_mask(pixels)
        prompts = [(width * m, height * m, width * (1 - m), height * (1 - m)) for m in (0.04, 0.15)]
        prompts += [_bounds(coarse)] if coarse.any() else []
    rated = [(mask, quality * _plausibility(mask, box)) for mask, quality in propose(pixels, prompts)]
    if not box:
        edges = cv2.dilate(cv2.Canny(cv2.GaussianBlur(pixels, (5, 5), 0), 15, 40), np.ones((7, 7), np.uint8)) > 0
        rated = [(mask, rating * min(1, 0.05 + 1.3 * _on_edges(mask, edges))) for mask, rating in rated]
    # A label or a logo is a clean mask too, so size counts as well.
    return max(rated, key=lambda pair: pair[1] * cv2.countNonZero(pair[0]) ** 0.3)


def _segment_around(pixels: np.ndarray, box: Box | None, propose: Proposer | None) -> tuple[mask_io.Rle, float]:
    """Segment the neighbourhood of ``box``, or the whole photo, at a bounded size."""
    width, height = size_of(pixels)
    left, top, right, bottom = 0, 0, width, height
    if box:
        margin = _CONTEXT * max(box[2] - box[0], box[3] - box[1])
        left, top = (max(0, int(side - margin)) for side in box[:2])
        right, bottom = min(width, int(box[2] + margin) + 1), min(height, int(box[3] + margin) + 1)
    view = pixels[top:bottom, left:right]
    scale = _WORKING_SIDE / max(view.shape[:2])
    local = tuple((np.subtract(box, (left, top) * 2) * scale).tolist()) if box else None
    mask, confidence = _segment(resize(view, scaled(size_of(view), scale)), local, propose)
    patch = resize(mask * 255, size_of(view)) > 127
    return mask_io.encode_patch(patch, left, top, (width, height)), float(confidence)


def product_mask(
    pixels: np.ndarray, box: Box | None, proposer: Callable[[], Proposer | None]
) -> tuple[mask_io.Rle, float]:
    """The one product in a BGR or BGRA photo, or in its ``box``, and how far that mask is trusted."""
    if pixels.shape[2] == 4 and (opaque := pixels[..., 3] > 127).mean() < 1:
        if box:
            left, top, right, bottom = map(round, box)
            return mask_io.encode_patch(opaque[top:bottom, left:right], left, top, size_of(pixels)), 1.0
        return mask_io.encode(opaque), 1.0
    pixels = pixels[..., :3]
    if not box and (packshot := packshot_mask(pixels)) is not None:
        return mask_io.encode(packshot), 1.0
    mask, confidence = _segment_around(pixels, box, proposer())
    if not box and 0 < mask_io.area(mask) < 0.15 * pixels.shape[0] * pixels.shape[1]:
        # A product that is small in the photo was found with few pixels. Look again, closer.
        mask, confidence = _segment_around(pixels, mask_io.bounds(mask), proposer())
    if box or confidence >= _UNCONVINCING or not proposer():
        return mask, confidence
    # A ragged mask may be a wall, or a product with its stand. Any other choice is still worth a look.
    if patch := colourful_box(pixels, np.ascontiguousarray(mask_io.decode(mask))):
        coloured = _segment_around(pixels, patch, proposer())[0]
        if 0 < mask_io.area(coloured) < 0.6 * mask_io.area(mask):
            return coloured, min(confidence, 0.5)
    return mask, confidence


def _cut(path: Path, exemplar: Exemplar, proposer: Callable[[], Proposer | None]) -> tuple[mask_io.Rle, float]:
    return product_mask(read_photo(path, exemplar.photo.size, alpha=True), exemplar.box, proposer)


def lazy_proposer(segmenter: str | None) -> Callable[[], Proposer | None]:
    """Loads SAM 2.1, by its name or folder, when a photo first needs it. With None, there is the coarse mask alone."""

    @cache
    def proposer() -> Proposer | None:
        if segmenter is None:
            return None
        from .segmenter import Segmenter

        return Segmenter(segmenter)

    return proposer


def _read_journal(journal: Path) -> dict[Any, tuple[mask_io.Rle, float]]:
    """The masks of an earlier attempt. A line that a kill cut short is dropped from the file."""
    if not journal.exists():
        return {}
    complete = journal.read_bytes().rpartition(b"\n")[0]
    with journal.open("r+b") as file:
        file.truncate(len(complete) + bool(complete))
    return {key: (mask, confidence) for key, mask, confidence in map(json.loads, complete.splitlines())}


def cut_out(catalogue: Catalogue, cache_dir: Path, segmenter: str | None = SEGMENTER) -> CutOuts:
    """Give every exemplar a mask. Those that have one, or transparency, keep it.

    Args:
        cache_dir: Holds each mask as it is found, so that a second call cuts out only the photos that are new.
        segmenter: SAM 2.1's name or folder, or None for the coarse mask alone.
    """
    proposer = lazy_proposer(segmenter)
    found = {index: (view.mask, 1.0) for index, view in enumerate(catalogue.exemplars) if view.mask}
    if len(found) < len(catalogue.exemplars):
        cache_dir.mkdir(parents=True, exist_ok=True)
        journal = cache_dir / "masks.jsonl"
        keys = [
            fingerprint((view.photo.name, view.photo.size, view.box, segmenter), [catalogue.path(view)])
            for view in catalogue.exemplars
        ]
        earlier = _read_journal(journal)
        found |= {index: earlier[key] for index, key in enumerate(keys) if key in earlier and index not in found}
        # Format 1 kept a journal for each whole catalogue, by the exemplars' places in it.
        found |= _read_journal(cache_dir / f"masks-{catalogue.fingerprint(segmenter)}.jsonl")
        pending = [index for index in range(len(catalogue.exemplars)) if index not in found]
        with journal.open("a", buffering=1) as file:
            for index in tqdm(pending, "Cutting out", unit="photo", disable=not pending, mininterval=1):
                view = catalogue.exemplars[index]
                found[index] = _cut(catalogue.path(view), view, proposer)
                file.write(json.dumps([keys[index], *found[index]]) + "\n")
    exemplars = [
        replace(view, mask=found[index][0], box=mask_io.bounds(found[index][0]))
        for index, view in enumerate(catalogue.exemplars)
    ]
    if empty := [view.photo.name for view in exemplars if not (view.mask and mask_io.area(view.mask))]:
        raise InputError(f"{catalogue.source}: found no product in {listing(empty)}; retake or remove them")
    return CutOuts(replace(catalogue, exemplars=exemplars), [found[i][1] for i in range(len(exemplars))])
