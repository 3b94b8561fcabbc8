"""The program that carries out a job in another process: reads its assignment and answers. See `wire`.

With the argument `detached` it reads and writes files, and nobody need be listening.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from kembench_harness import pipeline
from kembench_harness.host.cores import read_fact
from kembench_harness.measure.calibration import levels_file
from kembench_harness.progress import Progress
from kembench_results.atomic import replacing
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Run, one_line
from kembench_results.settings import Settings
from kembench_runners.protocol import actions, wire
from kembench_runners.protocol.wire import SCRATCH, Assignment, Call, Frame, Limit, Tag

# The kernel counts each time that a limit bites: cgroup v2's file, then v1's, and the line in it.
_COUNTERS: dict[Limit, tuple[str, str, str]] = {
    "memory": ("memory.events", "memory/memory.oom_control", "oom_kill"),
    "processes": ("pids.events", "pids/pids.events", "max"),
}
REACH_SECONDS = 0.1
KEPT_FILE = Path("kept")


class _Answers(Progress):
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._turn = threading.Lock()
        self._reached = 0.0
        self._sending = self._interrupted = False

    def interrupt(self, *_: object) -> None:
        """The handler of SIGINT. It waits for the end of a frame, since half of one would spoil the rest."""
        if not self._sending:
            raise KeyboardInterrupt
        self._interrupted = True

    def send(self, tag: Tag, payload: bytes) -> None:
        main = threading.current_thread() is threading.main_thread()
        with self._turn:
            self._sending = main
            self._stream.write(wire.packed(tag, payload))
            self._stream.flush()
            self._sending = False
        if main and self._interrupted:
            self._interrupted = False
            raise KeyboardInterrupt

    def stage(self, name: str, total: float) -> None:
        self._call(Call(call="stage", text=one_line(name), amount=max(total, 0)))

    def reach(self, done: float) -> None:
        if time.monotonic() - self._reached > REACH_SECONDS:
            self._reached = time.monotonic()
            self._call(Call(call="reach", amount=max(done, 0)))

    def wait(self, seconds: float) -> None:
        self._call(Call(call="wait", amount=max(seconds, 0)))

    def say(self, text: str) -> None:
        self._call(Call(call="say", text=one_line(text)))

    def _call(self, call: Call) -> None:
        self.send(Tag.PROGRESS, call.model_dump_json().encode())


def main(detached: bool) -> None:
    # The pipes move out of reach of child processes and of stray prints.
    frames, answers = wire.frames(os.dup(0)), _Answers(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, answers.interrupt)
    assignment = None
    try:
        assignment, earlier = _receive(frames)
        if not detached:
            threading.Thread(target=_follow_host, args=(frames,), daemon=True).start()
        keep = _keep_in_file if detached else partial(answers.send, Tag.KEPT)
        last = Tag.RESULT, _carry_out(assignment, earlier, keep, answers)
    except (KembenchError, OSError, MemoryError) as error:
        tag = Tag.MISUSE if isinstance(error, UsageError) else Tag.FAILURE
        last = tag, (str(error) or "out of memory").encode(errors="replace")[: wire.MAX_TEXT_BYTES]
    except KeyboardInterrupt:
        last = Tag.FAILURE, b"interrupted"
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for limit in _limits_reached() if assignment and assignment.contained else ():
            answers.send(Tag.LIMIT, limit.encode())
    answers.send(*last)
    os._exit(0)  # An orderly exit would wait for the thread that reads the input.


def _receive(frames: Iterator[Frame]) -> tuple[Assignment, Run | None]:
    earlier = None
    for tag, payload in frames:
        if tag is Tag.ASSIGNMENT:
            return Assignment.model_validate_json(payload), earlier
        if tag is Tag.EARLIER:
            earlier = runfile.parse(payload, "the earlier run").run
        elif tag is Tag.LEVELS:
            levels_file().parent.mkdir(parents=True, exist_ok=True)
            levels_file().write_bytes(payload)
        elif tag is Tag.SOURCES:
            _tar("--extract", "--gzip", given=payload)
        elif payload:
            _tar("--extract", given=payload)
    raise KembenchError("the input ended before the assignment")


def _follow_host(frames: Iterator[Frame]) -> None:
    """Passes on the host's Ctrl-C. The input closes when the host gives up or is killed, and so do we."""
    for _ in frames:
        os.kill(os.getpid(), signal.SIGINT)
    os.killpg(0, signal.SIGKILL)


def _keep_in_file(run: bytes) -> None:
    """Saves the run so far in place of the last. A full disk must not end the measuring."""
    with suppress(KembenchError), replacing(KEPT_FILE) as file:
        file.write(run)


def _carry_out(
    assignment: Assignment, earlier: Run | None, keep: Callable[[bytes], None], answers: _Answers
) -> bytes:
    def keep_run(run: Run) -> None:
        if assignment.keep:
            keep(run.model_dump_json().encode())

    os.environ.update({str(name): value for name, value in assignment.variables.items()})
    if not assignment.contained:
        actions.require_confinement(assignment.job)
    before = _cached() if assignment.hand_back else []
    if assignment.action == "measure":
        result = pipeline.measure(assignment.job, answers, earlier, keep_run).model_dump_json()
    else:
        result = actions.outcomes(assignment.action, assignment.job, answers).model_dump_json()
    if assignment.hand_back:
        files = _cached()
        if files != before and sum(path.stat().st_size + 1024 for path in files) < wire.MAX_CACHE_BYTES:
            names = b"\0".join(bytes(path.relative_to(SCRATCH)) for path in files)
            answers.send(Tag.ARCHIVE, _tar("--create", "--null", "--files-from=-", given=names))
        with suppress(FileNotFoundError):
            answers.send(Tag.LEVELS, levels_file().read_bytes())
    return result.encode()


def _cached() -> list[Path]:
    return sorted(
        path for part in ("builds", "keys", "checks") for path in (Settings().cache_dir / part).glob("*")
    )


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
    main(detached=sys.argv[1:] == ["detached"])
