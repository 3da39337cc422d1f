"""Synthetic supermarket shelves, composed from the real cut-outs of `rpc-mini`."""

from functools import cache

import cv2
import numpy as np
from common import DATA, RUNS

from mmdet_aco.io import masks
from mmdet_aco.io.annotations import Photo
from mmdet_aco.io.coco import box_rows, write_coco
from mmdet_aco.io.exemplars import read_catalogue
from mmdet_aco.io.photos import read_photo, resize, size_of, write_photo
from mmdet_aco.ops.boxes import areas
from mmdet_aco.structures import Product
from mmdet_aco.synthesis.sprites import load_sprite, paste, turned


@cache
def cutouts():
    """Each product's cut-out, by name. The folder is a catalogue too."""
    if not (folder := RUNS / "supermarket-products").exists():
        catalogue = read_catalogue(
            DATA / "rpc-mini/instances_train2019.json", masks=DATA / "rpc-mini/train2019_masks.json"
        )
        for view in {view.label: view for view in catalogue.exemplars[::-1]}.values():
            sprite = load_sprite(catalogue, view, 300 / np.ptp(np.reshape(masks.bounds(view.mask), (2, 2)), 0).max())
            write_photo(folder / catalogue.names[view.label] / "front.png", sprite)
    return {path.parent.name: read_photo(path, alpha=True) for path in sorted(folder.glob("*/front.png"))}


def stand(photo, sprite, left, bottom, light):
    top, lit = bottom - len(sprite), cv2.multiply(sprite, (light, light, light, 1))
    part = photo[max(0, top) : bottom, left : left + sprite.shape[1]]
    if part.size:
        paste(part, lit[max(0, -top) :][: part.shape[0], : part.shape[1]])
    return left, top, left + sprite.shape[1], bottom


def fixture(rng, size, floors):
    """Empty shelves: a back with holes or wires, boards, edges and price tags."""
    photo = np.full((size[1], size[0], 3), (rng.uniform(25, 140) + rng.normal(0, 6, 3)).clip(0), np.uint8)
    step, edge = rng.integers(12, 40), (rng.uniform(120, 220) + rng.normal(0, 25, 3)).clip(0, 255)
    photo[::step] = photo[:, :: step * rng.integers(1, 3)] = rng.uniform(20, 170)
    for floor in floors:
        photo[floor - 18 : floor], photo[floor : floor + 28] = 0.75 * edge, edge
        for left in rng.integers(size[0], size=size[0] // 130).tolist():
            cv2.rectangle(photo, (left, floor + 2), (left + 55, floor + 26), (int(rng.choice([60, 235])), 235, 235), -1)
            cv2.putText(photo, f"{rng.uniform(0, 9):.2f}", (left + 4, floor + 21), 0, 0.6, (20, 20, 20), 2)
    return photo


def photographed(rng, photo, boxes, angle):
    """The photo and its boxes, from up to ``angle`` along the aisle, in uneven light."""
    width, height = size_of(photo)
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    turn = rng.uniform(-angle, angle) * height
    near = np.array([[0, max(0, turn)], [0, max(0, -turn)], [0, -max(0, -turn)], [0, -max(0, turn)]])
    view = cv2.getPerspectiveTransform(np.float32(corners + near * rng.uniform(0.3, 1, (4, 1))), corners)
    photo = cv2.GaussianBlur(cv2.warpPerspective(photo, view, (width, height)), (0, 0), rng.uniform(0.6, 1.6))
    light = cv2.resize(np.float32(rng.uniform(0.7, 1.2, (3, 3, 1)) * rng.normal(1, 0.05, 3)), (width, height))
    points = cv2.perspectiveTransform(np.float32(boxes)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], view)
    return cv2.multiply(photo, light, dtype=cv2.CV_8U), np.c_[points.min(1), points.max(1)]


def aisle(rng):
    """About 150 products of many sizes, in blocks and stacks, with stock behind them."""
    sprites, floors = list(cutouts().values()), np.cumsum(rng.integers(150, 260, 8)).tolist()
    size = int(rng.uniform(1100, 1700)), 0
    size = size[0], min(floors[-1], size[0] * 4 // 3)
    photo, boxes = fixture(rng, size, floors), []
    for ceiling, floor in zip([0, *floors], floors, strict=False):
        left, room = 0, floor - ceiling - 34
        while left < size[0]:
            sprite, stretch = sprites[rng.integers(len(sprites))], np.exp(rng.normal(-0.15, 0.15))
            sprite = (
                np.ascontiguousarray(np.rot90(sprite))
                if sprite.shape[1] > 1.1 * len(sprite) and rng.random() < 0.7
                else sprite
            )
            scale = min(rng.uniform(0.4, 0.95) * room / len(sprite) * stretch, 150 / sprite.shape[1])
            for _ in range(rng.integers(2, 6)):
                one = turned(sprite, rng.normal(0, 1.5), scale, stretch)
                tiers = min(3, room // len(one))
                if rng.random() > 0.06:
                    if tiers < 2:
                        stand(photo, one, left + rng.integers(12), floor - rng.integers(8, 26), 0.55)
                    for tier in range(max(1, tiers)):
                        bottom = floor - rng.integers(4) - tier * (len(one) - 4)
                        boxes.append(stand(photo, one, left, bottom, rng.uniform(0.85, 1.15)))
                left += one.shape[1] + rng.integers(-6, 4)
    photo, boxes = photographed(rng, photo, boxes, 0.3)
    inside = boxes.clip(0, size * 2)
    return photo, inside[areas(inside) > 0.5 * areas(boxes)]


def write_aisles(folder, count, seed, long_side):
    """Write photos, and their labels beside the folder."""
    if not (labels := folder.with_suffix(".json")).exists():
        records = []
        for index in range(count):
            photo, boxes = aisle(np.random.default_rng((seed, index)))
            scale = long_side / max(photo.shape)
            photo = resize(photo, (round(photo.shape[1] * scale), round(photo.shape[0] * scale)))
            write_photo(folder / f"{index}.jpg", photo)
            records.append(
                (Photo(index + 1, f"{index}.jpg", *size_of(photo)), box_rows(boxes * scale, [1] * len(boxes)))
            )
        write_coco(labels, [Product(1, "object")], records)
    return labels


def bay(rng, rows):
    """A photo of one bay, whose rows list a product's name, or None, for each place."""
    floors = [250 * (row + 1) - 40 for row in range(len(rows))]
    photo, boxes = fixture(rng, (1700, floors[-1] + 60), floors), []
    for floor, row in zip(floors, rows, strict=True):
        left = 40
        for name in row:
            if name is None:
                left += 90
                continue
            sprite = cutouts()[name]
            one = turned(sprite, rng.normal(0, 1.5), min(170 / len(sprite), 120 / sprite.shape[1]))
            boxes.append(stand(photo, one, left, floor - rng.integers(6), rng.uniform(0.85, 1.15)))
            left += one.shape[1] + rng.integers(6)
    return photographed(rng, np.pad(photo, ((150, 150), (0, 0), (0, 0)), "edge"), np.add(boxes, (0, 150) * 2), 0.12)[0]
