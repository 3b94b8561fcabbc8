"""Ends connections that do not finish their request. Uvicorn would hold them for good."""

import asyncio
from typing import Any, ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

from kembench_api.guard import UPLOAD_PATH

REQUEST_SECONDS = 20
# Well under the 1,024 files that a process may usually open.
MAX_WAITING = 512


class TimedProtocol(H11Protocol):
    """Closes a connection whose request is late and, when too many wait, the one that has waited longest."""

    waiting: ClassVar[dict["TimedProtocol", asyncio.TimerHandle]] = {}

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._update_timer()

    def handle_events(self) -> None:
        super().handle_events()
        self._update_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _update_timer(self) -> None:
        cycle = self.cycle
        # Uploads need a token, and have limits of their own.
        sent = cycle and (not cycle.more_body or cycle.scope["path"] == UPLOAD_PATH)
        if (sent and not cycle.response_complete) or self.transport.is_closing():
            self._stop_waiting()
        elif self not in self.waiting:
            self.waiting[self] = self.loop.call_later(REQUEST_SECONDS, self._drop)
            if len(self.waiting) > MAX_WAITING:
                next(iter(self.waiting))._drop()

    def _stop_waiting(self) -> None:
        if timer := self.waiting.pop(self, None):
            timer.cancel()

    def _drop(self) -> None:
        self._stop_waiting()
        self.transport.close()
