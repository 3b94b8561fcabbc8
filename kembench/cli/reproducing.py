"""`reproduce` and `verdicts`: a paper's tables and claims, from our own measurements."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o
from kembench.cli.showing import Backends, emit
from kembench_results.errors import UsageError

commands = typer.Typer()

# The options that say how to measure, and so mean nothing without measuring.
MEASURING = (
    *("extras", "paths", "cc", "cflags", "effort", "precision", "budget"),
    *("timeout", "cpu", "peer", "label", "docker", "submit"),
)


class Image(StrEnum):
    svg = "svg"
    pdf = "pdf"


@commands.command()
def reproduce(
    context: typer.Context,
    suite: Annotated[
        str | None, typer.Argument(help="A suite's name or file; without one, list them.", show_default=False)
    ] = None,
    backends: Backends = None,
    extras: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="EXTRA", help="Also measure this optional part. Repeats."),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="Draw this id, file or `latest`; measure nothing."),
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Print the paper's own figures; measure nothing.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the run file, tables and figures here.")
    ] = None,
    images: Annotated[
        list[Image] | None, typer.Option("--figures", help="With --out, also save figures so. Repeats.")
    ] = None,
    unit: o.Unit = None,
    paths: o.Paths = None,
    cc: o.Cc = None,
    cflags: o.Cflags = None,
    effort: o.EffortOption = o.Effort.default,
    precision: o.Precision = None,
    budget: o.Budget = None,
    timeout: o.Timeout = o.TIMEOUT,
    cpu: o.Cpu = None,
    peer: o.Peer = "",
    label: o.Label = "",
    docker: o.Docker = False,
    submit: o.Submit = None,
) -> None:
    """Measure what a suite needs; print its paper's tables and a verdict on each claim."""
    from typing import get_args

    from kembench_results import suites
    from kembench_results.errors import unknown
    from kembench_results.figures.files import require_kaleido
    from kembench_results.format import model
    from kembench_results.render import terminal
    from kembench_results.suites import folder, lookup
    from kembench_results.suites.report import Report

    if suite is None:
        emit(f"{name:14}{suites.load(name).title}\n" for name in suites.names())
        return
    if run or published:
        _refuse_measuring_options(context, "--run" if run else "--published")
    if unit and unit not in get_args(model.Unit):
        raise unknown("unit", unit, get_args(model.Unit))
    if images and not out:
        raise UsageError("--figures needs --out DIR")
    if images:
        require_kaleido()
    if published:
        if run or out:
            raise UsageError("--published only prints; --out with a run writes the published tables too")
        tables = suites.published_tables(suites.load(suite))
        if not tables:
            raise UsageError(f"{suite} has no published figures")
        terminal.show(tables)
        return

    executed = None
    if run:
        loaded, file = lookup.suite_and_run(suite, run)
    else:
        from kembench import jobs
        from kembench.cli import bars
        from kembench_harness.job import Selection

        job = jobs.make_job(
            suite=suite,
            paths=paths,
            cc=cc,
            cflags=cflags,
            docker=docker,
            effort=effort.value,
            precision=precision,
            budget=budget,
            timeout=timeout,
            cpu=cpu,
            peer=peer,
            label=label,
        )
        loaded, target = suites.load(suite), out / "run.json.gz" if out else None
        needed = loaded.selections(backends or (), extras or ())
        selections = tuple(Selection(selectors=names, operations=timed) for names, timed in needed)
        job = job.model_copy(update={"selections": selections})
        with bars.shown() as progress:
            executed = jobs.execute(job, progress, docker=docker, out=target, submit=submit)
        file = executed.file

    report = Report(loaded, file, unit, backends or ())
    if out:
        folder.write(report, out, [image.value for image in images or ()])
    terminal.show(report.named())
    if out:
        print(f"The run, its tables and its figures are in {out}", file=sys.stderr)
    elif report.figures:
        again = shlex.join(["kembench", "reproduce", suite, "--run", run or file.id[:12], "--out", "DIR"])
        print(f"To save the figures: {again}", file=sys.stderr)
    if executed:
        from kembench.cli.running import conclude

        conclude(executed)


def _refuse_measuring_options(context: typer.Context, flag: str) -> None:
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in MEASURING and source and source.name == "COMMANDLINE":
            raise UsageError(f"{flag} measures nothing, so {option.opts[0]} has no effect")


@commands.command()
def verdicts(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, files, or folders of run files.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")] = None,
) -> None:
    """Write one Markdown page with the verdicts of runs that were made for suites."""
    from kembench_results.suites import lookup, overview

    emit([overview.page(lookup.runs(runs), shlex.join(["kembench", "verdicts", *runs]))], out)
