"""A counter under a camera: when to read a frame, and which parts of a reading are goods and not hands."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..io.photos import size_of
from ..ops.boxes import areas, intersections, overlaps
from .basket import Basket, Item, Reason
from .live_policy import LivePolicy
from .motion import Motion
from .reader import Reader
from .session import LOST, PICTURE_FAULTS, UNEXPLAINED, UNFINISHED, Bill, Reading, Session

# A bill, with the frame that its boxes are in.
Event = tuple[Bill, np.ndarray]


@dataclass(frozen=True)
class _Glance:
    """A frame that the detector alone has seen, with its boxes that were on no known item."""

    time: float
    frame: np.ndarray
    boxes: list[np.ndarray]


class LiveCounter:
    """Turns frames into a Session's readings.

    Every frame costs a small picture. While anything changes, the detector glances at a few frames a second,
    to learn where the goods are. A full reading follows once those places are still.
    """

    def __init__(self, reader: Reader, policy: LivePolicy | None = None) -> None:
        self.reader, self.policy = reader, policy or LivePolicy()
        self.session = Session(self.policy)
        self._motion: Motion | None = None
        self._frames: dict[float, np.ndarray] = {}
        self._glances: deque[_Glance] = deque(maxlen=round(self.policy.reread_seconds / self.policy.glance_seconds) + 1)
        self._glanced_at = self._read_at = self._settled_at = -np.inf
        # The last reading's small picture and boxes, whether the goods were still for it, and whether it had doubts.
        self._read_picture: np.ndarray | None = None
        self._read_boxes: list[np.ndarray] = []
        self._complete = self._doubtful = False
        # Where items are known to lie in that picture.
        self._occupied: list[np.ndarray] = []
        # Things that may be hands, each with the time for which it must lie still to count.
        self._suspects: list[tuple[np.ndarray, float]] = []

    def see(self, time: float, frame: np.ndarray) -> list[Event]:
        """Take the next frame."""
        events = []
        if self._motion and (self._motion.size != size_of(frame) or time < self._motion.time):
            events += self.close(LOST)
        if self._motion is None:
            self._motion, self._read_picture, self._complete = Motion(time, frame, self.policy), None, False
            self._glanced_at, self._read_at, self._settled_at = -np.inf, time, time
        elif time - self._motion.time > self.policy.max_frame_gap:
            events += self.interrupt()
        self._motion.see(time, frame)
        # Timestamps are rounded, often to a millisecond.
        if round(time - self._glanced_at, 2) >= self.policy.glance_seconds:
            self._glanced_at, self._frames[time] = time, frame
            events += self._events(self._glance(self._motion, frame))
        return events

    def interrupt(self) -> list[Event]:
        """Note that frames are missing."""
        self._complete = False
        return self._events([*self._read_glances([]), *self.session.interrupt()])

    def close(self, reason: Reason = UNFINISHED) -> list[Event]:
        """End the video. A basket that is still on the counter needs review."""
        self._motion = None
        return self._events([*self._read_glances([]), *self.session.close(reason)])

    def _events(self, bills: list[Bill]) -> list[Event]:
        events = [(bill, self._frames[bill.time]) for bill in bills]
        self._frames = {time: frame for time, frame in self._frames.items() if time == self.session.pictured_at}
        return events

    def _glance(self, motion: Motion, frame: np.ndarray) -> list[Bill]:
        policy, time, moving = self.policy, motion.time, motion.moving
        changed = motion.mask([]) if self._read_picture is None else motion.changed_since(self._read_picture)
        due = not self._complete or any(motion.has_rested(*suspect) for suspect in self._suspects)
        if not (due or self._glances or self._counts(changed | moving)):
            self._settled_at = time
            return self.session.wait(time)

        known = [item.box for item in self.session.on_counter]
        # A box that moves at the edge is a sleeve, or an item that will be seen again further in.
        boxes = [
            box for box in self.reader.detector(frame).sure.boxes if motion.is_still(box) or not motion.at_edge(box)
        ]
        if not all(map(motion.is_still, boxes + known)) or (self._read_picture is None and moving.all()):
            if new := [box for box in boxes if not self._is_within(box, known)]:
                self._glances.append(_Glance(time, frame.copy(), new))
            overdue = time - max(self._read_at, self._settled_at) >= policy.reread_seconds
            return self._read(motion, frame, boxes) if overdue else []

        self._settled_at = time
        news, at_edge = changed & ~moving, motion.from_edge(changed | moving) & ~motion.mask(boxes + known)
        # A change at the edge is nearly always a sleeve, and can wait, unless it may settle a doubt.
        edge_is_due = time - self._read_at >= policy.reread_seconds or (self._doubtful and not self._counts(moving))
        if due or not self._same_boxes(boxes) or self._counts(news if edge_is_due else news & ~at_edge):
            return self._read(motion, frame, boxes)
        return self._read_glances(known) + self.session.wait(time)

    def _counts(self, change: np.ndarray) -> bool:
        return bool(change.mean() >= self.policy.min_change_area)

    def _is_within(self, box: np.ndarray, others: Sequence[np.ndarray]) -> bool:
        """Whether a box may be one of the others, or the part of one that a hand leaves in view."""
        if not others:
            return False
        return bool(intersections(box[None], np.array(others)).max() >= self.policy.within_share * areas(box[None])[0])

    def _same_boxes(self, boxes: list[np.ndarray]) -> bool:
        if len(boxes) != len(self._read_boxes) or not boxes:
            return len(boxes) == len(self._read_boxes)
        return bool(overlaps(np.array(boxes), np.array(self._read_boxes)).max(1).min() >= self.policy.same_place_iou)

    def _in_motion(self, items: list[Item], doubtful_too: bool = False) -> list[Item]:
        """Those of some moving items that the bill must account for."""
        known = self.session.on_counter
        return [
            item
            for item in items
            if (doubtful_too or not item.doubts)
            and not self._is_within(item.box, [other.box for other in known if other.product != item.product])
        ]

    def _read_glances(self, settled: list[np.ndarray]) -> list[Bill]:
        """Read the glance with the most boxes that did not come to rest at ``settled``, if there are any."""
        glances = list(self._glances)
        self._glances.clear()
        strays = [sum(not self._is_within(box, settled) for box in glance.boxes) for glance in glances]
        if not any(strays):
            return []
        # Of equals, the middle one is the likeliest to show an item whole, and clear of the hand.
        fullest = [glance for glance, count in zip(glances, strays, strict=True) if count == max(strays)]
        glance = fullest[len(fullest) // 2]
        if not (moving := self._in_motion(self.reader.read(glance.frame).items)):
            return []
        self._frames[glance.time], self._complete = glance.frame, False
        everywhere = np.array([0, 0, *size_of(glance.frame)], float)
        return self.session.see(Reading(glance.time, Basket([], []), moving, [everywhere], obstructed=True))

    def _read(self, motion: Motion, frame: np.ndarray, boxes: list[np.ndarray]) -> list[Bill]:
        seen = self.reader.read(frame)
        bills = self._read_glances([item.box for item in seen.items if motion.is_still(item.box)])
        self._frames[motion.time] = frame.copy()  # The caller may reuse its buffer.
        reading = self._reading(motion, seen)
        bills += self.session.see(reading)
        self._read_at, self._read_picture, self._read_boxes = motion.time, motion.picture, boxes
        self._complete, self._doubtful = self._settled_at == motion.time, bool(reading.basket.reasons)
        if not any(reason.code in PICTURE_FAULTS for reason in reading.basket.reasons):
            motion.remember_as_empty(only_first=bool(seen.items or self.session.on_counter))
        return bills

    def _reading(self, motion: Motion, seen: Basket) -> Reading:
        """Part what the reader saw into still goods, moving goods, and hands."""
        policy = self.policy
        unexplained_at_edge = [box for box in seen.unexplained if motion.at_edge(box)]
        hands, foreign = motion.hands(item.box for item in seen.items), motion.foreign()
        known = motion.mask(item.box for item in self.session.on_counter)
        self._suspects = []

        def touches_hand(box: np.ndarray) -> bool:
            return motion.share(hands, box, margin=3) >= policy.edge_motion_share

        def has_rested(box: np.ndarray, seconds: float) -> bool:
            if not (rested := motion.has_rested(box, seconds)):
                self._suspects.append((box, seconds))
            return rested

        def lies_still(item: Item) -> bool:
            if item.doubts and (touches_hand(item.box) or (motion.at_edge(item.box) and motion.is_restless(item.box))):
                return has_rested(item.box, policy.max_rest_seconds)
            if motion.at_edge(item.box) and any(doubt.code == "unknown" for doubt in item.doubts):
                return has_rested(item.box, policy.edge_item_seconds)
            return motion.is_still(item.box)

        def is_left_lying(box: np.ndarray) -> bool:
            if motion.at_edge(box) or motion.share(hands, box) >= policy.item_motion_share:
                # An arm may rest on an empty counter for as long as it likes.
                return bool(items) and has_rested(box, policy.max_rest_seconds)
            return has_rested(box, policy.max_rest_seconds if motion.is_restless(box) else policy.settle_seconds)

        still = [lies_still(item) for item in seen.items]
        items = [item for item, lies in zip(seen.items, still, strict=True) if lies]
        others = [item for item, lies in zip(seen.items, still, strict=True) if not lies]
        unexplained = [box for box in seen.unexplained if is_left_lying(box)]

        excused = {doubt for item in others for doubt in item.doubts}
        excused -= {doubt for item in items for doubt in item.doubts}
        excused_codes = set()
        if seen.unexplained and not unexplained:
            excused_codes.add(UNEXPLAINED.code)
        if not seen.items and not self._counts(foreign & ~(hands & ~known)):
            # A bare counter has no sharp edge to show. Goods that were blurred out of sight would leave a smudge.
            excused_codes.add("blurred")
        reasons = [reason for reason in seen.reasons if reason not in excused and reason.code not in excused_codes]
        basket = Basket(items, reasons, unexplained)

        unsettled = motion.time - self._settled_at >= policy.max_unsettled_seconds
        moving = self._in_motion([item for item in others if not (item.doubts and motion.at_edge(item.box))], unsettled)
        cover = hands | (foreign & motion.mask(unexplained_at_edge)) | motion.mask(item.box for item in others)
        obstructed = bool(cover.any()) or self._counts(motion.moving)
        return Reading(motion.time, basket, moving, self._hidden(motion, cover, items), obstructed)

    def _hidden(self, motion: Motion, cover: np.ndarray, items: list[Item]) -> list[np.ndarray]:
        """The places of known items, where finding nothing does not show that they have left."""
        changed = None if self._read_picture is None else motion.changed_since(self._read_picture)
        found = np.array([item.box for item in items]).reshape(-1, 4)
        hidden, was_occupied, self._occupied = [], self._occupied, list(found)
        for box in (item.box for item in self.session.on_counter):
            if overlaps(box[None], found).max(initial=0) >= self.policy.same_place_iou:
                continue
            # If the place looks as it did, the detector has missed the item.
            unchanged = changed is not None and motion.share(changed, box) < self.policy.edge_motion_share
            if unchanged and self._is_within(box, was_occupied):
                self._occupied.append(box)
                hidden.append(box)
            elif not motion.is_still(box) or motion.share(cover, box) >= self.policy.hiding_share:
                hidden.append(box)
        return hidden
