"""A shelf against its planogram. Rows and facings are aligned as two texts are, so one fault shifts nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import numpy as np

from ..io.planogram import Slot
from .rows import Row

Kind = Literal["out_of_stock", "short", "misplaced", "unplanned", "extra"]
# A row that holds none of its planned products is still that row. This gain is too small to outweigh a facing.
_SAME_PLACE = 2**-10


@dataclass(frozen=True)
class Finding:
    """``found`` facings where ``planned`` belong. Row and position are the plan's, and None where it has none.

    ``box`` is around the facings, or else where they should be, if anything else of their row is seen.
    """

    kind: Kind
    product: str | None
    row: int | None
    position: int | None
    planned: int
    found: int
    box: np.ndarray | None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"box": None if self.box is None else self.box.round().astype(int).tolist()}


@dataclass(frozen=True)
class Compliance:
    """``score`` is the facings that are in their places, over those that are planned or unplanned."""

    score: float
    findings: list[Finding]

    def to_json(self) -> dict[str, Any]:
        return {"compliance": round(self.score, 4), "findings": [finding.to_json() for finding in self.findings]}


def plan_of(names: Sequence[str | None], rows: Sequence[Row]) -> list[Slot]:
    """The planogram with which this shelf complies."""
    return [
        Slot(number, position, name, len(list(run)))
        for number, row in enumerate(rows, 1)
        for position, (name, run) in enumerate(groupby(names[index] for index in row), 1)
    ]


def aligned(gains: np.ndarray) -> list[tuple[int, int]]:
    """The pairs of a row and a column, both rising, with the greatest sum of positive gains."""
    totals = np.zeros(np.add(gains.shape, 1))
    for row, gain in enumerate(gains):
        totals[row + 1, 1:] = np.maximum.accumulate(np.maximum(totals[row, 1:], totals[row, :-1] + gain))
    pairs, (row, column) = [], gains.shape
    while row and column:
        if totals[row, column] == totals[row - 1, column]:
            row -= 1
        elif totals[row, column] == totals[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            pairs.append((row, column))
    return pairs[::-1]


def _around(boxes: np.ndarray) -> np.ndarray:
    return np.r_[boxes[:, :2].min(0), boxes[:, 2:].max(0)]


class _Comparison:
    def __init__(
        self,
        plan: Sequence[Slot],
        rows: Sequence[Row],
        boxes: np.ndarray,
        names: Sequence[str | None],
        guesses: Sequence[Sequence[str]],
        bay: np.ndarray,
    ) -> None:
        self.limits = np.tile(bay[:2], 2), np.tile(bay[2:], 2)
        self.plan, self.rows, self.boxes, self.names, self.guesses = plan, rows, boxes, names, guesses
        planned = [
            [slot for slot in slots for _ in range(slot.facings)] for _, slots in groupby(plan, lambda slot: slot.row)
        ]
        matches = [[self._in_place(places, row) for row in rows] for places in planned]
        gains = np.reshape([[len(match) for match in line] for line in matches], (len(planned), len(rows)))
        self.slot_of: dict[int, Slot] = {}
        self.row_numbers: dict[int, int] = {}
        for wanted, seen in aligned(gains + _SAME_PLACE):
            self.slot_of |= matches[wanted][seen]
            self.row_numbers[seen] = planned[wanted][0].row

    def _fit(self, index: int, slot: Slot) -> float:
        """The plan settles a name that is in doubt. An unknown product is the weakest match."""
        if slot.product is None:
            return 0.5 * (self.names[index] is None)
        return 1.0 if slot.product == self.names[index] else 0.75 * (slot.product in self.guesses[index])

    def _in_place(self, places: list[Slot], row: Row) -> dict[int, Slot]:
        fits = {slot: [self._fit(index, slot) for index in row] for slot in set(places)}
        return {row[seen]: places[wanted] for wanted, seen in aligned(np.array([fits[slot] for slot in places]))}

    def strays(self) -> Iterator[Finding]:
        """Runs of facings that have no place where they stand."""
        planned = {slot.product for slot in self.plan} - {None}
        for number, row in enumerate(self.rows):
            for name, group in groupby(row, self._name):
                run = list(group)
                if not (left := [index for index in run if index not in self.slot_of]):
                    continue
                box = _around(self.boxes[left])
                if slot := next((self.slot_of[index] for index in run if index in self.slot_of), None):
                    yield Finding("extra", name, slot.row, slot.position, slot.facings, slot.facings + len(left), box)
                else:
                    kind: Kind = "misplaced" if name in planned else "unplanned"
                    yield Finding(kind, name, self.row_numbers.get(number), None, 0, len(left), box)

    def _name(self, index: int) -> str | None:
        return self.slot_of[index].product if index in self.slot_of else self.names[index]

    def _place(self, slot: Slot) -> np.ndarray | None:
        """Between the nearest facings that are in place on either side, and at least half a product wide."""
        own = [(other.position, index) for index, other in self.slot_of.items() if other.row == slot.row]
        before = [self.boxes[index] for position, index in own if position < slot.position][-1:]
        after = [self.boxes[index] for position, index in own if position > slot.position][:1]
        if not (before or after):
            return None
        left, top, right, bottom = np.mean(before + after, axis=0)
        start = before[0][2] if before else after[0][0] - slot.facings * (right - left)
        end = after[0][0] if after else start + slot.facings * (right - left)
        half = max(end - start, (right - left) / 2) / 2
        return np.array([(start + end) / 2 - half, top, (start + end) / 2 + half, bottom]).clip(*self.limits)

    def shortages(self, elsewhere: Counter[str | None]) -> Iterator[Finding]:
        """Slots that lack facings. Those that stand ``elsewhere`` are misplaced, and not missing."""
        for slot in self.plan:
            own = [index for index, other in self.slot_of.items() if other == slot]
            moved = min(slot.facings - len(own), elsewhere[slot.product])
            elsewhere[slot.product] -= moved
            if len(own) + moved < slot.facings:
                kind: Kind = "short" if own or moved else "out_of_stock"
                box = _around(self.boxes[own]) if own else self._place(slot)
                yield Finding(kind, slot.product, slot.row, slot.position, slot.facings, len(own), box)


def compare(
    plan: Sequence[Slot],
    rows: Sequence[Row],
    boxes: np.ndarray,
    names: Sequence[str | None],
    guesses: Sequence[Sequence[str]],
    bay: np.ndarray,
) -> Compliance:
    """``names`` are those that are sure, and ``guesses`` are the products that each other facing may be.

    The findings' boxes lie within the box ``bay``.
    """
    comparison = _Comparison(plan, rows, boxes, names, guesses, bay)
    strays = list(comparison.strays())
    elsewhere = Counter(one.product for one in strays if one.kind == "misplaced" for _ in range(one.found))
    unplanned = sum(one.found for one in strays if one.kind == "unplanned")
    score = len(comparison.slot_of) / (sum(slot.facings for slot in plan) + unplanned)
    findings = [*comparison.shortages(elsewhere), *strays]
    return Compliance(score, sorted(findings, key=lambda one: (one.row is None, one.row or 0)))
