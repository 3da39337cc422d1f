"""One shop's service, put together, and the chores that it does by itself."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from sqlalchemy.exc import OperationalError

from ..io.files import PathLike
from .cameras import Camera
from .catalogue import CatalogueEditor
from .checkout import Checkout
from .cutouts import Cutouts
from .health import USUAL_DAYS, Health, first_of_last
from .lanes import Lanes
from .model import ShopModel
from .prices import ShopPrices
from .storage import ledger
from .storage.database import Database
from .taught_till import TaughtTill
from .workers import Worker

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
# Each camera's view is checked this often, so that a moved one is noticed before the next customer comes.
_LOOK_SECONDS = 20.0
_PURGE_SECONDS = 60.0


class Shop:
    """Networks run on three threads, so that neither learning nor a new product holds up a customer.

    Args:
        keep_photos: The days for which to keep the whole photo of a sale, or None to keep none.
        price_options: Those of ``PriceList``.
    """

    def __init__(
        self,
        name: str,
        model: ShopModel,
        database: Database,
        cameras: Sequence[Camera] = (),
        prices: PathLike | None = None,
        keep_photos: float | None = None,
        segmenter: str | None = None,
        **price_options: Any,
    ) -> None:
        self.name, self.database = name, database
        self.till = TaughtTill(name, model, database)
        self.prices = ShopPrices(database, name, self.till.now.products, prices, **price_options)
        with database.reading() as connection:
            self.lanes = Lanes(cameras, ledger.lane_tallies(connection, name, first_of_last(USUAL_DAYS)))
        self.cutouts = Cutouts(segmenter)
        self.checkout = Checkout(name, database, self.till, self.prices, self.lanes, keep_photos)
        self.catalogue = CatalogueEditor(database, self.till, self.prices, self.cutouts)
        self.health = Health(database, name, self.lanes)
        self.reading = Worker("reading baskets", places=16)
        self.settling = Worker("learning from sales", places=32)
        self.editing = Worker("changing products", places=4)
        self.showing = Worker("showing photos", places=16)

    def look_at_a_counter(self, lane: str) -> None:
        if (frame := self.lanes.cameras[lane].newest) and frame.is_still:
            self.lanes.note_reading(lane, self.till.now.reader.read(frame.pixels).reasons)

    def delete_expired_photos(self) -> None:
        with self.database.writing() as connection:
            ledger.delete_expired_photos(connection)

    def _chores(self, stop: threading.Event) -> None:
        lanes, looks = list(self.lanes.cameras), 0
        following: Future | None = None
        looked_at, purged_at = time.monotonic(), -_PURGE_SECONDS
        while not stop.wait(_TICK_SECONDS):
            now = time.monotonic()
            for memory in (*self.checkout.memories, self.cutouts.waiting):
                memory.expire()
            if following is None or following.done():
                following = self.editing.thread.submit(_logged, self.till.follow_catalogue)
            if now - purged_at >= _PURGE_SECONDS:
                purged_at = now
                _logged(self.delete_expired_photos)
            if lanes and now - looked_at >= _LOOK_SECONDS / len(lanes):
                looked_at, looks = now, looks + 1
                self.reading.thread.submit(_logged, self.look_at_a_counter, lanes[looks % len(lanes)]).result()

    @contextmanager
    def running(self) -> Iterator[None]:
        stop, cameras = threading.Event(), self.lanes.cameras.values()
        chores = threading.Thread(target=self._chores, args=[stop], name="chores", daemon=True)
        for camera in cameras:
            camera.start()
        chores.start()
        try:
            yield
        finally:
            stop.set()
            for camera in cameras:
                camera.stop()
            for thread in (chores, *cameras):
                thread.join()
            for worker in (self.reading, self.settling, self.editing, self.showing):
                worker.thread.shutdown()


def _logged(chore: Callable[..., None], *arguments: Any) -> None:
    """A chore that fails is tried again at its next turn."""
    try:
        chore(*arguments)
    except OperationalError as error:
        log.warning("the database cannot be reached (%s)", " ".join(str(error.orig).split()))
    except Exception:
        log.exception("%s failed", chore.__name__)
