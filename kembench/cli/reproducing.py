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


class Image(StrEnum):
    svg = "svg"
    pdf = "pdf"


@commands.command()
@o.grouped
def reproduce(
    how: o.Measuring,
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
    if (run or published) and (idle := ["--with"] if extras else how.given()):
        raise UsageError(f"{'--run' if run else '--published'} measures nothing, so {idle[0]} has no effect")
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
        report = lookup.report(run, suite, unit=unit, backends=backends)
    else:
        job = how.job(suite=suite, backends=backends, extras=extras)
        executed = how.execute(job, out / "run.json.gz" if out else None)
        report = Report(suites.load(suite), executed.file, unit, backends or ())

    if out:
        folder.write(report, out, [image.value for image in images or ()])
    terminal.show(report.named())
    if out:
        print(f"The run, its tables and its figures are in {out}", file=sys.stderr)
    elif report.figures:
        again = shlex.join(
            ["kembench", "reproduce", suite, "--run", run or report.view.id[:12], "--out", "DIR"]
        )
        print(f"To save the figures: {again}", file=sys.stderr)
    if executed:
        from kembench.cli.running import conclude

        conclude(executed)


@commands.command()
def verdicts(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids, files, or folders of run files.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")] = None,
) -> None:
    """Write one Markdown page with the verdicts of runs that were made for suites."""
    from kembench_results.suites import lookup, overview

    emit([overview.page(lookup.runs(runs), shlex.join(["kembench", "verdicts", *runs]))], out)
