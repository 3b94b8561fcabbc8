"""The fleet's routes. Anyone may look, as on the dashboard; a change needs an admin's token."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from kembench_api.access import Admin, Stored
from kembench_results.fleet import records
from kembench_results.fleet.records import (
    MAX_LISTED,
    NAME_PATTERN,
    FleetJob,
    FleetJobs,
    FleetMachines,
    JobState,
)
from kembench_runners.fleet.admin import Fleet, FleetRequest

router = APIRouter(prefix="/fleet", tags=["fleet"])

Number = Annotated[int, Path(ge=1, lt=2**53)]


@router.get("/machines")
def list_fleet_machines(store: Stored) -> FleetMachines:
    """The machines whose workers have registered."""
    return FleetMachines(machines=records.machines(store.database))


@router.get("/jobs")
def list_jobs(
    store: Stored,
    machine: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None,
    state: JobState | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_LISTED)] = 100,
) -> FleetJobs:
    """The newest first."""
    return FleetJobs(jobs=records.jobs(store.database, machine=machine, state=state, limit=limit))


@router.get("/jobs/{number}")
def get_job(store: Stored, number: Number) -> FleetJob:
    """One job, with its progress or its run."""
    return records.job(store.database, number)


@router.post("/jobs", status_code=201)
def add_jobs(store: Stored, _: Admin, order: FleetRequest) -> FleetJobs:
    """Queues one job for each machine that the order chooses."""
    return FleetJobs(jobs=Fleet(store.database).add(order))


@router.post("/jobs/{number}/retry")
def retry_job(store: Stored, _: Admin, number: Number) -> FleetJob:
    """Queues a failed or cancelled job again."""
    return Fleet(store.database).retry(number)


@router.post("/jobs/{number}/cancel")
def cancel_job(store: Stored, _: Admin, number: Number) -> FleetJob:
    """Cancels a queued job, or has the worker stop a running one."""
    return Fleet(store.database).cancel(number)
