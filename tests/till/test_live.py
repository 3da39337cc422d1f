"""When the live counter reads, and what it takes for a hand. The packs are plain colours, so no model is needed."""

from collections import Counter
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mmdet_aco.structures import Product
from mmdet_aco.till.basket import Basket, Item, Reason
from mmdet_aco.till.live import LiveCounter

RATE, WIDTH, HEIGHT = 10, 256, 192
COLOURS = {"A": (30, 30, 220), "B": (30, 200, 30), "C": (220, 40, 30)}
SKIN, WHITE, BLACK = (90, 130, 200), (250, 250, 250), (10, 10, 10)
PLACES = {"A": (30, 30), "B": (110, 40), "C": (180, 90)}
COUNTER = np.full((HEIGHT, WIDTH, 3), 130, np.uint8)
COUNTER[:, ::50] = 90


class ColourReader:
    """Finds packs by their colour. Any other thing is ``ignored``, ``unexplained``, or an ``unknown`` item."""

    def __init__(self, others):
        self.others, self.readings, self.misses = others, 0, ()

    @staticmethod
    def _boxes(photo, colour):
        mask = cv2.inRange(photo, np.subtract(colour, 25), np.add(colour, 25))
        stats = cv2.connectedComponentsWithStats(mask)[2][1:]
        return [np.array([x, y, x + w, y + h], float) for x, y, w, h, area in stats if area > 150]

    def _basket(self, photo):
        if photo.mean() < 40:
            return Basket([], [Reason("dark", "")])
        items = [
            Item(Product(n, n), box, 0.9, []) for n, colour in COLOURS.items() for box in self._boxes(photo, colour)
        ]
        others = [box for colour in (SKIN, WHITE, BLACK) for box in self._boxes(photo, colour)]
        if not others or self.others == "ignored":
            # As with a real model, a counter with nothing on it looks soft.
            return Basket(items, [] if items else [Reason("blurred", "")])
        reason = Reason(self.others, "")
        if self.others == "unexplained":
            return Basket(items, [reason], others)
        return Basket(items + [Item(Product("X", "X"), box, 0.6, [], (reason,)) for box in others], [reason])

    def detector(self, photo):
        return SimpleNamespace(sure=SimpleNamespace(boxes=[item.box for item in self._basket(photo).items]))

    def read(self, photo):
        self.readings += 1
        return Basket([], []) if self.readings in self.misses else self._basket(photo)


def patch(colour, left, top, width=44, height=36):
    return lambda frame, _: cv2.rectangle(frame, (left, top), (left + width, top + height), colour, cv2.FILLED)


def arm(tip):
    return lambda frame, _: cv2.line(frame, (tip[0], HEIGHT + 30), tip, SKIN, 60)


def sleeve(frame, index):
    return cv2.ellipse(frame, (90 + 14 * (index % 4), HEIGHT), (50, 24), 0, 0, 360, SKIN, cv2.FILLED)


def screen(period):
    return lambda frame, index: patch(WHITE if index // period % 2 else BLACK, 228, 164)(frame, index)


def shake(frame, index):
    return np.roll(frame, [(0, 1), (1, -1), (-1, 0)][index % 3], (0, 1))


def flicker(frame, index):
    return cv2.convertScaleAbs(frame, alpha=(0.93, 1.07)[index % 2])


def sliding(name):
    return lambda frame, index: patch(COLOURS[name], 20 + 16 * abs(index % 16 - 8), 110)(frame, index)


def dark(frame, _):
    return frame // 9


def film(shots, always=()):
    """Each shot is the packs on the counter, its length in seconds, and anything else that it shows."""
    index = 0
    for packs, seconds, *extras in shots:
        for _ in range(round(seconds * RATE)):
            frame = COUNTER.copy()
            for draw in [*(patch(COLOURS[name], *PLACES[name]) for name in packs), *extras, *always]:
                frame = draw(frame, index)
            yield index / RATE, frame
            index += 1


def closed(frames, reader):
    live = LiveCounter(reader)
    events = [event for time, frame in frames for event in live.see(time, frame)] + live.close()
    baskets = [bill.basket for bill, _ in events if bill.closed]
    return [
        " ".join(["".join(sorted(item.product.name for item in b.items)), *sorted({r.code for r in b.reasons})])
        for b in baskets
    ]


TWO_CUSTOMERS = [("", 1), ("A", 1), ("AB", 3), ("B", 1), ("", 1), ("BC", 1), ("", 1)]
NUISANCES = {"sleeve": sleeve, "screen": screen(3), "slow screen": screen(7), "shake": shake, "flicker": flicker}


@pytest.mark.parametrize("others", ["ignored", "unexplained", "unknown"])
@pytest.mark.parametrize("nuisance", NUISANCES.values(), ids=NUISANCES)
def test_motion_away_from_the_goods_neither_delays_nor_flags(nuisance, others):
    assert closed(film(TWO_CUSTOMERS, [nuisance]), ColourReader(others)) == ["AB", "BC"]


@pytest.mark.parametrize("others", ["ignored", "unexplained"])
@pytest.mark.parametrize(
    ("shots", "expected"),
    [
        ([("A", 1), ("A", 1.5, arm((52, 48))), ("A", 1)], ["A"]),
        ([("", 5, arm((52, 48))), ("", 1), ("A", 1)], ["A"]),
        ([("AB", 1), ("AB", 1, dark), ("AB", 1)], ["AB"]),
        ([("ABC", 1), ("AB", 3)], ["ABC taken_back"]),
        ([("AB", 1), ("AB", 1, patch(COLOURS["C"], 25, 25, 54, 46))], ["ABC covered"]),
        ([("A", 1), ("B", 1)], ["A not_cleared", "B"]),
        ([("", 6, sliding("C"))], ["C unsettled"]),
        ([("A", 1), ("A", 0.6, sliding("C")), ("A", 1)], ["AC unsettled"]),
        ([("A", 1), ("A", 3, sliding("C")), ("AC", 1), ("", 0.6, sliding("C"))], ["AC"]),
        ([("", 6, dark)], [" dark"]),
    ],
)
def test_hands_and_goods(shots, expected, others):
    assert closed(film([("", 1), *shots, ("", 1)]), ColourReader(others)) == expected


BAG, SWEET = patch(BLACK, 0, 160, 120, 40), patch(WHITE, 120, 110, 14, 14)


@pytest.mark.parametrize(
    ("others", "thing", "expected"),
    [
        ("ignored", BAG, ["AB", "C"]),
        ("unexplained", BAG, ["AB unexplained", "C unexplained"]),
        ("unexplained", SWEET, ["AB unexplained", "C unexplained"]),
    ],
)
def test_a_thing_that_lies_still_through_two_customers_loses_neither(others, thing, expected):
    shots = [("", 1), ("AB", 3, thing), ("", 1, thing), ("C", 1, thing), ("", 1)]
    assert closed(film(shots), ColourReader(others)) == expected


def test_a_doubtful_item_over_the_edge_is_flagged():
    shots = [("", 1), ("A", 1), ("A", 1.2, patch(WHITE, 230, 60)), ("", 1)]
    assert closed(film(shots), ColourReader("unknown")) == ["AX unknown"]


def test_an_item_that_the_reader_misses_once_is_not_sold_twice():
    reader = ColourReader("ignored")
    reader.misses = {3}
    assert closed(film([("", 1), ("A", 1), ("A", 1, SWEET), ("A", 1), ("", 1)]), reader) == ["A"]
    assert reader.readings == 5


def test_a_gap_in_the_frames_or_their_end_flags_the_open_basket():
    frames = list(film([("", 1), ("A", 5), ("", 1), ("B", 1), ("BC", 0.3)]))
    assert closed(frames[:20] + frames[50:], ColourReader("ignored")) == ["A camera_lost", "BC unfinished unsettled"]


def test_a_still_scene_is_read_once_and_no_frames_pile_up():
    live = LiveCounter(reader := ColourReader("ignored"))
    events = [event for time, frame in film([("", 1), ("AB", 10)] * 3) for event in live.see(time, frame)]
    assert (reader.readings, len(live._frames), Counter(bill.closed for bill, _ in events)) == (
        6,
        1,
        {False: 3, True: 2},
    )
