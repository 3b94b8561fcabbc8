"""Talks to one process that answers for a job, here or elsewhere. Nothing it says is trusted."""

import os
import select
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Self, cast

from pydantic import ValidationError

from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import printable
from kembench_runners.protocol import wire
from kembench_runners.protocol.attempt import Attempt
from kembench_runners.protocol.wire import BadFrame, Call, Frame, Tag

KILLED = (137, -9)
_TAIL_BYTES = 2000
_SECRETS = ("KEMBENCH_TOKEN", "KEMBENCH_DATABASE_URL", "KEMBENCH_WORKER_PASSWORD", "PGPASSWORD")


@dataclass(frozen=True)
class Reply:
    result: bytes
    archive: bytes
    levels: bytes
    limits: str  # Which limits the container reached, in words; empty if none.


class Overdue(KembenchError):
    """The deadline has passed."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def enforce(self) -> None:
        if time.monotonic() > self._end:
            raise Overdue(f"stopped at the time limit of {self._seconds:g} s (KEMBENCH_CONTAINER_SECONDS)")


def without_secrets() -> Mapping[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _SECRETS}


class Session:
    """A context manager. It starts the process, which is given no secret and is gone afterwards."""

    subject = "the measuring process"
    interrupt_seconds = 10
    # A process in a session of its own hears of Ctrl-C only from us, but cannot ask for a password.
    own_session = True

    def __init__(self, command: Sequence[str], attempt: Attempt) -> None:
        self.attempt = attempt
        pipe, environment = subprocess.PIPE, without_secrets()
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=self.own_session
        )
        self._pipes = cast(list[IO[bytes]], [self.process.stdin, self.process.stdout, self.process.stderr])
        self._input, self._output, self._errors = (each.fileno() for each in self._pipes)
        os.set_blocking(self._input, False)
        self.unsent, self.unread, self._complaints = bytearray(), bytearray(), bytearray()
        self._open = {self._output: self.unread, self._errors: self._complaints}
        self._handed_back: dict[Tag, bytes] = {}
        self.reached: set[bytes] = set()
        self.answered = self.beating = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for pipe in self._pipes:
            pipe.close()
        self.stop()

    def send(self, *frames: Frame) -> None:
        for frame in frames:
            self.unsent += wire.packed(*frame)

    def reply(self, deadline: Deadline | None = None) -> Reply:
        """Waits for the result, and passes Ctrl-C on. A job that ends early gives the run it kept last."""
        try:
            last = self._last_frame(deadline)
        except Overdue as overdue:
            last = Tag.FAILURE, str(overdue).encode()
        if last and last[0] is Tag.RESULT:
            archive, levels = (self._handed_back.get(each, b"") for each in (Tag.ARCHIVE, Tag.LEVELS))
            return Reply(last[1], archive, levels, self.limits())
        kept = self._handed_back.get(Tag.KEPT)
        if self.attempt.interrupted.is_set():
            if kept:
                return Reply(kept, b"", b"", self.limits())
            raise KeyboardInterrupt
        message = _text(last[1]) if last else self.death()
        if self.limits():
            message += f" ({self.limits()})"
        if kept:
            self.attempt.stopped = message
            return Reply(kept, b"", b"", self.limits())
        raise (UsageError if last and last[0] is Tag.MISUSE else KembenchError)(message)

    def exchange(self) -> bool:
        """Moves the bytes that can be moved within a moment. False once the process has no more to say."""
        if self.attempt.cancelled.is_set():
            raise KembenchError("cancelled")
        if not self._open:
            return False
        readable, writable, _ = select.select(self._open, [self._input] if self.unsent else [], [], 0.25)
        for source in readable:
            self._open[source] += (chunk := os.read(source, 1 << 20))
            if not chunk:
                del self._open[source]
        del self._complaints[:-_TAIL_BYTES]
        if self._output not in self._open and not readable:
            self._open.clear()  # A helper that outlives the process may hold its standard error.
        if writable:
            try:
                del self.unsent[: os.write(self._input, self.unsent[: 1 << 16])]
            except BrokenPipeError:
                self.unsent.clear()
        return True

    def status(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        return self.process.returncode

    def complaints(self) -> str:
        return _text(self._complaints).strip()

    def stop(self) -> None:
        """Ends the process. Its input is closed by now, which tells it to."""
        self.status()
        self.process.kill()
        self.process.wait()

    def limits(self) -> str:
        return ""

    def death(self) -> str:
        if (status := self.status()) in KILLED:
            return f"{self.subject} was killed"
        return f"{self.subject} ended with status {status} and no result\n{self.complaints()}".rstrip()

    def _last_frame(self, deadline: Deadline | None) -> Frame | None:
        with suppress(KeyboardInterrupt):
            return self._listen(deadline, until_interrupted=True)
        self.attempt.interrupted.set()
        self.send((Tag.INTERRUPT, b""))
        return self._listen(Deadline(self.interrupt_seconds), until_interrupted=False)

    def _listen(self, deadline: Deadline | None, until_interrupted: bool) -> Frame | None:
        while True:
            if until_interrupted and self.attempt.interrupted.is_set():
                raise KeyboardInterrupt
            if deadline:
                deadline.enforce()
            match wire.take(self.unread):
                case None:
                    if not self.exchange():
                        return None
                case Tag.PROGRESS, payload:
                    self._show(payload)
                case Tag.HEARTBEAT, _:
                    self.beating = True
                case Tag.LIMIT, payload:
                    self.reached.add(payload[:1])
                case Tag.KEPT, payload:
                    if self.attempt.keep:
                        self._handed_back[Tag.KEPT] = payload
                        self.attempt.keep(payload)
                case (Tag.ARCHIVE | Tag.LEVELS) as tag, payload:
                    self._handed_back[tag] = payload
                case last:
                    self.answered = True
                    return last

    def _show(self, payload: bytes) -> None:
        try:
            step = Call.model_validate_json(payload)
        except ValidationError:
            raise BadFrame(f"{self.subject} reported its progress as {payload[:80]!r}") from None
        text, progress = _text(step.text.encode()), self.attempt.progress
        match step.call:
            case "stage":
                progress.stage(text, step.amount)
            case "reach":
                progress.reach(step.amount)
            case "wait":
                progress.wait(step.amount)
            case "say":
                progress.say(text)


def _text(data: bytes | bytearray) -> str:
    """Decodes text without control characters, which could rewrite the terminal."""
    return printable(data.decode(errors="replace"), keep="\n")
