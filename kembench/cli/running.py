"""`run`, and the other end of its round trips."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from kembench.cli import options as o

if TYPE_CHECKING:
    from kembench_runners.execute import Executed

commands = typer.Typer()
INTERRUPTED = 130


def conclude(executed: "Executed") -> None:
    """Prints what went wrong, after the tables, and sets the exit status."""
    run = executed.file.run
    failed = dict.fromkeys(row.build for row in run.rows if row.failure == "failed")
    for build in (run.builds[index] for index in failed):
        print_log(f"{build.variant}/{build.backend} ({build.toolchain.name})", build.log)
    for problem in executed.problems:
        print(f"error: {problem}", file=sys.stderr)
    if run.interrupted:
        print("Interrupted: the run holds what was finished.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED)
    if executed.failed:
        raise typer.Exit(1)


def print_log(name: str, log: str, limit: int = 30) -> None:
    """A build's own output, without the control characters that it could use on a terminal."""
    from kembench_results.format.model import printable

    lines = [printable(line) for line in log.strip().splitlines()]
    if lines:
        rest = [f"... and {len(lines) - limit} more lines"] if len(lines) > limit else []
        print("\n  ".join([f"Output of {name}:", *lines[:limit], *rest]), file=sys.stderr)


@commands.command()
@o.grouped
def run(
    how: o.Measuring,
    selectors: o.Selectors = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="Measure what a suite or its file needs.")
    ] = None,
    operations: o.Operations = None,
    unit: o.Unit = None,
    out: o.RunOut = None,
) -> None:
    """Build, check, time and store; then print the table. Without a selector: ML-KEM."""
    from typing import get_args

    from kembench_results.errors import unknown
    from kembench_results.format import model
    from kembench_results.render import terminal
    from kembench_results.tables.standard import run_table
    from kembench_results.tables.view import RunView
    from kembench_runners import jobs

    if unit and unit not in get_args(model.Unit):
        raise unknown("unit", unit, get_args(model.Unit))
    job = how.job(jobs.or_default(selectors, suite, how.paths), operations=operations, suite=suite)
    executed = how.execute(job, out)
    terminal.show([run_table(RunView.of(executed.file, unit=unit))])
    conclude(executed)


@commands.command()
def peer(
    selectors: o.Selectors = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 7433,
    paths: o.Paths = None,
    timeout: o.Timeout = o.TIMEOUT,
    cpu: o.Cpu = None,
) -> None:
    """Serve the other end of `run --peer`, until Ctrl-C. Without a selector: ML-KEM."""
    from kembench.cli import bars
    from kembench_harness import pipeline
    from kembench_runners import jobs

    job = jobs.make_job(jobs.or_default(selectors, paths), paths=paths, timeout=timeout, cpu=cpu)
    pipeline.serve_exchanges(job, host, port, bars.Lines())
