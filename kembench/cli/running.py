"""`run`, and the other end of its round trips."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kembench.cli import options as o
from kembench.cli.output import note, show
from kembench_results.errors import UsageError

if TYPE_CHECKING:
    from kembench_results.format.model import Build
    from kembench_runners.execute import Executed

commands = typer.Typer()
INTERRUPTED = 130
MOST_LOGS = 5


def conclude(*ended: "Executed") -> None:
    """Prints what went wrong, after the tables, and sets the exit status."""
    from kembench import listing
    from kembench_results.format.build_key import BuildKey

    for executed in ended:
        run = executed.private
        endings = dict.fromkeys(range(len(run.builds)), ("ok", ""))
        for row in reversed(run.rows):
            if row.failure in ("failed", "unsupported") and endings[row.build][0] != "failed":
                endings[row.build] = (row.failure, row.reason)
        failed = [run.builds[index] for index, (status, _) in endings.items() if status == "failed"]
        print_build_logs(failed, run.machine.label if len(ended) > 1 else "")
        names = (BuildKey.of(build).name for build in run.builds)
        for line in listing.by_cause(
            (name, *ending) for name, ending in zip(names, endings.values(), strict=True)
        ):
            note(line)
        for problem in executed.problems:
            note(f"error: {problem}")
    if any(executed.file.run.interrupted and not executed.stopped for executed in ended):
        note("Interrupted: the run holds what was finished. --resume continues it.")
        raise typer.Exit(INTERRUPTED)
    if any(executed.failed for executed in ended):
        raise typer.Exit(1)


def print_build_logs(failed: Sequence["Build"], place: str) -> None:
    """Prints the output of failed builds, unless so many would push the table out of sight."""
    from kembench_results.format.build_key import BuildKey

    if len(failed) > MOST_LOGS:
        note(f"{len(failed)} builds failed. To see the output of one, check it alone.")
        return
    for build in failed:
        name = f"{BuildKey.of(build).name} ({build.toolchain.name})"
        print_log(f"{name} on {place}" if place else name, build.log)


def print_log(name: str, log: str, limit: int = 30) -> None:
    """Prints a build's own output, without the control characters that it could use on a terminal."""
    from kembench_results.format.model import printable

    lines = [printable(line) for line in log.strip().splitlines()]
    if lines:
        rest = [f"... and {len(lines) - limit} more lines"] if len(lines) > limit else []
        note("\n  ".join([f"Output of {name}:", *lines[:limit], *rest]))


@commands.command()
@o.grouped
def run(
    how: o.Measuring,
    selectors: o.Selectors = None,
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="Measure what a suite or its file needs.")
    ] = None,
    operations: o.Operations = None,
    profile: o.Profile = False,
    unit: o.Unit = None,
    out: o.RunOut = None,
) -> None:
    """Build, check, time and store; then print the table. Without a selector: ML-KEM.

    `run --resume [RUN]` needs no other option. It continues the last unfinished run, or RUN, or measures the
    noisy rows of a finished one again.
    """
    from typing import get_args

    from kembench_results.errors import unknown
    from kembench_results.format import model
    from kembench_runners import jobs, journal

    if unit and unit not in get_args(model.Unit):
        raise unknown("unit", unit, get_args(model.Unit))
    words = selectors or []
    named = len(words) == 1 and journal.is_reference(words[0])
    if how.resume and (named or not (words or suite or operations or profile or _job_flags(how))):
        ended = [_resume(how, words[0] if named else None, out)]
    else:
        job = how.job(
            jobs.or_default(selectors, suite, how.paths), operations=operations, suite=suite, profile=profile
        )
        ended = how.execute_all(job, out)

    from kembench_results.report import Report

    first, *others = (executed.file for executed in ended)
    show(Report(None, first, unit, beside=others).named())
    variants = first.run.variants
    absent = sorted({one.baseline for one in variants.values() if one.baseline} - set(variants))
    if absent and not suite:
        note(f"To see the change against the baseline, select {', '.join(absent[:3])} too, or use `compare`.")
    conclude(*ended)


def _job_flags(how: o.Measuring) -> list[str]:
    """Returns the given flags that a run cannot change when it is continued."""
    return [
        flag
        for flag in how.given()
        if flag not in ("--resume", "--submit", "--effort", "--precision", "--budget")
    ]


def _resume(how: o.Measuring, reference: str | None, out: Path | None) -> "Executed":
    from kembench.cli import bars
    from kembench_runners import execute, journal

    if settled := _job_flags(how):
        raise UsageError(f"a run is continued as it began, so {settled[0]} has no effect")
    asked = how.job()
    changes = {name: getattr(asked, name) for name in journal.EFFORT if f"--{name}" in how.given()}
    with bars.shown() as progress:
        return execute.resume(reference, progress, changes, execute.Delivery(out, how.submit))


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
