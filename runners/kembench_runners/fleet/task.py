"""One job on a worker: measure, keep the run file, and deliver it. It needs no database."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.runfile import RunFile
from kembench_runners import journal
from kembench_runners.client import patiently
from kembench_runners.execute import Delivery, Measure, carry_out
from kembench_runners.journal import Ticket
from kembench_runners.protocol.attempt import Attempt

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
    """Runs a job in a thread. Its run waits in `folder` until the queue has recorded its delivery.

    So a job that is taken up again continues from its journal, or sends the same bytes, which the service
    stores once.
    """

    def __init__(
        self,
        ticket: Ticket,
        sources: Sequence[bytes] | None,
        folder: Path,
        measure: Measure,
        deliver: Deliver,
    ) -> None:
        super().__init__(daemon=True)
        self.status = Status()
        self.ending: Ending | None = None
        self._ticket, self._measure, self._deliver = ticket, measure, deliver
        self._kept = folder / f"{ticket.key}.json.gz"
        self._attempt = Attempt(self.status, sources=sources)

    def cancel(self) -> None:
        self._attempt.cancelled.set()
        self.join(CANCEL_SECONDS)

    def forget(self) -> None:
        """Deletes the job's journal, and its run if that was delivered."""
        journal.drop(self._ticket.key)
        if self.ending and self.ending.run:
            self._kept.unlink(missing_ok=True)

    def run(self) -> None:
        try:
            self.ending = self._send(self._result())
        except KembenchError as error:
            self.ending = Ending(False, str(error))
        except Exception as error:  # One job's surprise must not end the worker.
            self.ending = Ending(False, f"{type(error).__name__}: {error}")

    def _result(self) -> RunFile:
        with suppress(runfile.BadRunFile):
            return runfile.read(self._kept)
        ticket, attempt, delivery = self._ticket, self._attempt, Delivery(self._kept, store=False)
        # Launches that cannot be continued, such as those of another compiler, are measured again.
        with suppress(runfile.BadRunFile, UsageError):
            if earlier := journal.launches(ticket.key):
                attempt.earlier = earlier
                return carry_out(ticket, self._measure, attempt, delivery).file
        attempt.earlier = None
        return carry_out(ticket, self._measure, attempt, delivery).file

    def _send(self, file: RunFile) -> Ending:
        try:
            patiently(lambda: self._deliver(file), math.inf, self._waiting, self._pause)
        except KembenchError as error:
            return Ending(False, f"{error}; the worker keeps the run, and a retry sends it again")
        failed = [row for row in file.run.rows if row.failure == "failed"]
        summary = f"{len(failed)} of {len(file.run.rows)} rows failed: {failed[0].reason}" if failed else ""
        problem = self._attempt.stopped or summary
        return Ending(not problem, problem, file.id)

    def _waiting(self, why: str) -> None:
        self.status.say(f"Measured; waiting for the service: {why}")

    def _pause(self, seconds: float) -> None:
        if self._attempt.cancelled.wait(min(seconds, LONGEST_PAUSE)):
            raise KembenchError("cancelled")
