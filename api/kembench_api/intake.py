"""Takes uploads in: many at once onto the disk, and one at a time through memory."""

import asyncio
import math
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from fastapi import HTTPException, Request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from kembench_api.admission import admit
from kembench_api.children import Children
from kembench_results.format import runfile

MAX_OPEN_UPLOADS = 64
MAX_OPEN_UPLOADS_PER_TOKEN = 32


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KEMBENCH_", env_ignore_empty=True)

    uploads_per_minute: PositiveInt = 120
    upload_seconds: PositiveInt = 600
    page_processes: PositiveInt = 2
    hosts: str = ""


class Intake:
    """Receives uploads within the limits. Only the event loop touches its counts, so they need no lock."""

    def __init__(self, children: Children, limits: Limits) -> None:
        self._children = children
        self._limits = limits
        self._rate = RateLimitItemPerMinute(limits.uploads_per_minute)
        self._started = MovingWindowRateLimiter(MemoryStorage())
        self._open: Counter[str] = Counter()
        # A thread of its own, so that uploads that wait their turn leave the others to the readers.
        self._worker = ThreadPoolExecutor(1, "intake")

    async def receive(self, request: Request, sender: str) -> tuple[str, bool]:
        """Stores the request's body as a run. Returns its id, and whether it is new."""
        with self._admitted(sender), tempfile.NamedTemporaryFile(prefix="kembench-upload-") as spool:
            try:
                async with asyncio.timeout(self._limits.upload_seconds):
                    async for chunk in request.stream():
                        spool.write(chunk)
                spool.flush()
            except TimeoutError:
                cause = f"the upload took longer than the limit of {self._limits.upload_seconds} s"
                raise HTTPException(408, cause, {"Connection": "close"}) from None
            except OSError as error:
                raise HTTPException(507, f"cannot hold the upload: {error.strerror}") from None
            return await asyncio.wrap_future(self._worker.submit(self._add, Path(spool.name), sender))

    def _add(self, spool: Path, sender: str) -> tuple[str, bool]:
        try:
            return self._children.write(admit, spool, sender)
        except runfile.BadRunFile as error:
            raise HTTPException(413 if isinstance(error, runfile.TooLarge) else 422, str(error)) from None

    @contextmanager
    def _admitted(self, sender: str) -> Iterator[None]:
        if self._open[sender] >= MAX_OPEN_UPLOADS_PER_TOKEN or self._open.total() >= MAX_OPEN_UPLOADS:
            cause = (
                f"at most {MAX_OPEN_UPLOADS} uploads at once, and {MAX_OPEN_UPLOADS_PER_TOKEN} for a token"
            )
            raise HTTPException(429, cause, {"Retry-After": "5"})
        if not self._started.hit(self._rate, sender):
            wait = self._started.get_window_stats(self._rate, sender).reset_time - time.time()
            cause = f"a token may start {self._rate.amount} uploads a minute"
            raise HTTPException(429, cause, {"Retry-After": str(math.ceil(wait))})
        self._open[sender] += 1
        try:
            yield
        finally:
            self._open[sender] -= 1
