"""Takes uploads in: many at once onto the disk, and one at a time through memory."""

import asyncio
import math
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from time import monotonic
from typing import IO

from fastapi import HTTPException, Request
from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from kembench_api import allocator
from kembench_results.format import runfile
from kembench_results.store import RunInfo, Store

MAX_OPEN_UPLOADS = 64
MAX_OPEN_UPLOADS_PER_TOKEN = 32
LARGE_TEXT = 12 << 20


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KEMBENCH_", env_ignore_empty=True)

    uploads_per_minute: PositiveInt = 120
    upload_seconds: PositiveInt = 600


class Intake:
    """Its counts are touched only on the event loop, so they need no lock."""

    def __init__(self, store: Store, limits: Limits, forget: Callable[[], None]) -> None:
        """`forget` empties the caches, to make room for a large file."""
        self._store = store
        self._forget = forget
        self._limits = limits
        self._started: dict[str, deque[float]] = defaultdict(deque)
        self._open: Counter[str] = Counter()
        # A thread of its own, so that uploads that wait their turn leave the others to the readers.
        self._worker = ThreadPoolExecutor(1, "intake")

    async def receive(self, request: Request, sender: str) -> tuple[RunInfo, bool]:
        """The stored run, and whether it is new."""
        with self._admitted(sender), tempfile.TemporaryFile() as spool:
            try:
                async with asyncio.timeout(self._limits.upload_seconds):
                    async for chunk in request.stream():
                        spool.write(chunk)
            except TimeoutError:
                cause = f"the upload took longer than the limit of {self._limits.upload_seconds} s"
                raise HTTPException(408, cause, {"Connection": "close"}) from None
            except OSError as error:
                raise HTTPException(507, f"cannot hold the upload: {error.strerror}") from None
            outcome = await asyncio.wrap_future(self._worker.submit(self._add, spool, sender))
        if isinstance(outcome, HTTPException):
            raise outcome
        return outcome

    def _add(self, spool: IO[bytes], sender: str) -> tuple[RunInfo, bool] | HTTPException:
        """A refusal is returned: raised, its traceback would keep the parsed file alive past the lock."""
        with self._store.parsing:
            if runfile.claimed_size(spool) <= LARGE_TEXT:
                return self._ingest(spool, sender)
            self._forget()
            allocator.release()
            try:
                return self._ingest(spool, sender)
            finally:
                allocator.release()

    def _ingest(self, spool: IO[bytes], sender: str) -> tuple[RunInfo, bool] | HTTPException:
        try:
            file = runfile.parse(spool)
        except runfile.BadRunFile as error:
            return HTTPException(413 if isinstance(error, runfile.TooLarge) else 422, str(error))
        created = self._store.add(file, sender)
        return self._store.info(file.id, retracted=True), created

    @contextmanager
    def _admitted(self, sender: str) -> Iterator[None]:
        now, started = monotonic(), self._started[sender]
        while started and started[0] <= now - 60:
            started.popleft()
        if len(started) >= self._limits.uploads_per_minute:
            cause = f"a token may start {self._limits.uploads_per_minute} uploads a minute"
            raise HTTPException(429, cause, {"Retry-After": str(math.ceil(started[0] + 60 - now))})
        if self._open[sender] >= MAX_OPEN_UPLOADS_PER_TOKEN or self._open.total() >= MAX_OPEN_UPLOADS:
            cause = (
                f"at most {MAX_OPEN_UPLOADS} uploads at once, and {MAX_OPEN_UPLOADS_PER_TOKEN} for a token"
            )
            raise HTTPException(429, cause, {"Retry-After": "5"})
        started.append(now)
        self._open[sender] += 1
        try:
            yield
        finally:
            self._open[sender] -= 1
