"""Talks to one process that runs `entry`, in a container or not. Nothing it says is trusted."""

import os
import select
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, cast

from pydantic import ValidationError

from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import printable
from kembench_runners.protocol import wire
from kembench_runners.protocol.wire import BadFrame, Call, Frame, Tag

INTERRUPT_SECONDS = 10
KILLED = (137, -9)
_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Reply:
    result: bytes
    archive: bytes
    levels: bytes
    limits: str  # Which limits the container reached, in words; empty if none.


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def enforce(self) -> None:
        if time.monotonic() > self._end:
            raise KembenchError(
                f"stopped at the time limit of {self._seconds:g} s (KEMBENCH_CONTAINER_SECONDS)"
            )


class Session:
    """Starts the process. However `ask` ends, it is gone afterwards."""

    subject = "the measuring process"

    def __init__(
        self,
        command: Sequence[str],
        progress: Progress,
        cancelled: threading.Event,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._progress, self._cancelled = progress, cancelled
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        )
        self._pipes = cast(list[IO[bytes]], [self.process.stdin, self.process.stdout, self.process.stderr])
        self._input, self._output, self._errors = (each.fileno() for each in self._pipes)
        os.set_blocking(self._input, False)
        self._unsent = bytearray()
        self._unread = {self._output: bytearray(), self._errors: bytearray()}
        self._open = list(self._unread)
        self._handed_back: dict[Tag, bytes] = {}
        self.reached: set[bytes] = set()

    def ask(self, frames: Sequence[Frame], deadline: Deadline, partial: bool = False) -> Reply:
        """With `partial`, Ctrl-C is passed on, and a result that follows promptly is returned."""
        try:
            for frame in frames:
                self._unsent += wire.packed(*frame)
            last = self._wait_or_interrupt(deadline) if partial else self._wait(deadline)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
        finally:
            for pipe in self._pipes:
                pipe.close()
            self.stop()
        if last and last[0] is Tag.RESULT:
            archive, levels = (self._handed_back.get(each, b"") for each in (Tag.ARCHIVE, Tag.LEVELS))
            return Reply(last[1], archive, levels, self.limits())
        message = _text(last[1]) if last else self.death()
        error = UsageError if last and last[0] is Tag.MISUSE else KembenchError
        raise error(f"{message} ({self.limits()})" if self.limits() else message)

    def stop(self) -> None:
        """Its input is closed by now, which tells it to end."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self.process.kill()
        self.process.wait()

    def limits(self) -> str:
        return ""

    def death(self) -> str:
        if self.process.returncode in KILLED:
            return f"{self.subject} was killed"
        words = _text(self._unread[self._errors])
        return f"{self.subject} ended with status {self.process.returncode} and no result\n{words}".rstrip()

    def _wait_or_interrupt(self, deadline: Deadline) -> Frame | None:
        try:
            return self._wait(deadline)
        except KeyboardInterrupt:
            self._unsent += wire.packed(Tag.INTERRUPT, b"")
            with suppress(KembenchError):
                last = self._wait(Deadline(INTERRUPT_SECONDS))
                if last and last[0] is Tag.RESULT:
                    return last
            raise

    def _wait(self, deadline: Deadline) -> Frame | None:
        while not self._cancelled.is_set():
            deadline.enforce()
            match wire.take(self._unread[self._output]):
                case None if self._open:
                    self._exchange()
                case Tag.PROGRESS, payload:
                    self._show(payload)
                case Tag.LIMIT, payload:
                    self.reached.add(payload[:1])
                case (Tag.ARCHIVE | Tag.LEVELS) as tag, payload:
                    self._handed_back[tag] = payload
                case last:
                    return last
        raise KembenchError("cancelled")

    def _exchange(self) -> None:
        """Moves the bytes that can be moved within a moment."""
        readable, writable, _ = select.select(self._open, [self._input] if self._unsent else [], [], 0.25)
        for source in readable:
            self._unread[source] += (chunk := os.read(source, 1 << 20))
            if not chunk:
                self._open.remove(source)
        del self._unread[self._errors][:-_TAIL_BYTES]
        if writable:
            try:
                del self._unsent[: os.write(self._input, self._unsent[: 1 << 16])]
            except BrokenPipeError:
                self._unsent.clear()

    def _show(self, payload: bytes) -> None:
        try:
            step = Call.model_validate_json(payload)
        except ValidationError:
            raise BadFrame(f"{self.subject} reported its progress as {payload[:80]!r}") from None
        text = _text(step.text.encode())
        if step.call == "stage":
            self._progress.stage(text, step.amount)
        elif step.call == "reach":
            self._progress.reach(step.amount)
        else:
            self._progress.say(text)


def _text(data: bytes | bytearray) -> str:
    """Without control characters, which could rewrite the terminal."""
    return printable(data.decode(errors="replace"), keep="\n")
