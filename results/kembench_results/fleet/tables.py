"""The fleet's machines and jobs as tables, for the terminal and the dashboard."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from kembench_results.fleet.records import OFFLINE_SECONDS, FleetJob, FleetMachine
from kembench_results.format.model import one_line
from kembench_results.format.runfile import SHORT_ID
from kembench_results.tables import Cell, Column, Section, Table
from kembench_results.tables.model import Tone

# Those that back ends ask for. A CPU has a hundred more, which the API lists.
_NOTABLE = ("avx2", "avx512f", "aes", "vaes", "sha_ni", "asimd", "sha3", "sve", "sve2")
_TONES: dict[str, Tone] = {"failed": "bad", "offline": "bad", "cancelled": "muted", "cancelling": "muted"}


def machines_table(machines: Sequence[FleetMachine]) -> Table:
    columns = [
        *map(Column, ("Machine", "State", "Last heartbeat")),
        Column("Queued", numeric=True),
        Column("CPU", wraps=True),
        Column("Features", wraps=True),
        *map(Column, ("Measures", "Version")),
    ]
    rows = [
        [
            Cell(one_line(machine.name), strong=True),
            Cell(machine.state, tone=_TONES.get(machine.state)),
            Cell(_ago(machine.silent_seconds)),
            Cell(str(machine.queued), machine.queued),
            Cell(one_line(machine.cpu)),
            Cell(" ".join(feature for feature in _NOTABLE if feature in machine.features)),
            Cell("in a container" if machine.mode == "container" else "in place"),
            Cell(one_line(machine.version)),
        ]
        for machine in machines
    ]
    note = f"A machine is offline once its worker has stopped, or has been silent for {OFFLINE_SECONDS} s."
    return Table("Machines", columns, [Section(rows)], [note], name="fleet-machines")


def jobs_table(jobs: Sequence[FleetJob], address: Callable[[str], str] = lambda _: "") -> Table:
    """`address` gives the link for a run's id."""
    columns = [
        Column("Job", numeric=True),
        Column("Machine"),
        Column("Work", wraps=True),
        Column("State"),
        Column("Attempts", numeric=True),
        Column("Changed", unit="UTC"),
        Column("Run"),
        Column("Message", wraps=True),
    ]
    rows = [
        [
            Cell(str(job.id), job.id),
            Cell(one_line(job.machine)),
            Cell(one_line(job.work)),
            Cell(job.state, tone=_TONES.get(job.state)),
            Cell(str(job.attempts), job.attempts),
            Cell(_time(job.changed)),
            Cell(job.run[:SHORT_ID], link=address(job.run)) if job.run else Cell(),
            Cell(one_line(job.message, 300)),
        ]
        for job in jobs
    ]
    return Table("Jobs", columns, [Section(rows)], name="fleet-jobs")


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}"


def _ago(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{max(seconds, 0):.0f} s ago"
