"""Starts a job's process so that it outlives the connection: right here, or through Slurm's commands."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError
from kembench_results.format.model import one_line
from kembench_runners.protocol.wire import ENTRY

# Slurm's controller serves a whole cluster, so it is asked seldom.
SQUEUE_SECONDS = 5
_SLURM_ENDS = {
    "TIMEOUT": "Slurm stopped the job at its time limit (ask for more with ?time=MINUTES)",
    "CANCELLED": "the Slurm job was cancelled",
    "OUT_OF_MEMORY": "the Slurm job ran out of memory (ask for more with ?mem=SIZE)",
    "FAILED": "the Slurm job failed; its node must see the cache folder and have the same Python",
    **{
        state: f"the Slurm job ended as {state}"
        for state in ("COMPLETED", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE")
    },
}


def _script(folder: Path) -> str:
    entry = shlex.join([sys.executable, "-s", *ENTRY, "detached"])
    return f"#!/bin/sh\ncd {shlex.quote(str(folder))} && exec {entry} <request >answer 2>errors\n"


class Background:
    """A job in a process of its own. `handle` finds it again from a later connection."""

    def __init__(self, folder: Path, handle: str = "") -> None:
        self._folder, self.handle = folder, handle

    def start(self) -> None:
        null = subprocess.DEVNULL
        command = ["sh", "-c", _script(self._folder)]
        process = subprocess.Popen(
            command, cwd=self._folder, stdin=null, stdout=null, stderr=null, start_new_session=True
        )
        self.handle = f"{process.pid} {socket.gethostname()}"

    def ended(self) -> str | None:
        """Returns how the job ended, if it has. One name may lead to several hosts that share their files."""
        if (host := self.handle.partition(" ")[2]) != socket.gethostname():
            raise KembenchError(f"the job runs on {host}, but this login led to {socket.gethostname()}")
        return None if self._pid() else "the measuring process ended before its result"

    def interrupt(self) -> None:
        with suppress(ProcessLookupError):
            if pid := self._pid():
                os.kill(pid, signal.SIGINT)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            if pid := self._pid():
                os.killpg(pid, signal.SIGKILL)

    def _pid(self) -> int | None:
        """Whether the job's process lives. Another with its number has another working folder."""
        pid = int(self.handle.split()[0])
        with suppress(OSError):
            if Path(f"/proc/{pid}/cwd").samefile(self._folder):
                return pid
        return None


class Batch:
    """A Slurm job. `handle` is its name, which no other has."""

    def __init__(self, folder: Path, options: tuple[str, ...], progress: Progress, handle: str = "") -> None:
        self._folder, self._options, self._progress = folder, options, progress
        self.handle = handle or f"kembench-{uuid.uuid4().hex[:8]}"
        self._asked, self._state = -float("inf"), ""

    def start(self) -> None:
        fixed = ["--nodes=1", "--ntasks=1", "--no-requeue", "--export=ALL", "--chdir=/", "--output=/dev/null"]
        command = ["sbatch", f"--job-name={self.handle}", *fixed, *self._options]
        done = _slurm(command, _script(self._folder))
        if done.returncode != 0:
            raise KembenchError(f"Slurm refused the job: {one_line(done.stderr, 500)}")

    def ended(self) -> str | None:
        if time.monotonic() - self._asked > SQUEUE_SECONDS:
            self._ask()
        return _SLURM_ENDS.get(self._state) if self._state != "GONE" else "the Slurm job has ended"

    def _ask(self) -> None:
        self._asked = time.monotonic()
        # Without --all, even one's own job is not shown in a hidden partition.
        shown = ["--all", "--noheader", "--states=all", f"--name={self.handle}", "--format=%T %i %R"]
        done = _slurm(["squeue", *shown])
        if done.returncode != 0:
            return  # The controller is away for now, and the job runs on.
        state, _, rest = (done.stdout.strip() or "GONE").partition(" ")
        number, _, where = rest.partition(" ")
        if state != self._state and state == "PENDING":
            self._progress.say(f"Slurm job {number} is waiting {where}".removesuffix(" (None)"))
        elif state != self._state and state == "RUNNING":
            self._progress.say(f"Slurm job {number} runs on {where}")
        self._state = state

    def interrupt(self) -> None:
        """Cancels a job that waits, and lets one that runs hand in what it has."""
        _slurm(["scancel", f"--name={self.handle}", "--state=PENDING"])
        _slurm(["scancel", f"--name={self.handle}", "--state=RUNNING", "--batch", "--signal=INT"])
        self._ask()

    def kill(self) -> None:
        _slurm(["scancel", f"--name={self.handle}"])


def _slurm(command: list[str], given: str = "") -> subprocess.CompletedProcess[str]:
    # A user's defaults for these two could hide the job or aim at others.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(
            command, input=given, env=environment, capture_output=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise KembenchError(f"Slurm's `{command[0]}` is not on the PATH") from None
