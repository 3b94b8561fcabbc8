"""The server's child processes, which draw its pages and read its uploads under limits on memory and time.

One Python process uses only one core and seldom gives memory back, so the server itself does neither.
Uvicorn's own workers would not do: they share no memory, and each could take a large job at the same time.
"""

import math
import multiprocessing
import os
import resource
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any, NamedTuple, TypeVar, cast

from sqlalchemy import URL
from starlette.exceptions import HTTPException

from kembench_dashboard import schemes
from kembench_results.format.runfile import STORED_ROOM, TooLarge
from kembench_results.store import Store, TooHeavy

T = TypeVar("T")

MAX_BYTES = 400 << 20
MAX_SECONDS = 120
# While the heavy child holds more than this, the others give up their caches.
CROWDED_BYTES = 240 << 20
# How a process ends that runs into a limit: out of time, or in native code that cannot allocate.
AT_A_LIMIT = (-signal.SIGXCPU, -signal.SIGABRT, -signal.SIGSEGV)

# Children are forked from one process that has the imports, and none of the server's threads or sockets.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["kembench_api.preload"])


class Killed(HTTPException):
    """A child was ended from outside, which says nothing about its job."""

    def __init__(self) -> None:
        super().__init__(503, "the server lost the process that did this work", {"Retry-After": "1"})


class Children:
    """Calls functions whose first argument is a Store. With a `count` of 0, readers run in this process.

    `count` children take the light jobs. One more takes the heavy ones, so memory holds one at a time.
    """

    def __init__(self, store: Store, count: int) -> None:
        self._store, url = store, store.database.url
        self._light = [_Child(url, light=True) for _ in range(count)]
        # The last one used has the warmest caches.
        self._idle: LifoQueue[_Child] = LifoQueue()
        self._first_in_line = threading.Lock()
        for child in self._light:
            self._idle.put(child)
        self._heavy, self._turn = _Child(url, False, self._make_room), threading.Lock()
        if count:
            forkserver.ensure_running()  # It loads while the server does, and not at the first page.

    def read(self, function: Callable[..., T], *arguments: object) -> T:
        """Returns the result of a function that changes nothing. It is tried again if its child dies."""
        if not self._light:
            return function(self._store, *arguments)
        try:
            return self._read(function, arguments)
        except Killed:
            return self._read(function, arguments)

    def _read(self, function: Callable[..., T], arguments: tuple[object, ...]) -> T:
        with self._first_in_line:  # A queue alone lets a newcomer pass those that wait.
            child = self._idle.get()
        try:
            return child.call(function, arguments, room=1)
        except (TooHeavy, TooLarge):
            pass
        finally:
            self._idle.put(child)
        with self._turn:
            return self._heavy.call(function, arguments, STORED_ROOM)

    def _make_room(self) -> None:
        idle = []
        with suppress(Empty):
            while True:
                idle.append(self._idle.get_nowait())
        for child in idle:
            child.close()
            self._idle.put(child)

    def write(self, function: Callable[..., T], *arguments: object, room: int = 1) -> T:
        """Calls a function that stores a run, in a new child. `room` multiplies the limits."""
        with self._turn:
            self._heavy.close()
            try:
                return self._heavy.call(function, arguments, room)
            finally:
                self._heavy.close()

    def close(self) -> None:
        for child in (*self._light, self._heavy):
            child.close()


class _Child:
    """A process with its own Store. It starts at the first call, and again at the first after its end."""

    def __init__(self, url: URL, light: bool, crowded: Callable[[], None] = lambda: None) -> None:
        self._arguments, self._crowded = (url, light), crowded
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., T], arguments: tuple[object, ...], room: int) -> T:
        try:
            process, pipe = self._running = self._running or self._start()
        except (EOFError, OSError):
            raise Killed from None
        try:
            pipe.send((function, arguments, room))
            while not pipe.poll(0.05):
                if _memory(process.pid).resident > CROWDED_BYTES:
                    self._crowded()
            result, error = pipe.recv()
        except (EOFError, OSError):
            process.join()
            result, error = None, MemoryError() if process.exitcode in AT_A_LIMIT else Killed()
        if isinstance(error, MemoryError | Killed):
            self.close()
        if isinstance(error, MemoryError):
            most = f"{room * MAX_BYTES >> 20} MiB or {room * MAX_SECONDS} s"
            raise TooLarge(f"run file: takes more than {most} to read")
        if error:
            raise error
        return cast(T, result)

    def _start(self) -> tuple[BaseProcess, Connection]:
        ours, theirs = CONTEXT.Pipe()
        with theirs:
            process = CONTEXT.Process(target=_serve, args=(theirs, *self._arguments), daemon=True)
            process.start()
        return process, ours

    def close(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            pipe.close()
            process.terminate()
            process.join()


def _serve(pipe: Connection, url: URL, light: bool) -> None:
    # Ctrl-C reaches the whole group, and the server still has answers to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_follow_server, daemon=True).start()
    with Store(url, catalog=schemes.catalog(), light=light) as store:
        try:
            while True:
                pipe.send(_answer(store, *pipe.recv()))
        except (EOFError, ConnectionError):
            return


def _answer(
    store: Store, function: Callable[..., Any], arguments: tuple[object, ...], room: int
) -> tuple[Any, Exception | None]:
    _limit(resource.RLIMIT_CPU, math.ceil(time.process_time()) + room * MAX_SECONDS)
    if mapped := _memory(os.getpid()).mapped:
        _limit(resource.RLIMIT_AS, mapped + room * MAX_BYTES)
    try:
        return function(store, *arguments), None
    except MemoryError:
        return None, MemoryError()
    except Exception as error:
        error.add_note(traceback.format_exc())
        return None, error


class _Memory(NamedTuple):
    mapped: int = 0
    resident: int = 0


def _memory(pid: int | None) -> _Memory:
    """Returns a process's bytes. They are 0 except on Linux, which alone enforces a limit on them."""
    try:
        pages = Path(f"/proc/{pid}/statm").read_text().split()[:2]
    except OSError:
        return _Memory()
    return _Memory(*(int(count) * resource.getpagesize() for count in pages))


def _limit(kind: int, most: int) -> None:
    hard = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))


def _follow_server() -> None:
    """Ends this child with the server, which cannot do that itself if it is killed."""
    server = multiprocessing.parent_process()
    assert server
    server.join()
    os._exit(0)
