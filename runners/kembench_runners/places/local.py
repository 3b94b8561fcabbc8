"""Runs a job on this machine: in this process, or in a child."""

import sys

from kembench_harness import pipeline
from kembench_harness.job import Job
from kembench_harness.pipeline import Outcomes
from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_runners.protocol import actions, results
from kembench_runners.protocol.attempt import Attempt
from kembench_runners.protocol.session import Deadline, Reply, Session
from kembench_runners.protocol.wire import ENTRY, Action


class ThisProcess:
    def measure(self, job: Job, attempt: Attempt) -> Run:
        def keep(run: Run) -> None:
            if attempt.keep:
                attempt.keep(run.model_dump_json().encode())

        actions.require_confinement(job)
        return pipeline.measure(job, attempt.progress, attempt.earlier, keep)

    def check(self, job: Job, attempt: Attempt, action: Action = "check") -> Outcomes:
        actions.require_confinement(job)
        return actions.outcomes(action, job, attempt.progress)


class Child:
    """A child process can be cancelled, ends with its parent and is given no secret."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds

    def measure(self, job: Job, attempt: Attempt) -> Run:
        return runfile.parse(self._ask("measure", job, attempt).result, "the result").run

    def check(self, job: Job, attempt: Attempt, action: Action = "check") -> Outcomes:
        return results.outcomes(self._ask(action, job, attempt), Session.subject)

    def _ask(self, action: Action, job: Job, attempt: Attempt) -> Reply:
        with Session([sys.executable, *ENTRY], attempt) as session:
            session.send(*attempt.frames(action, job, contained=False))
            return session.reply(Deadline(self._seconds) if self._seconds else None)
