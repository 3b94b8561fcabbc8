"""Draws pages in child processes, since one Python process can use only one core."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import forkserver
from typing import NoReturn

from sqlalchemy import URL

from kembench_api.confined import CHILDREN
from kembench_dashboard.drawing import PageKey, PageRenderer
from kembench_dashboard.rendering import Document
from kembench_results.store import Store


class Drawers:
    def __init__(self, store: Store, count: int) -> None:
        self._url, self._count = store.database.url, count
        forkserver.ensure_running()  # It loads while the server does, and not at the first page.
        self._replacing = threading.Lock()
        self._pool = self._started()

    def draw(self, order: PageKey) -> Document | None:
        """None leaves the page to the caller: it is a slow one, or a child has died."""
        pool = self._pool
        try:
            return pool.submit(_draw, self._url, order).result()
        except _Slow:
            return None
        except BrokenProcessPool:
            with self._replacing:
                if self._pool is pool:
                    self._pool = self._started()
            return None

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _started(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._count, CHILDREN, _begin)


class _Slow(Exception):
    """Stands in for the lock on slow work, which would hold up other pages and multiply its memory."""

    def __enter__(self) -> NoReturn:
        raise self.__class__

    def __exit__(self, *_: object) -> None:
        pass


def _begin() -> None:
    # Ctrl-C reaches the whole group, and the server still has answers to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_server, daemon=True).start()


def _follow_server() -> None:
    """A server that is killed cannot end its children."""
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(0)


@cache
def _drawer(url: URL) -> PageRenderer:
    store = Store(url)
    store.parsing = _Slow()
    return PageRenderer(store)


def _draw(url: URL, order: PageKey) -> Document:
    return _drawer(url).draw(order)
