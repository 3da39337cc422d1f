"""What a large catalogue costs the `snacks` model of shops.py (seed 0), and whether a missing product is caught.

The catalogue has one packshot on white of each other real product. **Generated** look-alikes fill it up to 2,000,
or to ACO_PRODUCTS: real packs, those of `snacks` too, with another hue and a printed band.

Give names to run only some benchmarks.
"""

import os
import resource
import shutil
import time

import cv2
import numpy as np
from common import DATA, RUNS, best_time, run_named
from shops import fitted, rpc_mini, score

from mmdet_aco import Till, enroll
from mmdet_aco.gallery.pictures import sprite_within
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.files import read_json
from mmdet_aco.io.photos import list_photos, write_photo
from mmdet_aco.synthesis.cutout import cut_out
from mmdet_aco.synthesis.sprites import paste

MODEL, VAL = RUNS / "fit-snacks-0/model", DATA / "snacks/val.json"
PRODUCTS = int(os.environ.get("ACO_PRODUCTS", 2000))


def first_sprites(exemplars):
    """By name, each product's first photo, cut out."""
    catalogue = cut_out(read_catalogue(exemplars), RUNS / "masks").catalogue
    first = {catalogue.names[view.label]: view for view in reversed(catalogue.exemplars)}
    return {name: sprite_within(catalogue, view, 400) for name, view in first.items()}


def lookalike(sprite, rng):
    hsv = cv2.cvtColor(np.ascontiguousarray(sprite[..., :3]), cv2.COLOR_BGR2HSV)
    hsv[..., 0] = (hsv[..., 0] + rng.integers(25, 155, dtype=np.int16)) % 180
    pack, (height, width) = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR), sprite.shape[:2]
    top, word = int(height * rng.uniform(0.15, 0.7)), "".join(rng.choice(list("ABDEGIKLMNOPRSTU"), 5))
    pack[top : top + height // 6] = rng.integers(200, size=3)
    cv2.putText(pack, word, (width // 5, top + height // 8), cv2.FONT_HERSHEY_DUPLEX, width / 180, (235,) * 3, 2)
    return np.dstack([pack, sprite[..., 3]])


def write_packshot(folder, name, sprite):
    page = np.full((sprite.shape[0] + 40, sprite.shape[1] + 40, 3), 255, np.uint8)
    paste(page[20:-20, 20:-20], sprite)
    write_photo(folder / name.replace("/", " ") / "front.jpg", page)


def packshots():
    """The folder of all products but those of `snacks`, and the folder of all."""
    others, everything = RUNS / f"packshots-of-others-{PRODUCTS}", RUNS / f"packshots-{PRODUCTS}"
    if not everything.exists():
        snacks, rng = first_sprites(DATA / "snacks/exemplars.json"), np.random.default_rng(0)
        real = first_sprites(rpc_mini()[0]) | first_sprites(DATA / "cartons/exemplars")
        real |= first_sprites(DATA / "cabinet/exemplars.json") | first_sprites(DATA / "tray/exemplars.json")
        packs = [*snacks.values(), *real.values()]
        for name, sprite in real.items():
            write_packshot(others, name, sprite)
        for number in range(PRODUCTS - len(packs)):
            write_packshot(others, f"Generated {number}", lookalike(packs[number % len(packs)], rng))
        shutil.copytree(others, everything)
        for name, sprite in snacks.items():
            write_packshot(everything, name, sprite)
    return others, everything


def enrolment(_):
    if not (larger := RUNS / f"snacks-among-{PRODUCTS}").exists():
        others, start = packshots()[0], time.process_time()
        enroll(MODEL, larger, others)
        print(f"enroll: {(time.process_time() - start) / 60:.1f} minutes of CPU time")
    photos = list_photos(DATA / "snacks/val")
    for model in (MODEL, larger):
        till = Till(model)
        seconds = best_time(lambda till=till: [till(path) for path in photos], 2, time.process_time) / len(photos)
        print(f"{len(till.reader.card.products)} products: {score(model, VAL)}, {seconds * 1e3:.0f} ms a receipt")


def removal(folder):
    truth, flagged = read_coco(VAL), []
    for label in np.unique(truth.boxes.label):
        enroll(MODEL, smaller := folder / "smaller", remove=[truth.names[label]])
        till, photos = Till(smaller), np.unique(truth.boxes.photo[truth.boxes.label == label])
        flagged.append([till(truth.path(photo)).needs_review for photo in photos])
        print(f"  without {truth.names[label]}: {sum(flagged[-1])} of {len(photos)}", flush=True)
        shutil.rmtree(smaller)
    print(f"baskets flagged with their product removed: {sum(map(sum, flagged))} of {sum(map(len, flagged))}")


def fit(_):
    model = fitted(name := f"fit-{PRODUCTS}", packshots()[1], DATA / "snacks/unlabelled")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"fit: {read_json((RUNS / name).with_suffix('.json'))}, {peak:.1f} GB, {score(model, VAL)}")


if __name__ == "__main__":
    run_named(enrolment, removal, fit)
