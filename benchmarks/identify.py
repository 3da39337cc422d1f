"""`identify` with default settings, on photos of cartons and on items cut from the checkout photos of other shops."""

import sys
import time
from dataclasses import replace

import numpy as np
from common import DATA, RUNS

from mmdet_aco import Identifier
from mmdet_aco.io.coco import read_coco
from mmdet_aco.io.photos import evenly, list_photos, read_photo


def cartons():
    photos = list_photos(DATA / "cartons/val")
    return DATA / "cartons/exemplars", [(read_photo(path), path.parent.name) for path in photos]


def items_of(shop):
    """Each item with a quarter of its size around it, so that neighbours show."""
    truth, items = read_coco(DATA / shop / "val.json"), []
    for row in evenly(range(len(truth.boxes.label)), 120):
        index, box = truth.boxes.photo[row], truth.boxes.xyxy[row]
        centre, reach = (box[:2] + box[2:]) / 2, 0.625 * max(box[2:] - box[:2])
        left, top, right, bottom = np.r_[centre - reach, centre + reach].clip(0).astype(int)
        photo = read_photo(truth.path(index), truth.photos[index].size)
        items.append((photo[top:bottom, left:right], truth.names[truth.boxes.label[row]]))
    return DATA / shop / "exemplars.json", items


def passes_without_its_product(identifier, photo, name):
    whole = identifier.gallery
    kept = np.array([identifier.products[label].name != name for label in whole.label])
    rows = "label", "prototypes", "outlines", "footprints", "usual_footprints", "is_guess"
    identifier.gallery = replace(whole, **{field: getattr(whole, field)[kept] for field in rows})
    found, identifier.gallery = identifier(photo), whole
    return not found.needs_review


if __name__ == "__main__":
    for shop in sys.argv[1:] or ["cartons", "snacks"]:
        exemplars, items = cartons() if shop == "cartons" else items_of(shop)
        identifier, start = Identifier(exemplars, cache=RUNS / "cache"), time.process_time()
        found = [(identifier(photo), name) for photo, name in items]
        each = (time.process_time() - start) / len(items)
        passed = [one.name == name for one, name in found if not one.needs_review]
        strangers = np.mean([passes_without_its_product(identifier, *item) for item in evenly(items, 62)])
        cells = len(items), sum(one.name == name for one, name in found), len(passed), passed.count(False)
        print(f"| `{shop}` | {' | '.join(map(str, cells))} | {strangers:.0%} | {1000 * each:.0f} |", flush=True)
