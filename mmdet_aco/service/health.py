"""Whether the till still works: its figures by day and lane, and its alarms."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from natsort import natsorted
from scipy.special import betainc
from sqlalchemy import Connection

from .baskets import COUNTS, MONEY, MONEY_UNIT
from .lanes import Lanes
from .products import Products
from .storage import ledger
from .storage.database import Database

ALARMS = "camera_lost", "camera_moved", "review_rate"
USUAL_DAYS = 28
_MOST_CORRECTED = 10
# A lane's latest baskets are compared with its earlier ones, if it has at least as many of those.
_LATEST = 30
# The share that needs review must rise this much, and by more than chance would raise it so often.
_LEAST_JUMP, _CHANCE = 0.2, 1e-4


@dataclass(frozen=True)
class Alarm:
    kind: str
    lane: str
    text: str


def is_jump(flagged: int, latest: int, usually_flagged: int, usual: int) -> bool:
    """Whether ``flagged`` of the ``latest`` baskets is too many, after ``usually_flagged`` of the ``usual`` ones."""
    if min(latest, usual) < _LATEST:
        return False
    rate = (usually_flagged + 1) / (usual + 2)
    # The second term is the binomial's chance of at least so many.
    return bool(flagged / latest - rate >= _LEAST_JUMP and betainc(flagged, latest - flagged + 1, rate) < _CHANCE)


def first_of_last(days: int) -> date:
    return date.today() - timedelta(days - 1)


def figures(tally: Counter[str]) -> dict[str, Any]:
    """Money keeps two decimals, and more only where it has them."""
    money = {key: f"{tally[key] * MONEY_UNIT:f}" for key in MONEY}
    return {key: tally[key] for key in COUNTS} | {key: text[:-2] + text[-2:].rstrip("0") for key, text in money.items()}


class Health:
    def __init__(self, database: Database, shop: str, lanes: Lanes) -> None:
        self._database, self._shop, self._lanes = database, shop, lanes

    def _review_alarm(self, connection: Connection, lane: str, tally: Counter[str]) -> Alarm | None:
        latest = ledger.latest(connection, self._shop, lane, _LATEST, None)
        flagged = sum(basket.needs_review for basket in latest)
        usual, usually_flagged = tally["baskets"] - len(latest), tally["baskets"] - tally["passed"] - flagged
        if not is_jump(flagged, len(latest), usually_flagged, usual):
            return None
        text = (
            f"{flagged} of its last {len(latest)} baskets needed review, against {usually_flagged / usual:.0%} before"
        )
        return Alarm("review_rate", lane, f"{text}. Check the light, the lens and any new packs.")

    def alarms(self) -> list[Alarm]:
        alarms = []
        with self._database.reading() as connection:
            tallies = ledger.lane_tallies(connection, self._shop, first_of_last(USUAL_DAYS))
            for lane in natsorted(self._lanes.names):
                if lane in self._lanes.cameras and self._lanes.cameras[lane].is_lost:
                    alarms.append(Alarm("camera_lost", lane, "Its camera gives no picture. Check the cable and power."))
                elif self._lanes.has_moved(lane):
                    alarms.append(
                        Alarm("camera_moved", lane, "Its view has changed. Put the camera back, or fit again.")
                    )
                if lane in tallies and (alarm := self._review_alarm(connection, lane, tallies[lane])):
                    alarms.append(alarm)
        return alarms

    def most_corrected(self, products: Products, days: int, lane: str | None = None) -> list[dict[str, Any]]:
        with self._database.reading() as connection:
            rows = ledger.most_corrected(connection, self._shop, first_of_last(days), lane, _MOST_CORRECTED)
        return [
            {"product_id": id_, "name": products[id_].name, "missed": missed, "extra": extra}
            for id_, missed, extra in rows
        ]

    def all_time(self) -> dict[str, Counter[str]]:
        """By lane."""
        with self._database.reading() as connection:
            return ledger.lane_tallies(connection, self._shop)

    def report(self, products: Products, days: int, lane: str | None) -> dict[str, Any]:
        """The last ``days``, today included, of one lane or of all."""
        since = first_of_last(days)
        with self._database.reading() as connection:
            tallies = ledger.daily_tallies(connection, self._shop, since)
        total, by_lane = Counter[str](), dict[str, Counter[str]]()
        by_day = {since + timedelta(day): Counter[str]() for day in range(days)}
        for (day, name), tally in tallies.items():
            if lane in (None, name):
                for summed in (total, by_day.setdefault(day, Counter()), by_lane.setdefault(name, Counter())):
                    summed.update(tally)
        return {
            "total": figures(total),
            "days": [{"day": day, **figures(tally)} for day, tally in sorted(by_day.items())],
            "lanes": [{"lane": name, **figures(by_lane[name])} for name in natsorted(by_lane)],
            "most_corrected": self.most_corrected(products, days, lane),
            "alarms": list(map(vars, self.alarms())),
        }
