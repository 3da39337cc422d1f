"""Checkout scenes composed from sprites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ..io.errors import InputError
from ..io.photos import resize, size_of
from .backs import guessed_back, guessed_edge
from .sprites import SpriteBank, paste, turned

# The fewest and most products, then items, in a basket of each of RPC's levels.
LEVELS = {"easy": ((3, 5), (3, 10)), "medium": ((5, 8), (10, 15)), "hard": ((8, 10), (15, 20))}
MAX_ITEMS = 255
_TRIES = 30


@dataclass(frozen=True)
class Recipe:
    """How to lay out a scene.

    Attributes:
        size: Width and height.
        window: If given, a scene shows a part of this size, which wastes less on bare surface.
        scale: The range of scene pixels per exemplar pixel.
        one_scale: Draw one scale for the whole scene, which keeps products' relative sizes.
        items: The range of items in a basket. None draws RPC's easy, medium and hard baskets.
        max_hidden: The most of an item's mask that other items, or the frame's edge, may hide.
        tidy: The share of scenes in which items lie apart and square to the frame.
        huddle: The share of items that are put beside an earlier one, as shoppers do.
        overhang: How much of its width or height an item may stick out of the frame.
        stretch: How far an item's aspect ratio may change, for soft packs and perspective.
        arms: The share of scenes into which an arm reaches.
        backs: The share of items that lie face down, on a guess at their back.
        stacked: The share of items that are laid against the last one, or partly on it. Most are another of the same.
        on_edge: The share of items that stand on edge, and so are thin and often plain.
    """

    size: tuple[int, int]
    scale: tuple[float, float] = (0.4, 0.7)
    one_scale: bool = False
    items: tuple[int, int] | None = None
    max_hidden: float = 0.5
    tidy: float = 0.0
    huddle: float = 0.0
    overhang: float = 0.0
    stretch: float = 0.0
    arms: float = 0.0
    backs: float = 0.0
    window: tuple[int, int] | None = None
    # Left out of the repr, which names a stored CycleGAN.
    stacked: float = field(default=0.0, repr=False)
    on_edge: float = field(default=0.0, repr=False)


@dataclass(frozen=True)
class Scene:
    """``owner`` is 0 on the surface, and ``i + 1`` where item ``i`` shows. Boxes are tight on what shows."""

    image: np.ndarray
    owner: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    hidden: np.ndarray
    level: str


def level_of(items: int) -> str:
    return next((level for level, (_, (_, most)) in LEVELS.items() if items <= most), "hard")


class _Counter:
    """A scene while it is being laid out."""

    def __init__(self, surface: np.ndarray) -> None:
        self.image = surface
        self.owner: np.ndarray = np.zeros(surface.shape[:2], np.uint8)
        self.windows: list[tuple[int, int, int, int]] = []
        self.areas: list[int] = []
        self.showing = np.zeros(0)

    def put(self, sprite: np.ndarray, mask: np.ndarray, area: int, x: int, y: int, max_hidden: float) -> bool:
        """Lay a sprite with its corner at ``x, y``, unless that would hide too much of any item."""
        left, top = max(x, 0), max(y, 0)
        right, bottom = (
            min(x + mask.shape[1], self.owner.shape[1]),
            min(y + mask.shape[0], self.owner.shape[0]),
        )
        inside, target = np.s_[top - y : bottom - y, left - x : right - x], np.s_[top:bottom, left:right]
        count = len(self.areas)
        showing = np.append(self.showing, cv2.countNonZero(mask[inside]))
        # Counting is slow, so it is kept to where the sprite lies on other items.
        column, row, width, height = cv2.boundingRect(under := cv2.bitwise_and(self.owner[target], mask[inside]))
        if (under := under[row : row + height, column : column + width]).size:
            showing[:-1] -= cv2.calcHist([under], [0], under, [count], [1, count + 1]).ravel()
        if (showing < np.maximum(1, (1 - max_hidden) * np.array([*self.areas, area]))).any():
            return False
        paste(self.image[target], sprite[inside])
        cv2.max(self.owner[target], cv2.min(mask[inside], count + 1), dst=self.owner[target])
        self.showing = showing
        self.areas.append(area)
        self.windows.append((left, top, right, bottom))
        return True

    def boxes(self) -> np.ndarray:
        boxes = []
        for item, (left, top, right, bottom) in enumerate(self.windows, 1):
            x, y, width, height = cv2.boundingRect((self.owner[top:bottom, left:right] == item).view(np.uint8))
            boxes.append((left + x, top + y, left + x + width, top + y + height))
        return np.array(boxes, np.float32).reshape(-1, 4)


def _draw_arm(image: np.ndarray, width: float, rng: np.random.Generator) -> None:
    """A sleeve or a bare arm, with fingers, reaching in from the frame's edge."""
    size = np.array(size_of(image))
    angle = rng.uniform(0, 2 * np.pi)
    outward = np.array([np.cos(angle), np.sin(angle)])
    shoulder = size / 2 + outward / np.abs(outward / size).max() * 0.7
    wrist = shoulder + (rng.uniform(0, size) - shoulder) * rng.uniform(0.3, 0.7)
    skin = np.array([0.6, 0.72, 1.0]) * rng.uniform(70, 230) + rng.normal(0, 8, 3)
    sleeve = skin if rng.random() < 0.5 else rng.uniform(20, 200) + rng.normal(0, 20, 3)
    heading = (wrist - shoulder) / np.linalg.norm(wrist - shoulder)
    palm = wrist + heading * width * 0.6
    strokes = [
        (palm, palm + (heading + rng.normal(0, 0.35, 2)) * width, skin * rng.uniform(0.85, 1.1), 0.2) for _ in range(5)
    ]
    for start, end, colour, thickness in [*strokes, (wrist, palm, skin, 0.9), (shoulder, wrist, sleeve, 1.0)]:
        ends = tuple(map(int, start)), tuple(map(int, end))
        cv2.line(image, *ends, colour.tolist(), max(1, int(width * thickness)), cv2.LINE_AA)


class Composer:
    """Lays out scenes. The bank holds each sprite at the top of the recipe's scale.

    ``real_items`` are further sprites by label, cut from checkout photos and already at their size in a scene.
    """

    def __init__(
        self,
        bank: SpriteBank,
        backgrounds: Sequence[np.ndarray],
        recipe: Recipe,
        real_items: Mapping[int, Sequence[np.ndarray]] | None = None,
    ) -> None:
        if recipe.items and recipe.items[1] > MAX_ITEMS:
            raise InputError(f"a scene holds at most {MAX_ITEMS} items")
        self.bank, self.recipe = bank, recipe
        self.backgrounds = [resize(background, recipe.size) for background in backgrounds]
        order = np.argsort(bank.labels, kind="stable")
        self.views = np.split(order, np.flatnonzero(np.diff(bank.labels[order])) + 1)
        self.real_items = real_items or {}

    def _basket(self, rng: np.random.Generator) -> tuple[np.ndarray, str | None]:
        level = None
        if self.recipe.items:
            items = int(rng.integers(*self.recipe.items, endpoint=True))
            kinds = int(rng.integers((items + 1) // 2, items, endpoint=True))
        else:
            level = list(LEVELS)[rng.integers(len(LEVELS))]
            kind_range, (fewest, most) = LEVELS[level]
            kinds = int(rng.integers(*kind_range, endpoint=True))
            items = int(rng.integers(max(fewest, kinds), most, endpoint=True))
        chosen = rng.choice(len(self.views), min(kinds, len(self.views)), replace=False)
        return rng.permutation(np.append(chosen, rng.choice(chosen, items - len(chosen)))).astype(np.int64), level

    def _sprite(self, label: int, scale: float, tidy: bool, rng: np.random.Generator) -> np.ndarray:
        recipe, real = self.recipe, self.real_items.get(label)
        if real and rng.random() < 0.5:
            sprite, scale = real[int(rng.integers(len(real)))], scale / float(np.mean(recipe.scale))
        else:
            sprite, scale = self.bank[int(rng.choice(self.views[label]))], scale / recipe.scale[1]
        if recipe.backs and rng.random() < recipe.backs:
            sprite = guessed_back(sprite, rng)
        if recipe.on_edge and rng.random() < recipe.on_edge:
            sprite = guessed_edge(sprite, rng)
        degrees = 90 * rng.integers(4) + rng.normal(0, 8) if tidy else rng.uniform(0, 360)
        sprite = turned(sprite, degrees, scale, float(np.exp(rng.uniform(-1, 1) * recipe.stretch / 2)))
        excess = max(np.divide(size_of(sprite), recipe.window or recipe.size))
        return turned(sprite, 0, 0.9 / excess) if excess > 1 else sprite

    def _place(
        self, counter: _Counter, sprite: np.ndarray, max_hidden: float, rng: np.random.Generator, on_last: bool
    ) -> bool:
        mask = cv2.threshold(cv2.extractChannel(sprite, 3), 127, 255, cv2.THRESH_BINARY)[1]
        area, size = cv2.countNonZero(mask), np.array(size_of(sprite))
        low = -self.recipe.overhang * size
        high = np.maximum(size_of(counter.image) - size - low, low)
        corners = rng.uniform(low, high, (_TRIES, 2))
        if on_last or (counter.windows and rng.random() < self.recipe.huddle):
            others = counter.windows[-1:] if on_last else counter.windows
            beside = np.array(others)[rng.integers(len(others), size=_TRIES)]
            nearest = rng.uniform(0.25, 0.95) if on_last else 0.6
            angles = rng.uniform(0, 2 * np.pi, _TRIES)
            reach = (beside[:, 2:] - beside[:, :2] + size) / 2 * np.linspace(nearest, 1.4, _TRIES)[:, None]
            centres = (beside[:, :2] + beside[:, 2:]) / 2 + reach * np.c_[np.cos(angles), np.sin(angles)]
            corners = (centres - size / 2).clip(low, high)
        return any(counter.put(sprite, mask, area, x, y, max_hidden) for x, y in corners.astype(int).tolist())

    def __call__(self, rng: np.random.Generator) -> Scene:
        """A scene. An item for which no place is found is left out of the picture and of the labels."""
        recipe = self.recipe
        surface = self.backgrounds[rng.integers(len(self.backgrounds))]
        if recipe.window:
            x, y = rng.integers(np.subtract(recipe.size, recipe.window), endpoint=True)
            surface = surface[y : y + recipe.window[1], x : x + recipe.window[0]]
        counter = _Counter(cv2.flip(surface, -1) if rng.random() < 0.5 else surface.copy())
        if rng.random() < recipe.arms:
            _draw_arm(counter.image, min(size_of(self.bank[int(rng.integers(len(self.bank)))])) * 0.4, rng)
        basket, level = self._basket(rng)
        tidy = rng.random() < recipe.tidy
        max_hidden = min(recipe.max_hidden, 0.12) if tidy else recipe.max_hidden
        scales = rng.uniform(*recipe.scale, 1 if recipe.one_scale else len(basket))
        labels: list[int] = []
        sprite = None
        for label, scale in zip(basket, np.broadcast_to(scales, len(basket)), strict=True):
            on_last = bool(recipe.stacked and labels and rng.random() < recipe.stacked)
            if on_last and sprite is not None and rng.random() < 0.65:
                label, sprite = labels[-1], turned(sprite, rng.normal(0, 8), 1)
            else:
                sprite = self._sprite(label, scale, tidy, rng)
            if self._place(counter, sprite, recipe.max_hidden if on_last else max_hidden, rng, on_last):
                labels.append(label)
            else:
                sprite = None
        if level is None or len(labels) < LEVELS[level][1][0]:
            level = level_of(len(labels))
        hidden = 1 - counter.showing / np.array(counter.areas)
        return Scene(counter.image, counter.owner, counter.boxes(), np.array(labels, np.int64), hidden, level)
