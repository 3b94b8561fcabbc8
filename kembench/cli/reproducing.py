"""`reproduce` and `verdicts`: a paper's tables and claims, from our own measurements."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from kembench.cli import options as o
from kembench.cli import showing as s
from kembench.cli.output import emit, note
from kembench_results.errors import UsageError

commands = typer.Typer()

MAX_NAMED = 12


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
    backends: s.Backends = None,
    extras: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="EXTRA", help="Also measure this optional part. Repeats."),
    ] = None,
    use: Annotated[
        list[str] | None,
        typer.Option(
            "--use", metavar="OURS=THEIRS", help="Measure this build in a variant's place. Repeats."
        ),
    ] = None,
    whose: Annotated[
        str, typer.Option(metavar="TEXT", help="Whose code is judged, for the verdicts to say.")
    ] = "",
    runs: Annotated[
        list[str] | None,
        typer.Option(
            "--run", metavar="RUN", help="Draw this id, file or `latest`; measure nothing. Repeats."
        ),
    ] = None,
    beside: Annotated[
        list[str] | None, typer.Option(metavar="RUN", help="Set this stored run beside the new one. Repeats.")
    ] = None,
    published: Annotated[
        bool, typer.Option("--published", help="Print the paper's own figures; measure nothing.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the runs, tables, numbers and figures here.")
    ] = None,
    images: Annotated[
        list[Image] | None,
        typer.Option("--figures", help="With --out, save figures so too, besides pgfplots. Repeats."),
    ] = None,
    unit: s.Unit = None,
    headings: s.Headings = None,
    across: s.Across = None,
    intervals: s.Intervals = False,
    titles: s.Titles = False,
    anonymous: s.Anonymous = False,
    width: s.Width = None,
    notes: s.Notes = None,
) -> None:
    """Measure what a suite needs; print its tables and a verdict on each claim, or write a paper's files."""
    from kembench.cli.running import conclude
    from kembench_results import suites
    from kembench_results.charts.images import require_matplotlib
    from kembench_results.render import latex, terminal
    from kembench_results.report import Report, check_choices, folder, lookup

    if suite is None:
        emit(f"{name:14}{suites.load(name).title}\n" for name in suites.names())
        return
    idle = [
        *how.given(),
        *(flag for flag, given in {"--with": extras, "--use": use, "--whose": whose}.items() if given),
    ]
    if (runs or published) and idle:
        raise UsageError(f"{'--run' if runs else '--published'} measures nothing, so {idle[0]} has no effect")
    if (images or width or notes) and not out:
        raise UsageError("--figures, --width and --notes need --out DIR")
    if images:
        require_matplotlib()
    if published:
        if runs or out:
            raise UsageError("--published only prints; --out with a run writes the published tables too")
        tables = suites.published_tables(suites.load(suite))
        if not tables:
            raise UsageError(f"{suite} has no published figures")
        terminal.show(tables)
        return

    style, executed = latex.style(width=width, notes=notes), []
    choices: dict[str, Any] = {
        "unit": unit,
        "backends": backends or (),
        "headings": headings or (),
        "across": across or "",
    }
    choices |= {"intervals": intervals, "titles": titles, "anonymous": anonymous}
    if runs:
        report = lookup.report([*runs, *(beside or ())], suite, **choices)
    else:
        # Whatever can be wrong with the call shows before minutes of measuring.
        loaded = suites.load(suite).on_code(use or (), whose, bool(how.paths))
        stored = lookup.runs(beside or ())
        check_choices(unit, headings or (), len(how.places) + len(stored))
        job = how.job(suite=loaded, backends=backends, extras=extras)
        if out:
            out.mkdir(parents=True, exist_ok=True)
        executed = how.execute_all(job)
        first, *others = (each.file for each in executed)
        report = Report(loaded, first, beside=[*others, *stored], **choices)

    if out:
        s.note_dropped_latex(report)
        inputs = folder.write(report, out, [image.value for image in images or ()], style)
    terminal.show(report.named())
    if out:
        more = f" and {len(inputs) - MAX_NAMED} more" if len(inputs) > MAX_NAMED else ""
        note(f"The run, its tables and its figures are in {out}")
        note(f"A paper inputs these from there: {', '.join(inputs[:MAX_NAMED])}{more}")
    elif report.figures:
        again = [f"--run={run}" for run in runs or (each.file.id[:12] for each in executed)]
        command = shlex.join(["kembench", "reproduce", suite, *again, "--out", "DIR"])
        note(f"To save the figures: {command}")
    if executed:
        conclude(*executed)


@commands.command()
def verdicts(
    runs: Annotated[list[str], typer.Argument(metavar="RUN", help="Ids, files, or folders of run files.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")] = None,
) -> None:
    """Write one Markdown page with the verdicts of runs that were made for suites."""
    from kembench_results.report import lookup, overview

    page = overview.page(lookup.runs(runs), shlex.join(["kembench", "verdicts", *runs]))
    emit([page], out, lookup.paths(runs))
