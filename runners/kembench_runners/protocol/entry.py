"""The program inside a container: reads one request, runs the harness and answers. See `wire`."""

import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from kembench_harness import pipeline
from kembench_harness.host.machine import read_fact
from kembench_harness.measure.calibration import levels_file
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line
from kembench_results.settings import Settings
from kembench_runners.protocol import wire
from kembench_runners.protocol.wire import SCRATCH, Assignment, Call, Frame, Limit, Tag

# The kernel counts each time that a limit bites: cgroup v2's file, then v1's, and the line in it.
_COUNTERS: dict[Limit, tuple[str, str, str]] = {
    "memory": ("memory.events", "memory/memory.oom_control", "oom_kill"),
    "processes": ("pids.events", "pids/pids.events", "max"),
}


class _Answers(Progress):
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._turn = threading.Lock()

    def send(self, kind: Tag, payload: bytes) -> None:
        with self._turn:
            self._stream.write(wire.packed(kind, payload))
            self._stream.flush()

    def stage(self, name: str, total: float) -> None:
        self._step(Call(call="stage", text=one_line(name), amount=max(total, 0)))

    def reach(self, done: float) -> None:
        self._step(Call(call="reach", amount=max(done, 0)))

    def say(self, text: str) -> None:
        self._step(Call(call="say", text=one_line(text)))

    def _step(self, step: Call) -> None:
        self.send(Tag.PROGRESS, step.model_dump_json().encode())


def main() -> None:
    # The pipes move out of reach of child processes and of stray prints.
    requests, answers = wire.frames(os.dup(0)), _Answers(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    request = None
    try:
        if request := _receive(requests):
            threading.Thread(target=_follow_host, args=(requests,), daemon=True).start()
            last = Tag.RESULT, _carry_out(request, answers)
        else:
            return
    except (KembenchError, OSError, MemoryError) as error:
        kind = Tag.MISUSE if isinstance(error, UsageError) else Tag.FAILURE
        last = kind, (str(error) or "out of memory").encode(errors="replace")[: wire.MAX_TEXT_BYTES]
    except KeyboardInterrupt:
        last = Tag.FAILURE, b"interrupted"
    finally:
        for limit in _limits_reached() if request and request.contained else ():
            answers.send(Tag.LIMIT, limit.encode())
    answers.send(*last)
    os._exit(0)  # An orderly exit would wait for the thread that reads the input.


def _receive(frames: Iterator[Frame]) -> Assignment | None:
    for kind, payload in frames:
        if kind is Tag.ASSIGNMENT:
            return Assignment.model_validate_json(payload)
        if kind is Tag.LEVELS:
            levels_file().parent.mkdir(parents=True, exist_ok=True)
            levels_file().write_bytes(payload)
        elif payload:
            _tar("--extract", given=payload)
    return None


def _follow_host(frames: Iterator[Frame]) -> None:
    """Passes on the host's Ctrl-C. The input closes when the host gives up or is killed, and so do we."""
    for _ in frames:
        os.kill(os.getpid(), signal.SIGINT)
    os.killpg(0, signal.SIGKILL)


def _carry_out(request: Assignment, answers: _Answers) -> bytes:
    before = _cached()
    result = ""
    if request.action == "build":
        pipeline.build(request.job, answers)
    elif request.action == "check":
        result = pipeline.check(request.job, answers).model_dump_json()
    else:
        result = pipeline.measure(request.job, answers).model_dump_json()
    if request.hand_back:
        files = _cached()
        if files != before and sum(path.stat().st_size + 1024 for path in files) < wire.MAX_CACHE_BYTES:
            names = b"\0".join(bytes(path.relative_to(SCRATCH)) for path in files)
            answers.send(Tag.ARCHIVE, _tar("--create", "--null", "--files-from=-", given=names))
        with suppress(FileNotFoundError):
            answers.send(Tag.LEVELS, levels_file().read_bytes())
    return result.encode()


def _cached() -> list[Path]:
    return sorted(path for part in ("builds", "keys") for path in (Settings().cache_dir / part).glob("*"))


def _tar(*options: str, given: bytes) -> bytes:
    done = subprocess.run(["tar", *options], cwd=SCRATCH, input=given, capture_output=True, check=False)
    if done.returncode != 0:
        raise KembenchError(f"cannot copy files: {one_line(done.stderr.decode(errors='replace'), 300)}")
    return done.stdout


def _limits_reached() -> list[Limit]:
    reached: list[Limit] = []
    for limit, (*files, line) in _COUNTERS.items():
        text = "\n".join(read_fact(Path("/sys/fs/cgroup", file)) for file in files)
        if re.search(rf"^{line} [1-9]", text, re.MULTILINE):
            reached.append(limit)
    if shutil.disk_usage(SCRATCH).free < 1 << 20:
        reached.append("scratch")
    return reached


if __name__ == "__main__":
    main()
