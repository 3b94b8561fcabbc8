"""What an administrator does with the fleet: queue, retry and cancel jobs, and let workers in."""

import asyncio
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from procrastinate.jobs import Job as QueuedJob
from procrastinate.jobs import Status
from psycopg import sql
from pydantic import Field, model_validator

from kembench_harness.job import Compiler, Effort, Job
from kembench_results import suites
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.fleet import records
from kembench_results.fleet.records import FleetJob, FleetMachine, JobState
from kembench_results.format.model import Line, Name, Record, one_line
from kembench_results.store import Database
from kembench_runners.fleet.packed_job import PackedJob
from kembench_runners.fleet.queue import TASK, Queue, connect, require_postgresql
from kembench_runners.jobs import make_job

MIN_PASSWORD = 12

_PRIVILEGES = (
    "GRANT USAGE ON SCHEMA queue TO {role}",
    "GRANT SELECT, UPDATE ON procrastinate_jobs TO {role}",
    "GRANT INSERT ON procrastinate_events TO {role}",
    "GRANT USAGE ON SEQUENCE procrastinate_events_id_seq TO {role}",
    "GRANT SELECT, INSERT, UPDATE ON procrastinate_workers, machines, outcomes TO {role}",
    "ALTER ROLE {role} LOGIN PASSWORD {password}",
)

Names = Annotated[tuple[Name, ...], Field(max_length=200, fail_fast=True)]


class WrongState(KembenchError):
    """The job or machine is in no state for the request."""


class FleetRequest(Record):
    """What to measure, and where: on the named machines, on all with the features, or on all."""

    suite: Name | None = Field(None, description="One of the suites that ship with kembench")
    selectors: Names = ()
    operations: Names = ()
    cc: Name | None = None
    cflags: Line | None = None
    effort: Effort = "default"
    machines: Names = ()
    features: Names = Field((), description="As in /proc/cpuinfo; a machine must have them all")
    all_machines: bool = False
    bundle: PackedJob | None = Field(
        None, description="The sender's own job, in place of all that says what to measure"
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.bundle and any((self.suite, self.selectors, self.operations, self.cc, self.cflags)):
            raise ValueError("a bundle says itself what to measure")
        if not self.bundle and bool(self.suite) == bool(self.selectors):
            raise ValueError("give either a suite or selectors")
        if self.suite and self.operations:
            raise ValueError("a suite chooses its own operations")
        if [bool(self.machines), bool(self.features), self.all_machines].count(True) != 1:
            raise ValueError("choose the machines in one way: by name, by feature, or all")
        return self

    def job(self) -> Job:
        if self.bundle:
            return self.bundle.job
        # Only a name: a request must not make the service read a file.
        if self.suite and self.suite not in suites.names():
            raise unknown("suite", self.suite, suites.names())
        job = make_job(self.selectors, suite=self.suite, operations=self.operations, effort=self.effort)
        return job.model_copy(update={"compilers": (Compiler(cc=self.cc, cflags=self.cflags),)})

    def describe(self) -> str:
        if self.bundle:
            job = self.bundle.job
            named = [selector for selection in job.selections for selector in selection.selectors]
            words = ["suite", job.suite.name] if job.suite else named or [path.name for path in job.paths]
            return one_line(f"bundle: {' '.join(words)}", 300)
        what = f"suite {self.suite}" if self.suite else " ".join(self.selectors)
        how = [*self.operations, self.cc, self.cflags, self.effort if self.effort != "default" else None]
        return one_line(f"{what} ({', '.join(filter(None, how))})" if any(how) else what, 300)


def finished(read: Callable[[int], FleetJob], number: int) -> FleetJob:
    """Waits until a job has ended, in whichever way."""
    while (job := read(number)).state in ("queued", "running", "cancelling"):
        time.sleep(1)
    return job


class Fleet:
    def __init__(self, database: Database) -> None:
        require_postgresql(database)
        self._database = database

    def machines(self) -> list[FleetMachine]:
        return records.machines(self._database)

    def jobs(
        self, machine: str | None = None, state: JobState | None = None, limit: int = 100
    ) -> list[FleetJob]:
        return records.jobs(self._database, machine=machine, state=state, limit=limit)

    def job(self, number: int) -> FleetJob:
        return records.job(self._database, number)

    def add(self, order: FleetRequest) -> list[FleetJob]:
        """Queues one job for each machine; all or none. A machine that is offline finds its job later."""
        arguments: dict[str, Any] = {"job": order.job().model_dump(mode="json"), "work": order.describe()}
        if order.bundle:
            arguments["bundle"] = order.bundle.model_dump(mode="json")
        wanted = [
            QueuedJob(
                queue=name,
                lock=name,
                queueing_lock=None,
                task_name=TASK,
                task_kwargs={**arguments, "key": uuid.uuid4().hex},
            )
            for name in self._targets(order)
        ]
        with self._queue() as queue:
            queued = queue.jobs.batch_defer_jobs(wanted)
        return [self.job(job.id) for job in queued if job.id]

    def retry(self, number: int) -> FleetJob:
        self.job(number)
        with self._queue() as queue, queue.sql.transaction():
            # Procrastinate retries only failed jobs, so a cancelled one becomes that first.
            revived = queue.sql.execute(
                "UPDATE procrastinate_jobs SET status = 'failed', abort_requested = false, attempts = 0"
                " WHERE id = %s AND status IN ('failed', 'cancelled', 'aborted')",
                (number,),
            )
            if not revived.rowcount:
                state = self.job(number).state
                raise WrongState(f"job {number} is {state}; only a failed or cancelled job can be retried")
            queue.jobs.retry_job_by_id(number, datetime.now(UTC))
            queue.note(number, "")
        return self.job(number)

    def cancel(self, number: int) -> FleetJob:
        """Cancels jobs. A running one is stopped by its worker, at the next heartbeat."""
        job = self.job(number)
        online = any(m.name == job.machine and m.state != "offline" for m in self.machines())
        with self._queue() as queue, queue.sql.transaction():
            if not queue.jobs.cancel_job_by_id(number, abort=True):
                raise WrongState(f"job {number} is {self.job(number).state} already")
            if not online and queue.jobs.get_job_status(number) == Status.DOING:
                asyncio.run(queue.jobs.finish_job_by_id_async(number, Status.ABORTED, delete_job=False))
                queue.note(number, "")
        return self.job(number)

    def forget(self, name: str) -> None:
        """Removes a retired machine, and cancels the jobs that wait for it. Its runs stay."""
        states = {machine.name: machine.state for machine in self.machines()}
        if name not in states:
            raise unknown("machine", name, states)
        if states[name] != "offline":
            raise WrongState(f"machine {name} is {states[name]}; stop its worker first")
        with self._queue() as queue:
            for job in queue.jobs.list_jobs(queue=name):
                if job.id and job.status in ("todo", "doing"):
                    self.cancel(job.id)
            queue.sql.execute(
                "DELETE FROM procrastinate_workers USING machines WHERE id = worker_id AND name = %s",
                (name,),
            )

    def grant(self, role: str, password: str) -> None:
        """Makes a role that reaches the queue and nothing else, or gives it a new password."""
        if not (0 < len(role.encode()) < 64 and role.isprintable()):
            raise UsageError("a role's name has 1 to 63 printable bytes")
        if len(password) < MIN_PASSWORD:
            raise UsageError(f"set KEMBENCH_WORKER_PASSWORD to at least {MIN_PASSWORD} characters")
        with self._queue() as queue, queue.sql.transaction():
            existing = queue.sql.execute(
                "SELECT rolsuper OR rolcreaterole OR rolcreatedb OR rolname = current_user"
                " FROM pg_roles WHERE rolname = %s",
                (role,),
            ).fetchone()
            if existing is None:
                queue.sql.execute(sql.SQL("CREATE ROLE {}").format(sql.Identifier(role)))
            elif existing[0]:
                raise UsageError(f"role {role} has more rights than a worker should; choose another name")
            # Hashed here, so that the server's log cannot show it.
            hashed = queue.sql.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256")
            for statement in _PRIVILEGES:
                queue.sql.execute(
                    sql.SQL(statement).format(role=sql.Identifier(role), password=hashed.decode())
                )

    def _targets(self, order: FleetRequest) -> list[str]:
        machines = self.machines()
        known = {machine.name: set(machine.features) for machine in machines}
        if not known:
            raise UsageError("no machine has registered; start `kembench worker` on one")
        for name in order.machines:
            if name not in known:
                raise unknown("machine", name, known)
        chosen = order.machines or [name for name in known if known[name] >= set(order.features)]
        if not chosen:
            raise UsageError(f"no machine has {' and '.join(order.features)}")
        if order.bundle:
            bare = [each.name for each in machines if each.name in chosen and each.mode != "container"]
            chosen = [name for name in chosen if name not in bare]
            if bare and (order.machines or not chosen):
                raise UsageError(f"a bundle runs only in a container, but {bare[0]} measures in place")
        return list(dict.fromkeys(chosen))

    def _queue(self) -> AbstractContextManager[Queue]:
        self._database.migrate()
        return connect(self._database)
