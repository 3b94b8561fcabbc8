"""One job on a worker: measure, keep the run file, and deliver it. It needs no database."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_results.format.runfile import RunFile
from kembench_runners.client import patiently
from kembench_runners.protocol.attempt import Attempt

Measure = Callable[[Job, Attempt], Run]
Deliver = Callable[[RunFile], object]

LONGEST_PAUSE = 600.0
# Below the silence that marks a machine offline. A task may be stuck behind another run's lock.
CANCEL_SECONDS = 15.0


@dataclass(frozen=True)
class Ending:
    succeeded: bool
    message: str = ""
    run: str | None = None


class Status(Progress):
    """The latest news, as one line."""

    def __init__(self) -> None:
        self.text = "Starting"
        self._stage = ("", 0.0)

    def stage(self, name: str, total: float) -> None:
        self._stage = (name, total)
        self.text = name

    def reach(self, done: float) -> None:
        name, total = self._stage
        self.text = f"{name}: {min(done / total, 1):.0%}" if total else name

    def say(self, text: str) -> None:
        self.text = text


class Task(threading.Thread):
    """The run waits in `kept` until the queue has recorded its delivery.

    So a job that is taken up again sends the same bytes, and the service stores them once.
    """

    def __init__(
        self, job: Job, sources: Sequence[bytes] | None, kept: Path, measure: Measure, deliver: Deliver
    ) -> None:
        super().__init__(daemon=True)
        self.kept = kept
        self.status = Status()
        self.ending: Ending | None = None
        self._job = job
        self._measure = measure
        self._deliver = deliver
        self._attempt = Attempt(self.status, sources=sources)

    def cancel(self) -> None:
        self._attempt.cancelled.set()
        self.join(CANCEL_SECONDS)

    def run(self) -> None:
        try:
            self.ending = self._send(self._result())
        except KembenchError as error:
            self.ending = Ending(False, str(error))
        except Exception as error:  # One job's surprise must not end the worker.
            self.ending = Ending(False, f"{type(error).__name__}: {error}")

    def _result(self) -> RunFile:
        try:
            return runfile.read(self.kept)
        except runfile.BadRunFile:
            pass
        file = runfile.pack(self._measure(self._job, self._attempt))
        file.write(self.kept)
        return file

    def _send(self, file: RunFile) -> Ending:
        try:
            patiently(lambda: self._deliver(file), math.inf, self._waiting, self._pause)
        except KembenchError as error:
            return Ending(False, f"{error}; the worker keeps the run, and a retry sends it again")
        failed = [row for row in file.run.rows if row.failure == "failed"]
        summary = f"{len(failed)} of {len(file.run.rows)} rows failed: {failed[0].reason}" if failed else ""
        return Ending(not failed, summary, file.id)

    def _waiting(self, why: str) -> None:
        self.status.say(f"Measured; waiting for the service: {why}")

    def _pause(self, seconds: float) -> None:
        if self._attempt.cancelled.wait(min(seconds, LONGEST_PAUSE)):
            raise KembenchError("cancelled")
