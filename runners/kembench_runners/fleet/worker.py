"""A worker: takes its machine's jobs from the queue, one at a time, and outlasts outages.

Procrastinate's own worker exits, or stops its heartbeat, when the database is away for long. This loop
drives the same job manager, and measures on while it reconnects.
"""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from procrastinate.jobs import Job as QueuedJob
from procrastinate.jobs import Status
from pydantic import BaseModel, Field, ValidationError

from kembench_harness.job import Job
from kembench_results.format.model import Machine
from kembench_results.store import Database, DatabaseError
from kembench_results.textfile import explain
from kembench_runners.execute import Measure
from kembench_runners.fleet.packed_job import PackedJob
from kembench_runners.fleet.queue import Queue, connect
from kembench_runners.fleet.task import Deliver, Ending, Task
from kembench_runners.journal import Ticket

MAX_ATTEMPTS = 3


class _Arguments(BaseModel):
    job: Job
    key: str = Field(pattern=r"^[0-9a-f]{32}$")
    bundle: PackedJob | None = None


@dataclass(frozen=True)
class Registration:
    name: str
    machine: Machine
    mode: Literal["container", "in-place"]
    version: str


@dataclass(frozen=True)
class _Held:
    number: int
    queued: QueuedJob
    task: Task


@dataclass
class FleetWorker:
    """`folder` holds the runs that are not delivered yet, and a file that each heartbeat touches."""

    identity: Registration
    database: Database
    folder: Path
    measure: Measure
    deliver: Deliver
    log: Callable[[str], None]
    heartbeat: float = 2.0
    _held: _Held | None = None
    _said: str = ""

    def serve(self, stop: threading.Event) -> None:
        """Works until `stop` is set. Only the first connection must succeed, so a wrong setting shows."""
        connected_before = False
        try:
            while not stop.is_set():
                try:
                    with connect(self.database) as queue:
                        queue.sql.execute("SELECT FROM machines LIMIT 1")
                        connected_before = True
                        self._session(queue, stop)
                except DatabaseError as error:
                    if not connected_before:
                        raise
                    self._say(f"{error}; trying again")
                stop.wait(self.heartbeat)
        finally:
            self._drop()

    def _session(self, queue: Queue, stop: threading.Event) -> None:
        name = self.identity.name
        # The lock ends with the connection, so its holder knows that no other worker has this name.
        claim = queue.sql.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", (f"fleet {name}",))
        if claim.fetchone() != (True,):
            self._say(f"another worker is connected as {name}; waiting for it to go")
            return
        worker = self._register(queue)
        self._say(f"{name} is waiting for jobs")
        self._recover(queue)
        while not stop.is_set():
            asyncio.run(queue.jobs.update_heartbeat(worker))
            (self.folder / "heartbeat").touch()
            if self._held:
                self._follow(queue, self._held)
            if not self._held:
                self._take(queue, worker)
            stop.wait(self.heartbeat)
        self._leave(queue)

    def _register(self, queue: Queue) -> int:
        name, machine = self.identity.name, self.identity.machine
        with queue.sql.transaction():
            known = queue.sql.execute("SELECT worker_id FROM machines WHERE name = %s", (name,)).fetchone()
            worker: int = known[0] if known else asyncio.run(queue.jobs.register_worker())
            facts = (machine.cpu, machine.architecture, list(machine.features))
            queue.sql.execute(
                "INSERT INTO machines (name, worker_id, cpu, architecture, features, mode, version, stopped)"
                " VALUES (%s, %s, %s, %s, %s, %s, %s, false) ON CONFLICT (name) DO UPDATE"
                " SET cpu = excluded.cpu, architecture = excluded.architecture, features = excluded.features,"
                " mode = excluded.mode, version = excluded.version, stopped = false",
                (name, worker, *facts, self.identity.mode, self.identity.version),
            )
        return worker

    def _recover(self, queue: Queue) -> None:
        """Queues again, or gives up, the jobs that a worker of this name held when it died."""
        for job in queue.jobs.list_jobs(queue=self.identity.name, status=Status.DOING.value):
            if job.id is None or (self._held and _same_attempt(job, self._held.queued)):
                continue
            if job.abort_requested:
                self._finish(queue, job.id, Status.ABORTED, Ending(False))
            elif job.attempts + 1 >= MAX_ATTEMPTS:
                reason = f"its worker died; given up after {job.attempts + 1} attempts"
                self._finish(queue, job.id, Status.FAILED, Ending(False, reason))
            else:
                self._say(f"job {job.id}: its worker died; queued again")
                asyncio.run(queue.jobs.retry_job(job))

    def _take(self, queue: Queue, worker: int) -> None:
        queued = asyncio.run(queue.jobs.fetch_job([self.identity.name], worker))
        if queued is None or queued.id is None:
            return
        try:
            arguments = _Arguments.model_validate(queued.task_kwargs)
        except ValidationError as error:
            reason = f"{explain(error, 'the job')}; is this worker older than the service?"
            self._finish(queue, queued.id, Status.FAILED, Ending(False, reason))
            return
        if reason := self._objection(arguments):
            self._finish(queue, queued.id, Status.FAILED, Ending(False, reason))
            return
        sources = arguments.bundle.archives if arguments.bundle else None
        on = "docker" if self.identity.mode == "container" else "local"
        task = Task(
            Ticket(job=arguments.job, on=on, key=arguments.key),
            sources,
            self.folder,
            self.measure,
            self.deliver,
        )
        self._held = _Held(queued.id, queued, task)
        self._say(f"job {queued.id}: started")
        task.start()

    def _objection(self, arguments: _Arguments) -> str:
        job = arguments.job
        if arguments.bundle and self.identity.mode != "container":
            return "a bundle runs only in a container, but this worker measures in place"
        if job.peer or (not arguments.bundle and (job.paths or any(tree.folder for tree in job.trees))):
            return "a fleet job may not name folders or a peer"
        return ""

    def _follow(self, queue: Queue, held: _Held) -> None:
        # Not through the job manager, which would fetch a bundle at each heartbeat.
        now = queue.sql.execute(
            "SELECT abort_requested FROM procrastinate_jobs"
            " WHERE id = %s AND attempts = %s AND status = 'doing'",
            (held.number, held.queued.attempts),
        ).fetchone()
        ending = held.task.ending
        if now is None:
            self._say(f"job {held.number}: no longer ours")
        elif ending:
            self._finish(queue, held.number, Status.SUCCEEDED if ending.succeeded else Status.FAILED, ending)
        elif now[0]:
            held.task.cancel()
            self._finish(queue, held.number, Status.ABORTED, Ending(False))
        else:
            queue.note(held.number, held.task.status.text)
            return
        self._drop()
        held.task.forget()

    def _finish(self, queue: Queue, number: int, status: Status, ending: Ending) -> None:
        with queue.sql.transaction():
            asyncio.run(queue.jobs.finish_job_by_id_async(number, status, delete_job=False))
            queue.note(number, ending.message, ending.run)
        self._say(f"job {number}: {status.value} {ending.message or ending.run or ''}".rstrip())

    def _leave(self, queue: Queue) -> None:
        if self._held:
            self._follow(queue, self._held)
        if held := self._held:
            self._drop()
            asyncio.run(queue.jobs.retry_job(held.queued))
            queue.note(held.number, "its worker was stopped")
            self._say(f"job {held.number}: handed back")
        queue.sql.execute("UPDATE machines SET stopped = true WHERE name = %s", (self.identity.name,))

    def _drop(self) -> None:
        if self._held:
            self._held.task.cancel()
        self._held = None

    def _say(self, message: str) -> None:
        if message != self._said:
            self.log(message)
        self._said = message


def _same_attempt(one: QueuedJob, other: QueuedJob) -> bool:
    return (one.id, one.attempts) == (other.id, other.attempts)
