"""A bounded memory of things that are slow to make."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Forgets the least recently used values once their weights add up to more than `capacity`."""

    def __init__(self, capacity: int, weigh: Callable[[T], int] = lambda _: 1) -> None:
        self._capacity = capacity
        self._weigh = weigh
        self._values: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._weight = 0
        self._making: dict[Hashable, Lock] = {}
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Threads that ask for one missing key wait for the first of them to make it."""
        with self._lock:
            turn = self._making.setdefault(key, Lock())
        try:
            with turn:
                with self._lock:
                    if key in self._values:
                        self._values.move_to_end(key)
                        return self._values[key][0]
                value = make()
                self._keep(key, value)
                return value
        finally:
            with self._lock:
                self._making.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._values.clear()
            self._weight = 0

    def _keep(self, key: Hashable, value: T) -> None:
        weight = self._weigh(value)
        with self._lock:
            if key in self._values or weight > self._capacity:
                return
            self._values[key] = (value, weight)
            self._weight += weight
            while self._weight > self._capacity:
                self._weight -= self._values.popitem(last=False)[1][1]
