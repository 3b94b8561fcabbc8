"""Reads the fleet's machines and jobs. They live in PostgreSQL's schema `queue`; SQLite has no fleet."""

import re
from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy import text

from kembench_results.format.model import Record
from kembench_results.store import Database, NotFound

OFFLINE_SECONDS = 30
MAX_LISTED = 1000
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$"

JobState = Literal["queued", "running", "cancelling", "done", "failed", "cancelled"]


class FleetMachine(Record):
    name: str
    state: Literal["idle", "busy", "offline"]
    heartbeat: datetime
    silent_seconds: float = Field(description="Since the last heartbeat, by the database's clock")
    cpu: str
    architecture: str
    features: tuple[str, ...]
    mode: Literal["container", "in-place"]
    version: str
    queued: int


class FleetJob(Record):
    id: int
    machine: str
    work: str
    state: JobState
    attempts: int = Field(description="How often a worker has started it")
    created: datetime
    changed: datetime
    run: str | None = Field(description="Id of the run that it produced")
    message: str = Field(description="Its progress while it runs, or why it failed")


class FleetMachines(Record):
    machines: list[FleetMachine]


class FleetJobs(Record):
    jobs: list[FleetJob]


_MACHINES = """
SELECT name, cpu, architecture, features, mode, version, last_heartbeat AS heartbeat,
       extract(epoch FROM now() - last_heartbeat)::float AS silent_seconds,
       CASE WHEN stopped OR last_heartbeat < now() - make_interval(secs => :offline) THEN 'offline'
            WHEN EXISTS (SELECT FROM queue.procrastinate_jobs WHERE queue_name = name AND status = 'doing')
            THEN 'busy' ELSE 'idle' END AS state,
       (SELECT count(*) FROM queue.procrastinate_jobs WHERE queue_name = name AND status = 'todo') AS queued
FROM queue.machines JOIN queue.procrastinate_workers AS worker ON worker.id = worker_id
ORDER BY name
"""

_JOBS = """
SELECT job.*, run, coalesce(message, '') AS message, events.*
FROM (
    SELECT * FROM (
        SELECT id, queue_name AS machine, coalesce(args ->> 'work', '') AS work,
               CASE WHEN status = 'todo' THEN 'queued'
                    WHEN status = 'doing' AND abort_requested THEN 'cancelling'
                    WHEN status = 'doing' THEN 'running'
                    WHEN status = 'succeeded' THEN 'done'
                    WHEN status = 'failed' THEN 'failed'
                    ELSE 'cancelled' END AS state
        FROM queue.procrastinate_jobs
    ) AS named
    WHERE id = coalesce(CAST(:id AS bigint), id)
      AND machine = coalesce(CAST(:machine AS text), machine)
      AND state = coalesce(CAST(:state AS text), state)
    ORDER BY id DESC LIMIT :limit
) AS job
LEFT JOIN queue.outcomes ON job_id = job.id,
LATERAL (
    SELECT min(at) AS created, max(at) AS changed, count(*) FILTER (WHERE type = 'started') AS attempts
    FROM queue.procrastinate_events WHERE job_id = job.id
) AS events
ORDER BY job.id DESC
"""


def machines(database: Database) -> list[FleetMachine]:
    if not database.is_postgresql:
        return []
    with database.reading() as connection:
        rows = connection.execute(text(_MACHINES), {"offline": OFFLINE_SECONDS}).mappings()
        return [FleetMachine.model_validate(dict(row)) for row in rows]


def jobs(
    database: Database,
    *,
    number: int | None = None,
    machine: str | None = None,
    state: JobState | None = None,
    limit: int = 100,
) -> list[FleetJob]:
    """The newest first."""
    if not database.is_postgresql or (machine and not re.fullmatch(NAME_PATTERN, machine)):
        return []
    values = {"id": number, "machine": machine, "state": state, "limit": min(limit, MAX_LISTED)}
    with database.reading() as connection:
        rows = connection.execute(text(_JOBS), values).mappings()
        return [FleetJob.model_validate(dict(row)) for row in rows]


def job(database: Database, number: int) -> FleetJob:
    found = jobs(database, number=number) if 0 < number < 2**63 else []
    if not found:
        raise NotFound(f"there is no job {number}")
    return found[0]
