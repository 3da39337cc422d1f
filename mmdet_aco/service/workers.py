"""Threads for the slow work. Each has a short queue, and refuses what does not fit in it."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import Any, TypeVar

from .errors import Unavailable

Result = TypeVar("Result")


class Worker:
    """One thread, which takes jobs in turn. A network uses every core, so a second thread would gain nothing."""

    def __init__(self, doing: str, places: int) -> None:
        self.doing, self._places = doing, BoundedSemaphore(places)
        self.thread = ThreadPoolExecutor(1, doing)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the queue. Take it before reading an upload, so that those in memory are bounded too."""
        if not self._places.acquire(blocking=False):
            raise Unavailable(f"the service is busy {self.doing}; try again in a moment")
        try:
            yield
        finally:
            self._places.release()

    async def run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        """For a caller that holds a place."""
        return await asyncio.wrap_future(self.thread.submit(job, *arguments))

    async def queue(self, job: Callable[..., Result], *arguments: Any) -> Result:
        with self.place():
            return await self.run(job, *arguments)
