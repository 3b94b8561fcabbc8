"""The other side of `client`: starts a job, and relays what it writes for as long as the connection lasts.

A job has a folder with its `request`, its `answer` so far, its `errors`, the run that it `kept` last, and how
it was `started`. The folder stays until the user's side has the result and says to forget it.
"""

import json
import os
import queue
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kembench_harness.progress import Progress
from kembench_results.atomic import replacing
from kembench_results.errors import KembenchError
from kembench_results.format.model import one_line
from kembench_results.settings import Settings
from kembench_runners.places.ssh.launchers import Background, Batch
from kembench_runners.protocol import wire
from kembench_runners.protocol.wire import Call, Frame, RemoteRequest, Tag

POLL_SECONDS = 0.2
# After Ctrl-C, how long a job has to hand in what it finished.
GRACE_SECONDS = 15
HEARTBEAT_SECONDS = 10
_SENDING = threading.Lock()


def _send(tag: Tag, payload: bytes) -> None:
    """Sends a frame. A lost connection shows at the input too, and is handled there."""
    with _SENDING, suppress(OSError):
        sys.stdout.buffer.write(wire.packed(tag, payload))
        sys.stdout.flush()


class _Said(Progress):
    def say(self, text: str) -> None:
        _send(Tag.PROGRESS, Call(call="say", text=one_line(text)).model_dump_json().encode())


class Agent:
    def __init__(self, request: RemoteRequest, frames: Iterator[Frame]) -> None:
        self._request = request
        self._folder = Settings().cache_dir / "remote" / "jobs" / request.key
        self._unread, self._offset, self._answered = bytearray(), 0, False
        started = self._folder / "started"
        if started.exists():
            self._launcher = self._launcher_for(json.loads(started.read_text())["handle"])
        else:
            self._launcher = self._launcher_for("")
            self._start(frames, started)
        self._told: queue.SimpleQueue[Tag | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=(frames,), daemon=True).start()

    def _launcher_for(self, handle: str) -> Background | Batch:
        if self._request.sbatch is None:
            return Background(self._folder, handle)
        return Batch(self._folder, self._request.sbatch, _Said(), handle)

    def _start(self, frames: Iterator[Frame], started: Path) -> None:
        try:
            with replacing(self._folder / "request") as file:
                for tag, payload in frames:
                    file.write(wire.packed(tag, payload))
                    if tag is Tag.ASSIGNMENT:
                        break
                else:
                    raise KembenchError("the connection ended before the assignment")
            (self._folder / "answer").touch()
            self._launcher.start()
            with replacing(started) as file:
                file.write(
                    json.dumps({"handle": self._launcher.handle, "commit": self._request.commit}).encode()
                )
        except KembenchError:
            self._discard()
            raise

    def _listen(self, frames: Iterator[Frame]) -> None:
        with suppress(OSError):
            for tag, _ in frames:
                self._told.put(tag)
        self._told.put(None)

    def serve(self) -> None:
        connected = self._follow()
        forget = connected and Tag.FORGET in iter(self._told.get, None)
        if forget or not self._request.lasting:
            self._discard()

    def _follow(self) -> bool:
        """Relays until the answer or the connection ends, and returns whether the connection lasts."""
        connected, give_up = True, None
        while not self._relay():
            if give_up and time.monotonic() > give_up:
                self._launcher.kill()
            if ending := self._launcher.ended():
                if not self._relay():
                    self._end(
                        Tag.FAILURE,
                        f"{ending}\n{self._read('errors')[-2000:].decode(errors='replace')}".strip().encode(),
                    )
                break
            with suppress(queue.Empty):
                if self._told.get(timeout=POLL_SECONDS) is None:
                    connected = False
                elif not give_up:
                    give_up = time.monotonic() + GRACE_SECONDS
                    self._launcher.interrupt()
            if not connected and not give_up:
                break
        return connected

    def _relay(self) -> bool:
        """Sends on new frames, and returns whether the answer has ended. NFS needs the file opened anew."""
        more = self._read("answer", self._offset)
        self._unread += more
        self._offset += len(more)
        while frame := wire.take(self._unread):
            if frame[0] in wire.LAST:
                self._answered = True
                self._end(*frame)
                return True
            _send(*frame)
        return False

    def _end(self, tag: Tag, payload: bytes) -> None:
        if tag is Tag.FAILURE and (kept := self._read("kept")):
            _send(Tag.KEPT, kept)
        _send(tag, payload)

    def _read(self, name: str, offset: int = 0) -> bytes:
        with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
            file.seek(offset)
            return file.read()
        return b""

    def _discard(self) -> None:
        # One that has answered ends by itself, and Slurm would record it as cancelled.
        if self._launcher.handle and not self._answered:
            self._launcher.kill()
        shutil.rmtree(self._folder, ignore_errors=True)


def _beat() -> None:
    while True:
        _send(Tag.HEARTBEAT, b"")
        time.sleep(HEARTBEAT_SECONDS)


def main() -> None:
    frames = wire.frames(0)
    try:
        if first := next(frames, None):
            threading.Thread(target=_beat, daemon=True).start()
            Agent(RemoteRequest.model_validate_json(first[1]), frames).serve()
    except (KembenchError, OSError) as error:
        # Not as the job's last word, which would let the user's side give it up.
        print(error, file=sys.stderr, flush=True)
        os._exit(wire.AGENT_FAILED)
    os._exit(0)  # An orderly exit would wait for the thread that reads the input.


if __name__ == "__main__":
    main()
