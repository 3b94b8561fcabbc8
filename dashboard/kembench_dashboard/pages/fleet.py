"""The fleet: its machines, their heartbeats and their jobs."""

from typing import cast, get_args

from kembench_dashboard import links
from kembench_dashboard.page import Choice, Page, PageRequest, PageTable, Route
from kembench_results.fleet import records
from kembench_results.fleet.records import JobState
from kembench_results.fleet.tables import jobs_table, machines_table

SHOWN_JOBS = 200


def view(request: PageRequest) -> Page:
    database = request.cached.store.database
    machines = records.machines(database)
    if not machines:
        return Page("Fleet", "fleet_empty.html", context={"postgresql": database.is_postgresql})
    names = [machine.name for machine in machines]
    name, state = request.one_of("machine", names), request.one_of("state", get_args(JobState))
    jobs = records.jobs(database, machine=name or None, state=cast(JobState, state) or None, limit=SHOWN_JOBS)
    online = sum(machine.state != "offline" for machine in machines)
    lead = f"Machines online: {online} of {len(machines)}."
    if len(jobs) == SHOWN_JOBS:
        lead += f" The newest {SHOWN_JOBS} jobs are shown."
    elif not jobs:
        lead += " No job matches." if name or state else " The command kembench job add queues a job."

    def choice(parameter: str, options: list[str], value: str) -> Choice:
        texts = {"": "all"} | {option: option for option in options}
        return Choice(
            parameter, f"Jobs by {parameter}", texts, value, lambda to: request.url(**{parameter: to})
        )

    tables = [machines_table(machines), *([jobs_table(jobs, links.run)] if jobs else [])]
    return Page(
        "Fleet",
        lead=lead,
        tables=[PageTable(table) for table in tables],
        choices=[choice("machine", names, name), choice("state", list(get_args(JobState)), state)],
    )


ROUTES = [Route("/fleet", view, ("machine", "state"), menu="Fleet", live=True)]
