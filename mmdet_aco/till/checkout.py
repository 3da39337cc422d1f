"""`checkout`: receipts from photos, video files, cameras and streams."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from ..inference.batches import detect_photos
from ..io.camera import source_frames
from ..io.errors import InputError, or_raise
from ..io.files import PathLike
from ..io.flagged import FlaggedBaskets
from ..io.model_folder import ModelFolder
from ..io.photos import checked_array, in_region, named_photos, size_of
from ..io.prices import PriceList
from ..io.video import is_live, public_name, read_recording
from .basket import Basket
from .live import Event, LiveCounter
from .reader import open_model
from .receipt import Receipt
from .session import LOST

_FRAMES_PER_SECOND = 15
# For a model that does not know the size of its photos. Nearly every webcam offers it.
CAMERA_SIZE = 1280, 720


@dataclass(frozen=True)
class Update:
    """A live basket's receipt so far. The last update of each basket is ``closed``."""

    receipt: Receipt
    frame: np.ndarray
    number: int
    time: float
    closed: bool


class Till:
    """A model, loaded once, and a price list, which is read again when it changes.

    Args:
        price_column, decimal, encoding: Settle what the price list leaves open, as in ``PriceList``.
        region: ``x1, y1, x2, y2``: the part of each picture that matches the photos the model learnt from.
        save_flagged: A folder in which to keep the baskets that need review, to be corrected.
    """

    def __init__(
        self,
        model: PathLike,
        prices: PathLike | None = None,
        price_column: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
        region: Sequence[int] | None = None,
        save_flagged: PathLike | None = None,
    ) -> None:
        folder = ModelFolder(model)
        self.model_id, products = folder.id, folder.card.products
        self.price_list = PriceList(prices, products, price_column, decimal, encoding) if prices else None
        self.region = region
        self.flagged = FlaggedBaskets(save_flagged, products) if save_flagged else None
        self.reader = open_model(model, "checkout")

    def _counter(self, picture: np.ndarray, name: str) -> np.ndarray:
        return in_region(picture, self.region, name)

    def _receipt(
        self, name: str, basket: Basket, counter: np.ndarray, final: bool = True, factors: np.ndarray | int = 1
    ) -> Receipt:
        if final and self.flagged and basket.reasons:
            boxes, names = [item.box for item in basket.items], [item.product.name for item in basket.items]
            self.flagged.add(counter, boxes, names, [reason.text for reason in basket.reasons])
        corner = np.tile(self.region[:2], 2) if self.region else 0
        items = [replace(item, box=item.box * factors + corner) for item in basket.items]
        unexplained = [box * factors + corner for box in basket.unexplained]
        prices = self.price_list.current() if self.price_list else None
        return Receipt(name, Basket(items, basket.reasons, unexplained), prices, self.model_id)

    def each(self, photos: Sequence[tuple[PathLike, str]]) -> Iterator[Receipt | InputError]:
        """For pairs of a file and its name, each receipt or the reason for none. Faster than one call a photo."""
        part = self._counter if self.region or self.flagged else None  # These need the photo's own pixels.
        found = detect_photos(self.reader.detector, [path for path, _ in photos], part)
        for (_, name), seen in zip(photos, found, strict=True):
            if isinstance(seen, InputError):
                yield seen
            else:
                basket = self.reader.read(seen.photo, seen.detections)
                yield self._receipt(name, basket, seen.photo, factors=seen.factors())

    def __call__(self, photo: PathLike | np.ndarray, name: str | None = None) -> Receipt:
        """The receipt for a file, or for an ``(H, W, 3)`` uint8 array in OpenCV's BGR order."""
        if isinstance(photo, str | os.PathLike):
            (receipt,) = self.each([(photo, name or Path(photo).name)])
            return or_raise(receipt)
        counter = self._counter(checked_array(photo), name or "the photo")
        return self._receipt(name or "", self.reader.read(counter), counter)

    def follow(self, frames: Iterable[tuple[float, np.ndarray | None]], name: str = "") -> Iterator[Update]:
        """Updates from pairs of a time in seconds and a frame. A frame of None says that frames are missing.

        However the frames end, even by an exception, a basket that is still open is closed and needs review.
        """
        live, size = LiveCounter(self.reader), (0, 0)

        def updates(events: Iterable[Event]) -> Iterator[Update]:
            for bill, counter in events:
                receipt = self._receipt(f"{name}#{bill.number}", bill.basket, counter, bill.closed)
                # Only the counter is passed on: the rest of the frame may show customers.
                frame = np.zeros((size[1], size[0], 3), np.uint8)
                self._counter(frame, name)[:] = counter
                yield Update(receipt, frame, bill.number, bill.time, bill.closed)

        try:
            for time, frame in frames:
                if frame is None:
                    yield from updates(live.interrupt())
                    continue
                if size_of(frame) != size:
                    yield from updates(live.close(LOST))
                    size = size_of(frame)
                yield from updates(live.see(time, self._counter(frame, name)))
        except (Exception, KeyboardInterrupt, SystemExit):
            yield from updates(live.close())
            raise
        yield from updates(live.close())

    def watch(
        self, source: PathLike | int, camera_size: Sequence[int] | None = None, stop: threading.Event | None = None
    ) -> Iterator[Update]:
        """Updates from a video file, a camera's index or a URL.

        Args:
            camera_size: The width and height to ask of a camera that is given by its index.
            stop: Set it, from a signal handler or another thread, to close the open basket and end.
        """
        # A region is in the pixels of the camera's own size, so that size stays unless another is asked for.
        if camera_size is None and self.region is None:
            camera_size = self.reader.card.photo_size or CAMERA_SIZE
        text = str(source)
        if is_live(text):
            self.reader.warm_up()  # A camera does not wait.
            frames, name = source_frames(text, _FRAMES_PER_SECOND, camera_size), public_name(text)
        else:
            frames, name = read_recording(text, _FRAMES_PER_SECOND), Path(text).name
        with closing(frames):
            yield from self.follow(takewhile(lambda _: not (stop and stop.is_set()), frames), name)


def checkout(
    model: PathLike, sources: PathLike | Iterable[PathLike], prices: PathLike | None = None
) -> Iterator[Receipt]:
    """A receipt for each photo in some files and folders."""
    photos = named_photos([sources] if isinstance(sources, str | os.PathLike) else sources)
    return map(or_raise, Till(model, prices).each(photos))
