"""`synthesize` and `render`: labelled scenes on disk."""

import json
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from ..io import masks as mask_io
from ..io.annotations import Photo
from ..io.coco import box_rows, read_coco, write_coco
from ..io.errors import InputError
from ..io.exemplars import read_catalogue
from ..io.files import CACHE, PathLike, atomic, fingerprint, job_folder
from ..io.photos import list_photos, read_photo, size_of, with_long_side, write_photo
from ..structures import Product
from .backgrounds import sample_photos
from .cutout import SEGMENTER, cut_out
from .generator import GAN_ITERS, SceneGenerator
from .poses import MIN_AREA_RATIO, prune
from .scenes import Recipe, Scene
from .sprites import even_scales

MAX_SIZE = 8192
# With no scale given, the root of the median item's area is this share of the scene, as in RPC's photos.
_USUAL_ITEM = (0.11, 0.19)
_CHUNK = 64


def scene_rows(scene: Scene, products: Sequence[Product]) -> list[dict[str, Any]]:
    masks = [
        mask_io.encode_patch(scene.owner[top:bottom, left:right] == item, left, top, size_of(scene.image))
        for item, (left, top, right, bottom) in enumerate(scene.boxes.astype(int).tolist(), 1)
    ]
    columns = {
        "segmentation": masks,
        "area": list(map(mask_io.area, masks)),
        "hidden": scene.hidden.round(3).tolist(),
    }
    return box_rows(scene.boxes, [products[label].id for label in scene.labels], **columns)


def write_scenes(
    generator: SceneGenerator, products: Sequence[Product], count: int, folder: Path, workers: int
) -> None:
    """Write ``scenes.json`` and ``scenes/``. Each finished chunk's labels are kept, so a rerun skips it."""

    def one(k: int) -> str:
        scene = generator[k]
        write_photo(folder / "scenes" / f"{k:06d}.jpg", scene.image)
        return json.dumps([k, scene.level, scene_rows(scene, products)]) + "\n"

    def records() -> Iterator[tuple[Photo, list[dict[str, Any]]]]:
        for start in range(0, count, _CHUNK):
            ks = range(start, min(start + _CHUNK, count))
            if not (file := folder / CACHE / f"labels-{ks.start}-{ks.stop}.jsonl").exists():
                with atomic(file) as scratch:
                    scratch.write_text("".join(pool.map(one, ks)))
            for k, level, rows in map(json.loads, file.read_text().splitlines()):
                yield Photo(k + 1, f"{k:06d}.jpg", *generator.composer.recipe.size, level), rows

    with ThreadPoolExecutor(workers) as pool:
        write_coco(folder / "scenes.json", products, tqdm(records(), "Scenes", count, unit="scene", delay=2))


def synthesize(
    exemplars: PathLike,
    out: PathLike,
    count: int,
    size: int,
    backgrounds: PathLike | None = None,
    unlabelled: PathLike | None = None,
    scale: Sequence[float] | None = None,
    one_scale: bool = False,
    renderers: Sequence[str] = ("photometric",),
    min_pose: float = MIN_AREA_RATIO,
    seed: int = 0,
    workers: int | None = None,
    photos: PathLike | None = None,
    segmenter: str | None = SEGMENTER,
) -> Path:
    """Write square scenes and their COCO file, and return that file. Run again, it continues.

    Args:
        scale: The range of scene pixels per exemplar pixel. By default it follows from their sizes.
    """
    if not 32 <= size <= MAX_SIZE:
        raise InputError(f"--size must be from 32 to {MAX_SIZE}, not {size}")
    if not (backgrounds or unlabelled):
        raise InputError("scenes need a surface: give --backgrounds, or --unlabelled to recover it from")
    catalogue = read_catalogue(exemplars, photos)
    surfaces, real = (list_photos(folder) if folder else [] for folder in (backgrounds, unlabelled))
    settings = catalogue.fingerprint(size, scale, one_scale, list(renderers), min_pose, seed, segmenter)
    with job_folder(out, "synthesize", fingerprint(settings, [*surfaces, *real])) as folder:
        catalogue = prune(cut_out(catalogue, folder / CACHE, segmenter).catalogue, min_pose)
        low, high = sorted(scale or np.multiply(_USUAL_ITEM, size * even_scales(catalogue, 0)[0]).tolist())
        recipe = Recipe((size, size), (low, high), one_scale)
        generator = SceneGenerator(catalogue, recipe, folder / CACHE, surfaces, real, renderers, seed)
        write_scenes(generator, catalogue.products, count, folder, workers or cv2.getNumberOfCPUs())
    return folder / "scenes.json"


def render(scenes: PathLike, unlabelled: PathLike, out: PathLike, iters: int = GAN_ITERS, seed: int = 0) -> Path:
    """Train CycleGAN from a COCO file's scenes to real photos, and write the scenes again through it.

    The labels are copied unchanged. Returns the new COCO file.
    """
    source, real = read_coco(scenes), list_photos(unlabelled)
    source.check_photos()
    if stray := [
        photo.name for photo in source.photos if Path(photo.name).is_absolute() or ".." in Path(photo.name).parts
    ]:
        raise InputError(f"{scenes}: {stray[0]} lies outside the scenes' folder")
    paths = [source.path(index) for index in range(len(source.photos))]

    from .cyclegan import SIDE, CycleGanRenderer, train_generator

    with job_folder(out, "render", fingerprint((iters, seed), [source.source, *paths, *real])) as folder:
        if not (weights := folder / "generator.safetensors").exists():
            size = with_long_side(source.photos[0].size, SIDE)
            train_generator(
                lambda k: read_photo(paths[k % len(paths)], size),
                sample_photos(real, size),
                iters,
                seed,
                weights,
            )
        renderer = CycleGanRenderer(weights)
        for photo, path in zip(source.photos, tqdm(paths, "Rendering", unit="scene", delay=2), strict=True):
            if not (target := folder / "scenes" / photo.name).exists():
                write_photo(target, renderer.translate(read_photo(path)))
        with atomic(folder / "scenes.json") as scratch:
            shutil.copyfile(scenes, scratch)
    return folder / "scenes.json"
