"""One shop's service, put together, and the chores that it does by itself."""

import logging
import threading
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


class Shop:
    """Each kind of work has its own thread, so that neither learning nor a new product holds up a customer.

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
        self.settling = Worker("recording sales", places=32)
        self.learning = Worker("learning from sales", places=32)
        self.editing = Worker("changing products", places=4)
        self.showing = Worker("showing photos", places=16)
        self._failing: set[str] = set()

    def look_at_a_counter(self) -> None:
        """Read one still picture of a lane that has had no customer for a while."""
        for lane, camera in self.lanes.cameras.items():
            if self.lanes.seconds_unread(lane) >= _LOOK_SECONDS and (frame := camera.newest) and frame.is_still:
                self.lanes.note_reading(lane, self.till.now.reader.read(frame.pixels).reasons)
                return

    def delete_expired_photos(self) -> None:
        with self.database.reading() as connection:
            if not ledger.has_expired_photos(connection):
                return
        with self.database.writing() as connection:
            ledger.delete_expired_photos(connection)

    def _try(self, chore: Callable[[], None]) -> None:
        """A chore that fails is tried again at its next turn, and logged once."""
        try:
            chore()
            self._failing.discard(chore.__name__)
        except Exception as error:
            if chore.__name__ not in self._failing:
                if isinstance(error, OperationalError):
                    log.warning("the database does not answer (%s)", " ".join(str(error.orig).split()))
                else:
                    log.exception("%s failed", chore.__name__)
            self._failing.add(chore.__name__)

    def _chores(self, stop: threading.Event) -> None:
        """Each runs on the thread that does its kind of work, and is not queued again until it has run."""
        chores = {
            self.till.follow_catalogue: self.editing,
            self.delete_expired_photos: self.editing,
            self.look_at_a_counter: self.reading,
        }
        queued: dict[Callable[[], None], Future] = {}
        while not stop.wait(_TICK_SECONDS):
            for memory in (*self.checkout.memories, self.cutouts.waiting):
                memory.expire()
            for chore, worker in chores.items():
                if chore not in queued or queued[chore].done():
                    queued[chore] = worker.thread.submit(self._try, chore)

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
            chores.join()
            for camera in cameras:
                camera.join()
            for worker in (self.reading, self.settling, self.learning, self.editing, self.showing):
                worker.thread.shutdown()
