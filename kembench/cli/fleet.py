"""`worker` and `job`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kembench.cli import options as o
from kembench.cli.output import note
from kembench_results.errors import UsageError

if TYPE_CHECKING:
    from kembench_results.fleet.records import FleetJob
    from kembench_runners.fleet.admin import Fleet
    from kembench_runners.fleet.remote import RemoteFleet

commands = typer.Typer()
worker = typer.Typer()
job = typer.Typer(help="Queue, list, retry and cancel the fleet's jobs.", no_args_is_help=True)
commands.add_typer(worker, name="worker")
commands.add_typer(job, name="job")

Server = Annotated[
    str | None,
    typer.Option(
        envvar="KEMBENCH_SERVER",
        metavar="URL",
        help="Go through this service, with KEMBENCH_TOKEN, instead of KEMBENCH_DATABASE_URL.",
    ),
]
Numbers = Annotated[list[int], typer.Argument(metavar="JOB", min=1, help="Numbers from `job list`.")]


@worker.callback(invoke_without_command=True)
def work(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Option(envvar="KEMBENCH_WORKER_NAME", help="This machine's name in the fleet.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(envvar="KEMBENCH_SERVER", metavar="URL", help="Where the runs go.")
    ] = None,
    cpu: o.Cpu = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Start no containers. The default inside the runner image.")
    ] = False,
) -> None:
    """Register this machine and measure the jobs queued for it."""
    if context.invoked_subcommand:
        return
    if not name or not server:
        raise UsageError("a worker needs --name and --server, or KEMBENCH_WORKER_NAME and KEMBENCH_SERVER")
    import signal
    import threading
    import time

    from kembench_runners.fleet.setup import make_worker

    def log(message: str) -> None:
        print(time.strftime("%Y-%m-%d %H:%M:%S"), message, file=sys.stderr, flush=True)

    ready = make_worker(name, server, cpu=cpu, in_place=in_place, log=log)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # In a thread, because the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    ready.serve(stop)


@worker.command()
def grant(role: Annotated[str, typer.Option(help="The role's name.")] = "kembench_worker") -> None:
    """Make the database role for workers, with the password in KEMBENCH_WORKER_PASSWORD."""
    import os

    _local().grant(role, os.environ.get("KEMBENCH_WORKER_PASSWORD", ""))
    note(f"The role {role} reaches the queue, and nothing else.")


@worker.command()
def forget(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Remove a retired machine and cancel its jobs. Its runs stay."""
    _local().forget(name)


@worker.command("list")
def list_workers(server: Server = None, as_json: o.Json = False) -> None:
    """List the machines and their heartbeats."""
    from kembench_results.fleet.records import FleetMachines
    from kembench_results.fleet.tables import machines_table
    from kembench_results.render.terminal import show

    machines = _fleet(server).machines()
    if as_json:
        print(FleetMachines(machines=machines).model_dump_json(indent=2))
    else:
        show([machines_table(machines)])


@job.command()
def add(
    selectors: o.Selectors = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="A suite or its file, instead of selectors.")
    ] = None,
    paths: o.Paths = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Measure again what this holds.")
    ] = None,
    machine: Annotated[list[str] | None, typer.Option(metavar="NAME", help="On this machine.")] = None,
    feature: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="On every machine with this CPU feature.")
    ] = None,
    all_machines: Annotated[bool, typer.Option("--all", help="On every machine.")] = False,
    operation: o.Operations = None,
    cc: Annotated[str | None, typer.Option(help="The compiler.")] = None,
    cflags: Annotated[str | None, typer.Option(help="Its flags.")] = None,
    effort: Annotated[Literal["quick", "default", "thorough"], typer.Option()] = "default",
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when all have ended; 1 unless all are done.")
    ] = False,
    server: Server = None,
    as_json: o.Json = False,
) -> None:
    """Queue one job for each chosen machine. Your own folders and suites go along, and run in a container."""
    from pydantic import ValidationError

    from kembench.cli.bars import Lines
    from kembench_results import suites
    from kembench_results.textfile import explain
    from kembench_runners.artifact import archive
    from kembench_runners.fleet.admin import FleetRequest, finished
    from kembench_runners.fleet.packed_job import PackedJob
    from kembench_runners.jobs import make_job

    what: dict[str, Any] = {"suite": suite, "operations": operation or (), "effort": effort}
    if bundle:
        if any((selectors, suite, paths, operation, cc, cflags)):
            raise UsageError("a bundle says itself what to measure; give only the machines and --effort")
        with archive.opened(bundle) as opened:
            what = {"bundle": PackedJob.of(opened.job.model_copy(update={"effort": effort}), Lines().say)}
    elif paths or (suite and suite.lower() not in suites.names()):
        what |= {"cc": [cc] if cc else None, "cflags": None if cflags is None else [cflags]}
        what = {"bundle": PackedJob.of(make_job(selectors, paths=paths, **what), Lines().say)}
    else:
        what |= {"selectors": selectors or (), "cc": cc, "cflags": cflags}
    try:
        order = FleetRequest(
            machines=tuple(machine or ()), features=tuple(feature or ()), all_machines=all_machines, **what
        )
    except ValidationError as error:
        raise UsageError(str(explain(error, "job add"))) from None
    fleet = _fleet(server)
    jobs = fleet.add(order)
    if wait:
        note(f"Waiting for job {', '.join(str(each.id) for each in jobs)}")
        jobs = [finished(fleet.job, each.id) for each in jobs]
    _show(jobs, as_json)
    if wait and any(each.state != "done" for each in jobs):
        raise typer.Exit(1)


@job.command("list")
def list_jobs(
    machine: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    state: Annotated[
        Literal["queued", "running", "cancelling", "done", "failed", "cancelled"] | None, typer.Option()
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 100,
    server: Server = None,
    as_json: o.Json = False,
) -> None:
    """List jobs, the newest first."""
    _show(_fleet(server).jobs(machine, state, limit), as_json)


@job.command()
def retry(numbers: Numbers, server: Server = None, as_json: o.Json = False) -> None:
    """Queue failed or cancelled jobs again."""
    _show(list(map(_fleet(server).retry, numbers)), as_json)


@job.command()
def cancel(numbers: Numbers, server: Server = None, as_json: o.Json = False) -> None:
    """Cancel queued jobs, and stop running ones."""
    _show(list(map(_fleet(server).cancel, numbers)), as_json)


def _local() -> "Fleet":
    from kembench_results.store import Database
    from kembench_runners.fleet.admin import Fleet

    return Fleet(Database())


def _fleet(server: str | None) -> "Fleet | RemoteFleet":
    from kembench_runners.fleet.remote import RemoteFleet

    return RemoteFleet(server) if server else _local()


def _show(jobs: Sequence["FleetJob"], as_json: bool) -> None:
    from kembench_results.fleet.records import FleetJobs
    from kembench_results.fleet.tables import jobs_table
    from kembench_results.render.terminal import show

    if as_json:
        print(FleetJobs(jobs=list(jobs)).model_dump_json(indent=2))
    else:
        show([jobs_table(jobs)])
