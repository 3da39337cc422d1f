"""The session's rules, on readings that are written by hand or drawn at random. No pixels and no model."""

import random
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from mmdet_aco.structures import Product
from mmdet_aco.till.basket import Basket, Item, Reason
from mmdet_aco.till.session import UNFINISHED, Reading, Session

UNKNOWN = Reason("unknown", "not in the catalogue")
PLACES = [np.array([100.0 * place, 0, 100 * place + 80, 80]) for place in range(8)]


@cache
def item(name, place, doubted=False):
    return Item(Product(name, name), PLACES[place], 0.9, [], (UNKNOWN,) if doubted else ())


def reading(time, text):
    """``AB.c dark``: a sign for each place, then the picture's codes.

    A capital is an item, a small letter a doubtful one, ``.`` a bare place, ``#`` a hidden one and ``?`` an
    unexplained thing. The word ``~A`` is an item in motion, and ``hand`` says that a hand is in view.
    """
    places, *words = text.split()
    items = [item(sign.upper(), place, sign.islower()) for place, sign in enumerate(places) if sign.isalpha()]
    hidden, things = ([PLACES[place] for place, sign in enumerate(places) if sign == wanted] for wanted in "#?")
    moving = [item(word[1], 7) for word in words if word[0] == "~"]
    codes = [word for word in words if word[0] != "~" and word != "hand"] + ["unexplained"] * bool(things)
    reasons = [*{doubt for one in items for doubt in one.doubts}, *(Reason(code, code) for code in codes)]
    return Reading(time, Basket(items, reasons, things), moving, hidden, "hand" in words)


def play(steps):
    """All the bills for steps a second apart. A number waits that many seconds more, and None loses the camera."""
    session, time, bills = Session(), 0.0, []
    for step in steps:
        if step is None:
            bills += session.interrupt()
        elif isinstance(step, str):
            bills += session.see(reading(time := time + 1, step))
        else:
            bills += session.wait(time := time + step)
    return bills + session.close(UNFINISHED)


def names(bill):
    return "".join(sorted(one.product.name for one in bill.basket.items))


def closed(steps):
    return [" ".join([names(b), *sorted({r.code for r in b.basket.reasons})]) for b in play(steps) if b.closed]


CASES = {
    "nothing": ([], []),
    "an empty counter": ([".", 60, "."], []),
    "laid out one by one": (["A", "AB", 30, "ABC", "."], ["ABC"]),
    "packed singly": (["AB", ".B", "."], ["AB"]),
    "packed in handfuls": (["ABCD", "..CD", "."], ["ABCD"]),
    "packed singly for long": (["AABCD", "A.BCD", "..BCD", "...CD", "....D", "."], ["AABCD"]),
    "rearranged": (["AB", "B.A", "."], ["AB"]),
    "the same basket twice": (["AB", ".", "AB", "."], ["AB", "AB"]),
    "taken back": (["ABC", "AB", 2, "."], ["ABC taken_back"]),
    "rolling": (["ABC", ".BC", ".BCD", "..CD", "E.CD", "."], ["ABCDE taken_back"]),
    "exchanged in one move": (["AB", ".BC", "."], ["ABC taken_back"]),
    "rolling with one product": (["AB", ".B", "AB", "."], ["AB returned"]),
    "stacked": (["AB", "CB", "."], ["ABC covered"]),
    "stacked and lifted off": (["AB", "CB", "AB", "."], ["ABC covered"]),
    "replaced elsewhere": (["A", ".B", "."], ["A not_cleared", "B"]),
    "replaced or covered": (["A", "B", "."], ["A not_cleared", "B not_cleared"]),
    "replaced by a doubtful item": (["AB", "Ac", "."], ["AC ambiguous unknown"]),
    "a doubtful item replaced": (["Ac", "AB", "."], ["AB ambiguous"]),
    "a doubt that a later reading clears": (["Ab", "AB", "."], ["AB"]),
    "a doubt outlasts its item": (["Ab", "A", "."], ["AB unknown"]),
    "a hand spoils a reading while packing": (["AB", ".b count hand", "."], ["AB"]),
    "a hand rests on one": (["AB", "A#", 2, "AB", "."], ["AB"]),
    "a hand rests on all": (["A", "#", "A", "."], ["A"]),
    "a hand packs what it rested on": (["AB", "A#", "A", "."], ["AB"]),
    "hidden for good": (["A", "#", 5, "#B", "."], ["A obstructed", "B"]),
    "hidden while its like appears": (["AB", "#BA", ".BA", "."], ["AAB obstructed"]),
    "seen moving, then still": ([". ~A", "A", "# ~A", "."], ["A"]),
    "never still": ([". ~A", ". ~A", "."], ["A unsettled"]),
    "carried past the rest": (["A", "A ~B", "A", "."], ["AB unsettled"]),
    "a second one carried past": (["A", "A ~A", "A", "."], ["AA unsettled"]),
    "the next basket seen on its way in": (["A", "# ~B", ".B", "."], ["A not_cleared", "B"]),
    "a dark spell": (["AB", ". dark", "AB", "."], ["AB"]),
    "cleared in the dark": (["AB", ". dark", "."], ["AB dark"]),
    "dark for good": ([". dark", 5, 5, ". dark", 5], [" dark"]),
    "a sparse counter that looks soft": (["A blurred", "AB", ".B blurred", "."], ["AB"]),
    "a moved camera still sees baskets end": (["A view_changed", ". view_changed", 9], ["A view_changed"]),
    "a failed model": (["A unfit", ". unfit", 5, 5], ["A unfit", " unfit"]),
    "a doubtful count, spread out": (["AB count", "A.B", "."], ["AB"]),
    "a doubtful count, and something is packed": (["AB count", "AB", "."], ["AB count"]),
    "a doubtful count beside a hand": (["AB count hand", "AB", "."], ["AB"]),
    "a thing among the goods": (["A?", "A", "."], ["A unexplained"]),
    "a thing alone": (["?", "?", "."], [" unexplained"]),
    "a thing that stays": (["A?", ".?", ".?", "B?", ".?"], ["A unexplained", "B unexplained"]),
    "the camera is lost": (["A", None, "A", ".", "B", "."], ["A camera_lost", "B"]),
    "goods came while it was lost": ([".", None, "A", "."], ["A camera_lost"]),
    "lost between baskets": ([".", None, ".", "A", "."], ["A"]),
    "the video ends": (["AB"], ["AB unfinished"]),
    "the video ends while packing": (["AB", "A"], ["AB unfinished"]),
}


@pytest.mark.parametrize(("steps", "expected"), CASES.values(), ids=CASES)
def test_rules(steps, expected):
    assert closed(steps) == expected


def test_a_bill_is_sent_when_it_changes_and_marks_the_item_in_doubt():
    bills = play(["A", "A", "AB", "AB", "A", 2, 2, "."])
    assert [(names(bill), bill.time, bill.closed) for bill in bills] == [
        ("A", 1, False),
        ("AB", 3, False),
        ("AB", 4, False),
        ("AB", 4, True),
    ]
    assert [[doubt.code for doubt in one.doubts] for one in bills[-1].basket.items] == [[], ["taken_back"]]


def ordinary(rng):
    """Steps of customers who lay out, may rearrange or rest a hand, and pack. Also each one's basket."""
    steps, baskets = [], []
    for _ in range(rng.randint(1, 2)):
        counter, places = ["."] * 6, rng.sample(range(6), rng.randint(1, 4))
        for place in places:
            counter[place] = rng.choice("ABC")
            if place == places[-1] or rng.random() < 0.5:
                steps += ["".join(counter), rng.uniform(0, 9)]
        baskets.append("".join(sorted(counter[place] for place in places)))
        if rng.random() < 0.3:
            steps += ["".join("#" if place == places[0] else sign for place, sign in enumerate(counter))]
            steps += ["".join(counter)]
        if rng.random() < 0.3:
            rng.shuffle(counter)
            steps.append("".join(counter))
        for place in [place for place in rng.sample(range(6), 6) if counter[place] != "."]:
            counter[place] = "."
            if set(counter) == {"."} or rng.random() < 0.5:
                steps += ["".join(counter), rng.uniform(0, 0.7)]
    return steps, baskets


@dataclass(eq=False)
class Pack:
    name: str


def chaotic(rng):
    """Steps in which packs come, go, move, and are covered or hidden at random. Also the names of those seen.

    No reading can tell a pack that moved from one that went out of view as its like came in. That alone is not drawn.
    """
    steps, counter, seen, followed = [], [None] * 5, set(), set()
    for _ in range(rng.randint(1, 7)):
        for place in rng.sample(range(5), rng.randint(0, 3)):
            counter[place] = None if rng.random() < 0.45 else Pack(rng.choice("ABCD"))
        if rng.random() < 0.15:
            rng.shuffle(counter)
        mishap = rng.choice(["hidden", "doubtful", "dark", "carried past", "lost", *[None] * 12])
        victim = rng.randrange(5)
        hidden = range(5) if mishap == "dark" else [victim] if mishap == "hidden" else []
        view = [None if place in hidden else pack for place, pack in enumerate(counter)]
        vanished = {pack.name for pack in followed.difference(view)}
        for place, pack in enumerate(view):
            if pack and pack not in followed and pack.name in vanished:
                view[place] = counter[place] = None
        shown = set(filter(None, view))
        seen, followed = seen | shown, shown | followed if hidden else shown

        signs, words = [pack.name if pack else "." for pack in view], []
        if mishap == "hidden":
            signs[victim] = "#"
        elif mishap == "doubtful":
            signs[victim] = signs[victim].lower()
        elif mishap == "dark":
            words.append("dark")
        elif mishap == "carried past":
            words.append("~E")
            seen.add(Pack("E"))
        elif mishap == "lost":
            steps.append(None)
        steps += [" ".join(["".join(signs), *words]), rng.choice([0, 0, 0, 1.5, 6])]
    if rng.random() < 0.9:
        steps.append(".")
    return steps, Counter(pack.name for pack in seen)


def test_every_item_seen_is_billed_or_a_basket_is_flagged_and_ordinary_baskets_pass():
    rng, passed = random.Random(0), 0
    for _ in range(10_000):
        steps, seen = chaotic(rng)
        bills = play(steps)
        final = [bill for bill in bills if bill.closed]
        assert [bill.number for bill in final] == sorted({bill.number for bill in bills}), steps
        if not any(bill.basket.reasons for bill in final):
            passed += bool(seen)
            assert Counter("".join(map(names, final))) == seen, steps
    assert passed > 1000
    for _ in range(2000):
        steps, baskets = ordinary(rng)
        assert closed(steps) == baskets, steps
