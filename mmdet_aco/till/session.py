"""The live counter's logic: readings in, updates out, and no pixels.

Every item that was seen is on a bill, or a basket is flagged. No line ever leaves a bill, and a bill passes only
if all its items lay on the counter together, and then left it without a long pause.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..ops.boxes import areas, intersections, overlaps
from .basket import Basket, Item, Reason
from .live_policy import LivePolicy

TAKEN_BACK = Reason("taken_back", "an item left while the rest stayed: check whether it was bought")
RETURNED = Reason("returned", "an item left and one like it came: check whether there are two")
COVERED = Reason("covered", "an item was covered or replaced by another: check whether both were bought")
RENAMED = Reason("ambiguous", "an item was read as two different products")
OBSTRUCTED = Reason("obstructed", "a hand or another object hid an item")
NOT_CLEARED = Reason("not_cleared", "the counter was not empty between two baskets: check where one ends")
UNSETTLED = Reason("unsettled", "an item never lay still: check whether it was bought")
UNEXPLAINED = Reason("unexplained", "something on the counter is on no line of the bill")
LOST = Reason("camera_lost", "the camera was lost during this basket, or the video is damaged")
UNFINISHED = Reason("unfinished", "the video ended or the till was stopped before this basket left the counter")

# In a picture with one of these faults, a missing item may well be there.
PICTURE_FAULTS = {"dark", "blurred", "washed_out"}


@dataclass(frozen=True)
class Reading:
    """The counter at one time.

    Attributes:
        basket: What lies still.
        moving: Items that were seen in motion.
        hidden: Boxes of places that cannot be judged, so that an item missing from one has not left.
        obstructed: Whether a hand or the like is in view, which may be the cause of the basket's doubts.
    """

    time: float
    basket: Basket
    moving: Sequence[Item] = ()
    hidden: Sequence[np.ndarray] = ()
    obstructed: bool = False


@dataclass(frozen=True)
class Bill:
    """Basket ``number``, as the reading at ``time`` shows it best. Exactly one bill of each basket is ``closed``."""

    number: int
    time: float
    basket: Basket
    closed: bool


@dataclass(eq=False)
class _Track:
    """One item, followed from reading to reading. ``item`` is its line on the bill, and ``box`` where it is now."""

    item: Item
    box: np.ndarray
    last_seen: float
    hidden_since: float | None = None
    gone: bool = False
    # Doubts about what happened to the item. No later reading clears them.
    history: list[Reason] = field(default_factory=list)


@dataclass
class _OpenBasket:
    number: int
    pictured_at: float
    tracks: list[_Track] = field(default_factory=list)
    last_arrival: float = -np.inf
    last_departure: float | None = None
    # For each product that was seen in motion, the most items of it that one reading showed.
    glimpsed: dict[str, list[Item]] = field(default_factory=dict)
    unexplained: list[np.ndarray] = field(default_factory=list)
    # Doubts about the whole basket: for good, until the goods are rearranged, and until the next reading.
    history: list[Reason] = field(default_factory=list)
    layout_doubts: list[Reason] = field(default_factory=list)
    passing_doubts: list[Reason] = field(default_factory=list)

    @property
    def present(self) -> list[_Track]:
        return [track for track in self.tracks if not track.gone]

    def bill(self, closed: bool) -> Bill:
        items = [_doubted(track.item, track.history) for track in self.tracks]
        for name, glimpsed in self.glimpsed.items():
            billed = sum(track.item.product.name == name for track in self.tracks)
            items += [_doubted(item, [UNSETTLED]) for item in glimpsed[billed:]]
        reasons = [*self.layout_doubts, *self.passing_doubts, *(doubt for item in items for doubt in item.doubts)]
        if self.unexplained:
            reasons.append(UNEXPLAINED)
        basket = Basket(items, _distinct(reasons, self.history), list(self.unexplained))
        return Bill(self.number, self.pictured_at, basket, closed)


def _distinct(*reasons: Iterable[Reason]) -> list[Reason]:
    return list(dict.fromkeys(reason for some in reasons for reason in some))


def _doubted(item: Item, reasons: list[Reason]) -> Item:
    return replace(item, doubts=tuple(_distinct(item.doubts, reasons))) if reasons else item


def _scene_doubts(basket: Basket) -> list[Reason]:
    """The reasons that belong to no item and to no unexplained box."""
    owned = {doubt for item in basket.items for doubt in item.doubts}
    boxed = UNEXPLAINED.code if basket.unexplained else None
    return [reason for reason in basket.reasons if reason not in owned and reason.code != boxed]


class Session:
    """Follows the baskets on one counter. Each method returns the bills that changed, in order."""

    def __init__(self, policy: LivePolicy | None = None) -> None:
        self.policy = policy or LivePolicy()
        self._open: _OpenBasket | None = None
        self._number = 0
        self._reported: object = None
        # Why the counter could not be seen since the last good reading.
        self._blind: list[Reason] = []
        # What was on the counter when the last basket closed, and so opens no basket of its own.
        self._left_behind: list[np.ndarray] = []
        # Faults that keep the till from seeing any goods, since when, and whether a bill has said so.
        self._faults: list[Reason] = []
        self._faulty_since, self._faults_reported = 0.0, False

    @property
    def on_counter(self) -> list[Item]:
        """The items that have not left, each where it last lay."""
        return [replace(track.item, box=track.box) for track in self._open.present] if self._open else []

    @property
    def pictured_at(self) -> float | None:
        """The ``time`` that the open basket's bill has for now."""
        return self._open.pictured_at if self._open else None

    def see(self, reading: Reading) -> list[Bill]:
        """Take the next reading. Times must not go back."""
        scene, bills = reading.basket, []
        # Blur blinds the reader only when it finds nothing: a counter with little print on it looks soft too.
        codes = PICTURE_FAULTS - {"blurred"} if scene.items else PICTURE_FAULTS
        blinding = [reason for reason in scene.reasons if reason.code in codes]
        has_goods = bool(scene.items or reading.moving)
        self._left_behind = [box for box in self._left_behind if self._is_among(box, scene.unexplained)]
        if self._open is None and (has_goods or self._shows_new_thing(scene)):
            self._begin(reading.time)
        if self._open:
            bills += self._follow(self._open, reading, bool(blinding))
        self._blind = _distinct(self._blind, blinding) if blinding else []

        faults = [] if has_goods else [reason for reason in scene.reasons if reason.code in {*codes, "unfit"}]
        if not faults or not self._faults:
            self._faulty_since, self._faults_reported = reading.time, False
        self._faults = faults
        return bills + self.wait(reading.time)

    def wait(self, time: float) -> list[Bill]:
        """Note that at ``time`` the counter is as the last reading showed it."""
        basket = self._open
        if basket is None:
            return self._report_faults(time)
        for track in basket.present:
            if track.hidden_since is not None and time - track.hidden_since > self.policy.max_hidden_seconds:
                track.gone, track.history = True, _distinct(track.history, self._blind or [OBSTRUCTED])
                if not basket.present:
                    return self.close()
        if basket.last_departure is not None and time - basket.last_departure > self.policy.max_packing_pause:
            for track in basket.tracks:
                if track.gone and not track.history:
                    track.history = [TAKEN_BACK]
        return self._report(basket)

    def interrupt(self, reason: Reason = LOST) -> list[Bill]:
        """Note that frames are missing. That flags the open basket, or one that the next reading finds."""
        self._blind = _distinct(self._blind, [reason])
        if self._open is None:
            return []
        self._open.history = _distinct(self._open.history, [reason])
        return self._report(self._open)

    def close(self, reason: Reason | None = None) -> list[Bill]:
        """End the open basket, if there is one. ``reason`` sends it for review."""
        basket, self._open = self._open, None
        if basket is None:
            return []
        if reason:
            basket.history.append(reason)
        for track in basket.tracks:
            if track.last_seen < basket.last_arrival and not track.history:
                track.history = [OBSTRUCTED]
        self._left_behind = basket.unexplained
        return [basket.bill(closed=True)]

    def _begin(self, time: float) -> _OpenBasket:
        self._number += 1
        self._open = _OpenBasket(self._number, time, history=list(self._blind))
        return self._open

    def _report(self, basket: _OpenBasket) -> list[Bill]:
        bill = basket.bill(closed=False)
        summary = bill.number, Counter(item.product.name for item in bill.basket.items), bill.basket.reasons
        before, self._reported = self._reported, summary
        return [] if summary == before else [bill]

    def _report_faults(self, time: float) -> list[Bill]:
        """A till that cannot see says so once, with an empty flagged bill: silence would mean no customers."""
        if not self._faults or self._faults_reported or time - self._faulty_since <= self.policy.max_hidden_seconds:
            return []
        self._faults_reported = True
        self._begin(time).history = list(self._faults)
        return self.close()

    def _is_among(self, box: np.ndarray, others: Sequence[np.ndarray]) -> bool:
        return bool(others) and overlaps(box[None], np.array(others)).max() >= self.policy.same_place_iou

    def _is_under(self, box: np.ndarray, others: Sequence[np.ndarray]) -> bool:
        if not others:
            return False
        return intersections(box[None], np.array(others)).sum() >= self.policy.covered_share * areas(box[None])[0]

    def _shows_new_thing(self, scene: Basket) -> bool:
        return any(not self._is_among(box, self._left_behind) for box in scene.unexplained)

    def _match(self, tracks: list[_Track], reading: Reading) -> tuple[dict[_Track, Item], list[Item], bool]:
        """Each track's item in this reading, the items of no track, and whether any item has been moved."""
        items, rearranged = reading.basket.items, False
        if not (tracks and items):
            return {}, list(items), rearranged
        iou = overlaps(np.array([track.box for track in tracks]), np.array([item.box for item in items])).tolist()
        candidates = []
        for row, track in enumerate(tracks):
            for column, item in enumerate(items):
                same_name = track.item.product.name == item.product.name
                same_place = iou[row][column] >= self.policy.same_place_iou
                if same_name:
                    # An item that may still lie under a hand cannot be taken to have moved.
                    possible = same_place or not self._is_under(track.box, reading.hidden)
                else:
                    possible = same_place and not track.gone and bool(track.item.doubts or item.doubts)
                if possible:
                    candidates.append((track.gone, not same_name, -iou[row][column], row, column, same_place))
        matches: dict[_Track, Item] = {}
        free = dict(enumerate(items))
        for *_, row, column, same_place in sorted(candidates):
            if tracks[row] not in matches and column in free:
                matches[tracks[row]] = free.pop(column)
                rearranged |= not same_place
        return matches, list(free.values()), rearranged

    def _follow(self, basket: _OpenBasket, reading: Reading, blind: bool) -> list[Bill]:
        scene, present = reading.basket, basket.present
        matches, arrivals, rearranged = self._match(basket.tracks, reading)
        missing = [track for track in present if track not in matches]
        departures = [track for track in missing if not (blind or self._is_under(track.box, reading.hidden))]
        covered = [track for track in departures if self._is_under(track.box, [item.box for item in scene.items])]
        if departures or arrivals:
            basket.history = _distinct(basket.history, self._blind)

        if present and len(departures) == len(present) and scene.items:
            return self._turn_over(basket, reading, blind, bool(covered))

        for track in missing:
            track.hidden_since = reading.time if track.hidden_since is None else track.hidden_since
        for track in departures:
            track.gone, basket.last_departure = True, reading.time
        for track in covered:
            track.history = _distinct(track.history, [COVERED])
        self._update_tracks(basket, reading, matches, arrivals)
        self._note_scene(basket, reading, bool(arrivals), rearranged)

        waiting = reading.moving or (not basket.tracks and self._shows_new_thing(scene))
        return [] if basket.present or waiting else self.close()

    def _turn_over(self, basket: _OpenBasket, reading: Reading, blind: bool, covered: bool) -> list[Bill]:
        """All the items are new: the next customer, a change of mind, or more of one purchase."""
        # Glimpses of the new items on their way in belong to the new basket.
        for name, count in Counter(item.product.name for item in reading.basket.items).items():
            if len(basket.glimpsed.get(name, ())) <= count:
                basket.glimpsed.pop(name, None)
        bills, following = self.close(NOT_CLEARED), self._begin(reading.time)
        if covered:
            following.history.append(NOT_CLEARED)
        return bills + self._follow(following, reading, blind)

    def _update_tracks(
        self, basket: _OpenBasket, reading: Reading, matches: dict[_Track, Item], arrivals: list[Item]
    ) -> None:
        # Once packing has begun, the lines stay as they were read when the basket was whole.
        whole = len(matches) == len(basket.tracks)
        if arrivals or (whole and matches):
            basket.pictured_at = reading.time
        for track, item in matches.items():
            if track.gone and COVERED not in track.history:
                track.history = [RETURNED]
            if item.product.name != track.item.product.name:
                track.history = _distinct(track.history, [RENAMED])
            if whole or arrivals:
                track.item = item
            track.box, track.last_seen, track.hidden_since, track.gone = item.box, reading.time, None, False
        if arrivals:
            for track in basket.tracks:
                if track.gone and not track.history:
                    track.history = [TAKEN_BACK]
            basket.tracks += [_Track(item, item.box, reading.time) for item in arrivals]
            basket.last_arrival = reading.time

    def _note_scene(self, basket: _OpenBasket, reading: Reading, grew: bool, rearranged: bool) -> None:
        """Keep what the reading shows besides its still items."""
        scene = reading.basket
        for name in dict.fromkeys(item.product.name for item in reading.moving):
            alike = [item for item in (*scene.items, *reading.moving) if item.product.name == name]
            basket.glimpsed[name] = max(basket.glimpsed.get(name, []), alike, key=len)
        basket.unexplained += [box for box in scene.unexplained if not self._is_among(box, basket.unexplained)]

        if scene.items and basket.pictured_at == reading.time:
            doubts = _scene_doubts(scene)
            if grew or rearranged:
                basket.layout_doubts = []
            if reading.obstructed or any(doubt.code in PICTURE_FAULTS for doubt in doubts):
                basket.passing_doubts = doubts
            else:
                # A doubtful count may be an item that was not found, and that is packed before the next reading.
                basket.layout_doubts, basket.passing_doubts = _distinct(basket.layout_doubts, doubts), []
