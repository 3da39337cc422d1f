"""Film of the toy shop's counter: items put down one by one by a hand, under a flickering light."""

from collections import Counter

import cv2
import numpy as np

from mmdet_aco.synthesis.toy_shop import RANGE, SIZE

RATE = 30


def _with_hand(photo, tip):
    frame = photo.copy()
    cv2.line(frame, (int(tip[0]) + 40, SIZE[1] + 40), tuple(map(int, tip)), (110, 140, 200), 38, cv2.LINE_AA)
    return frame


def scene(toy, items, seed=0):
    return toy.photo(items, np.random.default_rng(seed))


def still(photo, seconds, rng):
    for _ in range(round(seconds * RATE)):
        yield cv2.convertScaleAbs(photo, alpha=rng.uniform(0.94, 1.06))


def reach(before, after, box, rng, rest=0.0):
    """A hand comes in over ``before``, may rest on ``box``, and leaves ``after`` behind."""
    target = (box[:2] + box[2:]) / 2
    path = np.linspace((target[0] + 40, SIZE[1] + 20), target, RATE // 3)
    yield from (_with_hand(before, tip) for tip in path)
    yield from still(_with_hand(after, target), rest, rng)
    yield from (_with_hand(after, tip) for tip in path[::-1])


def film(toy, baskets, truth, rests=(0, 0, 0.9)):
    """Frames of some baskets. Each one's true counts are appended to ``truth``."""
    rng, empty = np.random.default_rng(0), scene(toy, [])
    yield from still(empty, 1, rng)
    for _ in range(baskets):
        items, before = toy.basket(int(rng.integers(2, 6))), empty
        for count, item in enumerate(items, 1):
            after = scene(toy, items[:count])
            yield from reach(before, after, item.box, rng, rest=rng.choice(rests))
            yield from still(after, rng.choice([0.1, 0.8]), rng)
            before = after
        yield from still(before, 1, rng)
        truth.append(Counter(RANGE[item.label][0] for item in items))
        yield from reach(before, empty, items[0].box, rng)
        yield from still(empty, 1, rng)


def write_video(path, frames, size=SIZE):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), RATE, size)
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path
