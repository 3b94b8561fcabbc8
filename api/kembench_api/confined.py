"""Calls a function in a child process, under limits on memory and time. Its memory goes with it."""

import multiprocessing
import resource
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

from kembench_results.format.runfile import TooLarge

T = TypeVar("T")

MAX_BYTES = 400 << 20
MAX_SECONDS = 120

# Children are forked from one process that has the imports, and none of the server's threads or sockets.
CHILDREN = multiprocessing.get_context("forkserver")
CHILDREN.set_forkserver_preload(["kembench_api.preload"])


def call(function: Callable[..., T], *arguments: Any, room: int = 1) -> T:
    """`room` multiplies both limits."""
    size, seconds = room * MAX_BYTES, room * MAX_SECONDS
    try:
        with ProcessPoolExecutor(1, CHILDREN, _limit, (size, seconds)) as child:
            return child.submit(function, *arguments).result()
    except (MemoryError, BrokenProcessPool):
        raise TooLarge(f"run file: takes more than {size >> 20} MiB or {seconds} s to read") from None


def _limit(size: int, seconds: int) -> None:
    signal.alarm(seconds)
    if sys.platform == "linux":  # Other systems do not enforce this limit.
        size += int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size, size))
