"""The fleet through a service's API, for an administrator who has a token but no way to the database."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kembench_results.errors import KembenchError
from kembench_results.fleet.records import FleetJob, FleetJobs, FleetMachine, FleetMachines, JobState
from kembench_runners.client import Service
from kembench_runners.fleet.admin import FleetRequest

Model = TypeVar("Model", bound=BaseModel)


class RemoteFleet:
    """Offers the methods of `Fleet` over HTTP."""

    def __init__(self, url: str) -> None:
        self._service = Service(url)

    def machines(self) -> list[FleetMachine]:
        return self._call(FleetMachines, "GET", "machines").machines

    def jobs(
        self, machine: str | None = None, state: JobState | None = None, limit: int = 100
    ) -> list[FleetJob]:
        given = {"machine": machine, "state": state, "limit": limit}
        return self._call(FleetJobs, "GET", "jobs", params={k: v for k, v in given.items() if v}).jobs

    def job(self, number: int) -> FleetJob:
        return self._call(FleetJob, "GET", f"jobs/{number}")

    def add(self, order: FleetRequest) -> list[FleetJob]:
        return self._call(FleetJobs, "POST", "jobs", json=order.model_dump(mode="json")).jobs

    def retry(self, number: int) -> FleetJob:
        return self._call(FleetJob, "POST", f"jobs/{number}/retry")

    def cancel(self, number: int) -> FleetJob:
        return self._call(FleetJob, "POST", f"jobs/{number}/cancel")

    def _call(self, model: type[Model], method: str, path: str, **options: Any) -> Model:
        _, answer = self._service.call(method, f"/fleet/{path}", **options)
        try:
            return model.model_validate(answer)
        except ValidationError:
            raise KembenchError(
                f"{self._service.url} runs a version of kembench that this one cannot read"
            ) from None
