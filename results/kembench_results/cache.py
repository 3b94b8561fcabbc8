"""A bounded memory of things that are slow to make."""

from collections.abc import Callable, Hashable
from threading import Condition
from typing import Generic, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")


class Cache(Generic[T]):
    """`get(key, make)` makes a missing value once, however many threads ask for it."""

    def __init__(self, capacity: int, weigh: Callable[[T], int] | None = None) -> None:
        @cached(LRUCache(capacity, weigh), key=lambda key, make: key, condition=Condition())
        def get(key: Hashable, make: Callable[[], T]) -> T:
            return make()

        self.get, self.clear = get, get.cache_clear
