"""Shops that are made from the photos of real ones, for shops.py."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
from common import DATA, RUNS, snacks_in_folders

from mmdet_aco.io.annotations import Photo
from mmdet_aco.io.coco import box_rows, read_coco, write_coco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import list_photos, read_photo, write_photo
from mmdet_aco.io.sales import read_sales
from mmdet_aco.io.spreadsheet import write_rows


def other_shop():
    """Exemplars from any distance, and a camera that is sideways, higher, cooler, softer and of more pixels."""
    folder, rng, truth = RUNS / "other-shop", np.random.default_rng(0), read_coco(DATA / "snacks/val.json")
    view = np.array([[0, 1.4, 190], [-1.4, 0, 730]])
    floor = cv2.resize(rng.uniform(40, 90, (60, 6, 1)) * (1.3, 1.1, 0.8), (1280, 960)).astype(np.uint8)

    def reshoot(path):
        moved = cv2.warpAffine(read_photo(path), view, (1280, 960), floor.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        return cv2.GaussianBlur(255 * (moved / 255) ** 1.2 * (1.0, 0.92, 0.8), (0, 0), 1.5).astype(np.uint8)

    if not (folder / "val.json").exists():
        for path in list_photos(snacks_in_folders()):
            scale = np.exp(rng.uniform(-0.7, 0.7))
            write_photo(
                folder / "exemplars" / path.parent.name / path.name,
                cv2.resize(read_photo(path), None, fx=scale, fy=scale),
            )
        for part in ("unlabelled", "val"):
            for path in list_photos(DATA / "snacks" / part):
                write_photo(folder / part / path.name, reshoot(path))
        corners = truth.boxes.xyxy.reshape(-1, 2, 2) @ view[:, :2].T + view[:, 2]
        boxes, ids = np.c_[corners.min(1), corners.max(1)], [truth.products[label].id for label in truth.boxes.label]
        rows = (box_rows(boxes[own], [ids[row] for row in own]) for own in truth.rows)
        photos = (replace(photo, width=1280, height=960) for photo in truth.photos)
        write_coco(folder / "val.json", truth.products, zip(photos, rows, strict=True))
    return folder / "exemplars", folder / "unlabelled", folder / "val.json"


def wide_shop():
    """Three snacks baskets side by side, under a warmer and noisier camera, with 20 RPC products that nobody buys."""
    folder, rng, truth = RUNS / "wide-shop", np.random.default_rng(0), read_coco(DATA / "snacks/val.json")

    def reshoot(paths):
        joined = np.hstack([read_photo(path) for path in paths]) * np.array([0.7, 0.85, 1.0])
        return cv2.resize((joined + rng.normal(0, 4, joined.shape)).clip(0, 255).astype(np.uint8), None, fx=2, fy=2)

    if not (folder / "val.json").exists():
        shutil.copytree(snacks_in_folders(), folder / "exemplars")
        others = read_catalogue(DATA / "rpc-mini/instances_train2019.json")
        for view in others.exemplars[::12]:
            write_photo(
                folder / "exemplars" / others.names[view.label] / view.photo.name, read_photo(others.path(view))
            )
        for number, paths in enumerate(rng.permutation(list_photos(DATA / "snacks/unlabelled"))[:300].reshape(-1, 3)):
            write_photo(folder / f"unlabelled/{number}.jpg", reshoot(paths))
        records = []
        for number, three in enumerate(rng.permutation(100)[:99].reshape(-1, 3), 1):
            write_photo(folder / f"val/{number}.jpg", reshoot(map(truth.path, three)))
            boxes = [truth.boxes.xyxy[truth.rows[i]] + np.array([360, 0] * 2) * at for at, i in enumerate(three)]
            ids = [truth.products[label].id for i in three for label in truth.boxes.label[truth.rows[i]]]
            records.append((Photo(number, f"{number}.jpg", 2160, 1280), box_rows(2 * np.concatenate(boxes), ids)))
        write_coco(folder / "val.json", truth.products, records)
    return folder / "exemplars", folder / "unlabelled", folder / "val.json"


def spoil(clean, dirty, share=0.05):
    """Copy a sales log with each kind of mistake in turn in a share of its sales, and return those sales' photos."""
    log, rng = read_sales(clean), np.random.default_rng(0)
    chosen = rng.choice(len(log.sales), max(4, round(share * len(log.sales))), replace=False).tolist()
    for turn, sale in enumerate(log.sales[index] for index in chosen):
        name, kind = (
            str(rng.choice(list(sale.counts))),
            ("twice", "unscanned", "another", "void", "weighed", "lost")[turn % 6],
        )
        if kind == "twice":
            sale.counts[name] += 1
        elif kind == "void":
            sale.counts[name] *= -1
        elif kind == "weighed":
            sale.counts["Loose apples"] = 0.482
        elif kind == "lost":
            sale.counts.clear()
        else:
            sale.counts[name] -= 1
            if kind == "another":
                sale.counts[str(rng.choice([one.name for one in log.products if one.name not in sale.counts]))] = 1
    for sale in log.sales:
        if sale.counts and rng.random() < 0.2:
            sale.counts["Carrier bag"] = 1
    rows = [(sale.photo, name, count) for sale in log.sales for name, count in sale.counts.items() if count]
    write_rows(dirty, ["photo", "product", "quantity"], rows)
    return [log.sales[index].photo for index in chosen]
