"""A bounded memory of things that are slow to make."""

from collections.abc import Callable, Hashable
from threading import Condition
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")


class Cache(Generic[T]):
    """`get(key, make)` makes a missing value once, however many threads ask for it."""

    def __init__(self, capacity: int, weigh: Callable[[T], int] | None = None) -> None:
        self._kept, self._lock = LRUCache[Hashable, T](capacity, weigh), Condition()

        @cached(self._kept, key=lambda key, make: key, condition=self._lock)
        def get(key: Hashable, make: Callable[[], T]) -> T:
            return make()

        self.get, self.clear = get, get.cache_clear

    def peek(self, key: Hashable) -> T | None:
        """The value if it is there already."""
        with self._lock:
            return self._kept.get(key)
