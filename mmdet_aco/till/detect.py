"""`detect`: scored boxes in COCO's result format."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..inference.batches import detect_photos
from ..io.coco import box_rows
from ..io.drawing import draw_boxes, drawing_path
from ..io.errors import InputError, listing
from ..io.files import PathLike, atomic, refuse_overwrite
from ..io.labels import read_labels
from ..io.photos import SUFFIXES, named_photos, write_photo
from ..structures import ACCEPT, Detections, Product
from .reader import Reader, open_model

# Naming a box costs a pass through the encoder, so the weakest boxes of a gallery model go unreported.
_NAMING_FLOOR = 0.25
_JUST_UNBILLED = ACCEPT - 0.001


def _boxes(reader: Reader, photo: np.ndarray, found: Detections) -> tuple[np.ndarray, list[float], list[Product]]:
    if reader.gallery is None:
        return found.boxes, found.scores.tolist(), [reader.card.products[label] for label in found.labels]
    evidence = reader.examine(photo, found, _NAMING_FLOOR)
    reviewed, scores = reader.review(evidence), evidence.detections.scores
    # A results file has only scores to say what is on the bill.
    scores = np.where(reviewed.billed, scores, np.minimum(scores, _JUST_UNBILLED))
    return evidence.detections.boxes, scores.tolist(), [reader.card.products[label] for label in reviewed.labels[:, 0]]


def detect(
    model: PathLike,
    source: PathLike,
    out: PathLike,
    photos: PathLike | None = None,
    draw: PathLike | None = None,
) -> list[str]:
    """Write the boxes of every photo, with scores scaled so that the model's own threshold is 0.5.

    Args:
        source: An annotation file, whose photo and category ids the results then use, or photos.
        draw: A folder for the photos with their accepted boxes.

    Returns:
        A message for each photo that could not be read. The others are done all the same.
    """
    for target in filter(None, (out, draw)):
        refuse_overwrite(target)
    listed = None
    if Path(source).is_dir() or Path(source).suffix.lower() in SUFFIXES:
        jobs: list[tuple[Any, Path, str, Any]] = [(i, *pair, None) for i, pair in enumerate(named_photos([source]), 1)]
    else:
        listed = read_labels(source, photos)
        listed.check_photos()
        jobs = [(photo.id, listed.path(i), photo.name, photo.size) for i, photo in enumerate(listed.photos)]
    reader, failures = open_model(model), []
    ids = {product.name: product.id for product in reader.card.products}
    if listed and len(listed.products) == len(ids) == 1:
        ids = dict.fromkeys(ids, listed.products[0].id)
    elif listed:
        if unlisted := [name for name in ids if name not in set(listed.names)]:
            raise InputError(f"{source}: has no category for {listing(unlisted)}, which the model may find")
        ids = {product.name: product.id for product in listed.products}

    def rows() -> Iterator[dict[str, Any]]:
        results = tqdm(
            detect_photos(reader.detector, [job[1] for job in jobs]), "Detecting", len(jobs), unit="photo", delay=5
        )
        for (id_, _, name, size), seen in zip(jobs, results, strict=True):
            if isinstance(seen, InputError):
                failures.append(str(seen))
                continue
            photo, factors = seen.photo, seen.factors(size)
            boxes, scores, products = _boxes(reader, photo, seen.detections)
            names = [product.name for product in products]
            for row in box_rows(
                boxes * factors, map(ids.get, names), score=np.round(scores, 5).tolist(), category_name=names
            ):
                yield {"image_id": id_, **row} | ({} if listed else {"file_name": name})
            if draw:
                sure = np.flatnonzero(np.array(scores) >= ACCEPT)
                captions = [names[row] for row in sure] if len(ids) > 1 else []
                write_photo(drawing_path(draw, name), draw_boxes(photo, boxes[sure], captions))

    with atomic(out) as scratch, scratch.open("w") as file:
        file.write("[")
        file.writelines(("," * bool(index) + "\n" + json.dumps(row)) for index, row in enumerate(rows()))
        file.write("]\n")
    return failures
