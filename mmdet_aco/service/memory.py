"""Whole photos may show customers, so they wait in memory, and not for long."""

import threading
import time
from collections import OrderedDict
from typing import Generic, TypeVar

Value = TypeVar("Value")


class ShortMemory(Generic[Value]):
    """Values by key, for at most ``seconds``. Past ``most_bytes`` in all, the oldest are forgotten first."""

    def __init__(self, seconds: float, most_bytes: int) -> None:
        self.seconds, self.most_bytes = seconds, most_bytes
        self._held: OrderedDict[str, tuple[Value, int, float]] = OrderedDict()
        self._bytes, self._lock = 0, threading.RLock()

    def put(self, key: str, value: Value, size: int) -> None:
        with self._lock:
            self.forget(key)
            self._held[key] = value, size, time.monotonic() + self.seconds
            self._bytes += size
            self.expire()

    def get(self, key: str) -> Value | None:
        with self._lock:
            return self._held[key][0] if key in self._held else None

    def forget(self, key: str) -> None:
        with self._lock:
            if key in self._held:
                self._bytes -= self._held.pop(key)[1]

    def expire(self) -> None:
        with self._lock:
            while self._held:
                oldest, (_, _, deadline) = next(iter(self._held.items()))
                if self._bytes <= self.most_bytes and deadline > time.monotonic():
                    return
                self.forget(oldest)
