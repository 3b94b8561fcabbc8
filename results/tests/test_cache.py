from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from kembench_results.cache import Cache


def test_the_least_recently_used_goes_first_and_the_oversized_is_not_kept():
    cache, made = Cache(5, len), []
    for key in ("aa", "bb", "aa", "cc", "aa", "bb", "too long", "too long", "aa"):
        assert cache.get(key, lambda key=key: made.append(key) or key) == key
    assert made == ["aa", "bb", "cc", "bb", "too long", "too long"]


def test_clearing_forgets_the_values_and_their_weight():
    cache = Cache(5, len)
    cache.get("key", lambda: "older")
    cache.clear()
    assert cache.get("key", lambda: "newer") == cache.get("key", lambda: "again") == "newer"


def test_a_failure_is_not_kept():
    cache = Cache(5)
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: 1 / 0)
    assert cache.get("key", lambda: 2) == 2


def test_one_key_is_made_once_and_does_not_hold_up_another():
    cache, started, release = Cache(5), Event(), Event()

    def slow():
        started.set()
        release.wait()
        return "first"

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(cache.get, "key", slow)
        started.wait()
        second = pool.submit(cache.get, "key", lambda: "second")
        other = cache.get("other", lambda: "other")
        release.set()
    assert (first.result(), second.result(), other) == ("first", "first", "other")
