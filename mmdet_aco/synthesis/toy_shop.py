"""A generated shop for the demo and the tests.

Its catalogue is shot in a studio, and its one background photo shows a bare board. Its checkout photos have
a stained wooden counter, warm uneven light, hard shadows and blur. Its code shares nothing with the scene
composer but rotation and pasting, so there is a real gap for the rounds to close.
"""

import colorsys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ..io.annotations import Photo
from ..io.coco import box_rows, write_coco
from ..io.photos import size_of, write_photo
from ..io.spreadsheet import write_rows
from ..ops.boxes import overlaps
from ..structures import Product
from .sprites import paste, turned

SIZE = (384, 288)
# Name, width, height, hue, second hue and price. The two colas are one design in two sizes.
RANGE = (
    ("Apple juice", 100, 180, 0.28, 0.14, "1.80"),
    ("Blueberry tea", 140, 140, 0.64, 0.85, "3.25"),
    ("Cola large", 112, 230, 0.99, 0.55, "2.10"),
    ("Cola small", 74, 152, 0.99, 0.55, "1.20"),
    ("Corn flakes", 150, 200, 0.14, 0.0, "3.90"),
    ("Grape gum", 80, 150, 0.78, 0.3, "0.95"),
    ("Mint soap", 160, 104, 0.45, 0.62, "1.45"),
    ("Orange crisps", 150, 170, 0.07, 0.66, "1.60"),
    ("Rose cream", 124, 124, 0.91, 0.42, "4.50"),
    ("Sky wipes", 180, 116, 0.55, 0.14, "2.35"),
)


@dataclass(frozen=True)
class Placed:
    label: int
    sprite: np.ndarray
    box: np.ndarray


def _colour(hue: float, saturation: float = 0.85, value: float = 0.85) -> tuple[float, ...]:
    return (*(255 * channel for channel in colorsys.hsv_to_rgb(hue, saturation, value)[::-1]), 255)


def design(label: int) -> np.ndarray:
    name, width, height, hue, second, _ = RANGE[label]
    pack = np.full((200, 200, 4), _colour(hue), np.uint8)
    cv2.rectangle(pack, (0, 122), (200, 165), (240, 240, 240, 255), cv2.FILLED)
    cv2.ellipse(pack, (100, 62), (52, 38), 0, 0, 360, _colour(second), cv2.FILLED, cv2.LINE_AA)
    cv2.putText(pack, name.split()[0][:6], (24, 156), cv2.FONT_HERSHEY_DUPLEX, 1.3, _colour(hue, value=0.35), 2)
    pack = cv2.resize(pack, (width, height), interpolation=cv2.INTER_AREA)
    y, x = np.abs(np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j])
    pack[..., 3] = 255 * (x**10 + y**10 <= 1)
    return pack


def _waves(rng: np.random.Generator, columns: int, rows: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((rows, columns), np.float32), SIZE, interpolation=cv2.INTER_CUBIC)[..., None]


class ToyShop:
    def __init__(self, seed: int = 0) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.designs = [design(label) for label in range(len(RANGE))]
        self.products = [Product(label + 1, row[0]) for label, row in enumerate(RANGE)]
        grain = 1 + 0.07 * _waves(rng, 5, 70) + 0.04 * _waves(rng, 4, 6)
        self.counter = (np.array([105, 135, 165], np.float32) * grain).clip(0, 255).astype(np.uint8)
        self.counter[:: SIZE[1] // 4] //= 2
        for _ in range(4):
            centre, shade = (
                tuple(rng.integers(SIZE).tolist()),
                (self.counter.mean((0, 1)) * rng.uniform(0.55, 0.75)).tolist(),
            )
            cv2.circle(
                self.counter,
                centre,
                int(rng.integers(12, 24)),
                shade,
                int(rng.choice([3, cv2.FILLED])),
                cv2.LINE_AA,
            )

    def exemplar(self, label: int) -> np.ndarray:
        photo = self.rng.normal(205, 1.5, (300, 300, 1)).repeat(3, 2).astype(np.uint8)
        sprite = turned(self.designs[label], self.rng.normal(0, 6), 1)
        (width, height), (left, top) = size_of(sprite), (300 - np.array(size_of(sprite))) // 2
        paste(photo[top : top + height, left : left + width], sprite)
        return photo

    def basket(self, items: int) -> list[Placed]:
        """Up to ``items`` items, laid so that they overlap a little at most."""
        rng, placed = self.rng, list[Placed]()
        for label in rng.integers(len(RANGE), size=items).tolist():
            sprite = turned(self.designs[label], rng.uniform(0, 360), rng.uniform(0.44, 0.48))
            corners = rng.integers(6, np.subtract(SIZE, size_of(sprite)) - 6, (40, 2))
            boxes = np.c_[corners, corners + size_of(sprite)].astype(float)
            taken = np.reshape([item.box for item in placed], (-1, 4))
            if len(free := boxes[overlaps(boxes, taken, "smaller").sum(1) < 0.25]):
                placed.append(Placed(label, sprite, free[0]))
        return placed

    def photo(self, basket: Sequence[Placed], rng: np.random.Generator | None = None) -> np.ndarray:
        """The counter as the till's camera sees it. ``rng`` sets the light."""
        rng, image = rng or self.rng, self.counter.copy()
        sun = np.c_[np.eye(2), rng.normal((7, 6), 2)]
        for item in basket:
            left, top, right, bottom = item.box.astype(int)
            cover = np.zeros(image.shape[:2], np.float32)
            cover[top:bottom, left:right] = item.sprite[..., 3] / 255
            shadow = cv2.GaussianBlur(cv2.warpAffine(cover, sun, SIZE), (0, 0), 2)
            image = (image * (1 - 0.5 * shadow[..., None])).astype(np.uint8)
            paste(image[top:bottom, left:right], item.sprite)
        light = np.array([0.8, 0.92, 1.02], np.float32) * rng.uniform(0.8, 1.05) * (1 + 0.08 * _waves(rng, 3, 3))
        lit = cv2.GaussianBlur(image * light, (0, 0), rng.uniform(0.7, 1.5))
        return (lit + 3 * self.rng.standard_normal(lit.shape, np.float32)).clip(0, 255).astype(np.uint8)

    def write_baskets(self, folder: Path, count: int) -> list[tuple[str, str, int]]:
        """Write photos into ``folder``, and their labels as a COCO file beside it. Returns their sales log's rows."""
        records, sales = [], []
        for index in range(1, count + 1):
            basket = self.basket(int(self.rng.integers(2, 8)))
            write_photo(folder / f"{index:04d}.jpg", self.photo(basket))
            rows = box_rows(np.array([item.box for item in basket]), [item.label + 1 for item in basket])
            records.append((Photo(index, f"{index:04d}.jpg", *SIZE), rows))
            sold = Counter(self.products[item.label].name for item in basket)
            sales += [(f"{index:04d}.jpg", name, quantity) for name, quantity in sold.items()]
        write_coco(folder.with_suffix(".json"), self.products, records)
        return sales

    def write(self, folder: Path, unlabelled: int = 200, val: int = 200) -> None:
        for label, product in enumerate(self.products):
            for view in range(2):
                write_photo(folder / "exemplars" / product.name / f"{view}.jpg", self.exemplar(label))
        write_photo(folder / "backgrounds/board.jpg", np.full((*SIZE[::-1], 3), (150, 160, 168), np.uint8))
        sales = self.write_baskets(folder / "unlabelled", unlabelled)
        write_rows(folder / "sales.csv", ["photo", "product", "quantity"], sales)
        (folder / "unlabelled.json").unlink()
        self.write_baskets(folder / "val", val)
        (folder / "prices.csv").write_text("name,price\n" + "".join(f"{row[0]},{row[-1]}\n" for row in RANGE))
