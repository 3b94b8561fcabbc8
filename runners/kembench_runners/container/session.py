"""Talks to one process that runs `container_entry`, in a container or not. Nothing it says is trusted."""

import queue
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from pydantic import ValidationError

from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import printable
from kembench_runners.container import wire
from kembench_runners.container.engine import ContainerSettings, docker
from kembench_runners.container.wire import BadFrame, Kind, Step

INTERRUPT_SECONDS = 10
END_SECONDS = 60
_TAIL_BYTES = 2000
_KILLED = (137, -9)

Frame = tuple[Kind, bytes]


@dataclass(frozen=True)
class Answer:
    result: bytes
    archive: bytes
    levels: bytes
    limits: str  # Which limits the container reached, in words; empty if none.


@dataclass
class Session:
    """`container` is the name that `command` gives its container, if it starts one."""

    command: Sequence[str]
    settings: ContainerSettings
    progress: Progress
    cancelled: threading.Event
    container: str | None = None
    environment: Mapping[str, str] | None = None
    _over: threading.Event = field(default_factory=threading.Event)
    _sending: queue.SimpleQueue[Frame | None] = field(default_factory=queue.SimpleQueue)
    _frames: queue.Queue[Frame | BadFrame | None] = field(default_factory=lambda: queue.Queue(1))
    _reached: set[bytes] = field(default_factory=set)
    _handed_back: dict[Kind, bytes] = field(default_factory=dict)
    _errors: bytes = b""

    def ask(self, frames: Sequence[Frame], deadline: float, partial: bool = False) -> Answer:
        """However this ends, the process and its container are gone afterwards.

        With `partial`, Ctrl-C is passed on, and a result that follows promptly is returned.
        """
        for frame in frames:
            self._sending.put(frame)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            self.command, stdin=pipe, stdout=pipe, stderr=pipe, env=self.environment, start_new_session=True
        )
        listener = threading.Thread(target=self._keep_errors, args=(process.stderr,), daemon=True)
        last = None
        try:
            threading.Thread(target=self._send, args=(process.stdin,), daemon=True).start()
            threading.Thread(target=self._receive, args=(process.stdout,), daemon=True).start()
            listener.start()
            last = self._wait_or_interrupt(deadline) if partial else self._wait(deadline)
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
        finally:
            self._end(process)
        if last is None:
            listener.join(5)
            raise KembenchError(self._explained(self._death(process.returncode)))
        kind, payload = last
        if kind is Kind.RESULT:
            archive, levels = (self._handed_back.get(each, b"") for each in (Kind.ARCHIVE, Kind.LEVELS))
            return Answer(payload, archive, levels, self._limits())
        raise (UsageError if kind is Kind.MISUSE else KembenchError)(self._explained(_text(payload)))

    def _wait_or_interrupt(self, deadline: float) -> Frame | None:
        try:
            return self._wait(deadline)
        except KeyboardInterrupt:
            self._sending.put((Kind.INTERRUPT, b""))
            with suppress(KembenchError):
                last = self._wait(min(deadline, time.monotonic() + INTERRUPT_SECONDS))
                if last and last[0] is Kind.RESULT:
                    return last
            raise

    def _wait(self, deadline: float) -> Frame | None:
        while not self.cancelled.is_set():
            if time.monotonic() > deadline:
                raise KembenchError(
                    f"stopped at the time limit of {self.settings.container_seconds:g} s "
                    "(KEMBENCH_CONTAINER_SECONDS)"
                )
            try:
                frame = self._frames.get(timeout=0.25)
            except queue.Empty:
                continue
            match frame:
                case BadFrame():
                    raise frame
                case Kind.PROGRESS, payload:
                    self._show(payload)
                case Kind.LIMIT, payload:
                    self._reached.add(payload[:1])
                case (Kind.ARCHIVE | Kind.LEVELS) as kind, payload:
                    self._handed_back[kind] = payload
                case _:
                    return frame
        raise KembenchError("cancelled")

    def _show(self, payload: bytes) -> None:
        try:
            step = Step.model_validate_json(payload)
        except ValidationError:
            raise BadFrame(f"the container reported its progress as {payload[:80]!r}") from None
        text = _text(step.text.encode())
        if step.call == "stage":
            self.progress.stage(text, step.amount)
        elif step.call == "reach":
            self.progress.reach(step.amount)
        else:
            self.progress.say(text)

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        """Killing Docker's client would leave the container, which may not even exist yet."""
        self._over.set()
        self._sending.put(None)
        try:
            for _ in range(END_SECONDS):
                if process.poll() == 0:
                    return
                ended = process.poll() is not None
                if self.container:
                    docker("rm", "--force", self.container)
                if ended:
                    return
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
        finally:
            process.kill()
            process.wait()

    def _send(self, stream: IO[bytes]) -> None:
        with suppress(OSError), stream:
            while frame := self._sending.get():
                wire.write(stream, *frame)

    def _receive(self, stream: IO[bytes]) -> None:
        with stream:
            try:
                while frame := wire.read(stream):
                    if not self._hand_over(frame) or frame[0] in wire.LAST:
                        break
                self._hand_over(None)
            except BadFrame as error:
                self._hand_over(error)
            while stream.read(1 << 16):
                pass

    def _hand_over(self, item: Frame | BadFrame | None) -> bool:
        while not self._over.is_set():
            with suppress(queue.Full):
                self._frames.put(item, timeout=0.25)
                return True
        return False

    def _keep_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := stream.readline(1 << 16):
                self._errors = (self._errors + chunk)[-_TAIL_BYTES:]

    def _death(self, status: int) -> str:
        subject = "the container" if self.container else "the measuring process"
        if status in _KILLED:
            memory = self.settings.container_memory_mib
            hint = f"; it may have reached its limit of {memory} MiB of memory" if self.container else ""
            return f"{subject} was killed{hint}"
        return f"{subject} ended with status {status} and no result\n{_text(self._errors)}".rstrip()

    def _limits(self) -> str:
        memory = self.settings.container_memory_mib
        names = {
            b"m": f"{memory} MiB of memory",
            b"p": f"{self.settings.container_processes} processes",
            b"s": f"{memory // 2} MiB of scratch space",
        }
        reached = [text for letter, text in names.items() if letter in self._reached]
        return f"the container reached its limit of {' and of '.join(reached)}" if reached else ""

    def _explained(self, message: str) -> str:
        return f"{message} ({limits})" if (limits := self._limits()) else message


def _text(data: bytes) -> str:
    """Without control characters, which could rewrite the terminal."""
    return printable(data.decode(errors="replace"), keep="\n")
