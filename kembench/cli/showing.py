"""`table` and `export`: a stored run, for the eye and for a paper."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from kembench.cli import options as o
from kembench_results.atomic import replacing
from kembench_results.errors import UsageError

commands = typer.Typer()


Format = Literal["csv", "latex", "markdown", "json", "html"]
RunArgument = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="An id or a file; by default the latest.", show_default=False),
]
SuiteOption = Annotated[
    str | None, typer.Option("--suite", metavar="NAME", help="Draw this suite's tables; a name or a file.")
]
Tables = Annotated[
    list[str] | None,
    typer.Option(
        "--table",
        metavar="NAME",
        help="times or resources; with a suite also table-4, claims, cases, published and so on. Repeats.",
    ),
]
Backends = Annotated[
    list[str] | None, typer.Option("--backend", metavar="NAME", help="Only this one. Repeats.")
]
Select = Annotated[
    list[str] | None, typer.Option("--select", metavar="SELECTOR", help="Only these variants. Repeats.")
]
Operations = Annotated[
    list[str] | None, typer.Option("--operation", metavar="OP", help="Only this name or wildcard. Repeats.")
]


def emit(texts: Iterable[str], out: Path | None = None) -> None:
    """UTF-8 with the format's own line ends, whatever the locale."""
    if out is None:
        sys.stdout.buffer.writelines(text.encode() for text in texts)
        sys.stdout.buffer.flush()
        return
    with replacing(out) as file:
        file.writelines(text.encode() for text in texts)


@commands.command()
def table(
    run: RunArgument = None,
    suite: SuiteOption = None,
    names: Tables = None,
    backends: Backends = None,
    selectors: Select = None,
    operations: Operations = None,
    unit: o.Unit = None,
) -> None:
    """Print a run's table, or a suite's tables and verdicts."""
    from kembench_results.render import terminal
    from kembench_results.suites import lookup

    terminal.show(
        lookup.report(
            run, suite, unit=unit, backends=backends, selectors=selectors, operations=operations
        ).named(names or ())
    )


@commands.command()
def export(
    run: RunArgument = None,
    suite: SuiteOption = None,
    format: Annotated[Format, typer.Option(case_sensitive=False, help="What to write.")] = "csv",
    names: Tables = None,
    backends: Backends = None,
    selectors: Select = None,
    operations: Operations = None,
    unit: o.Unit = None,
    standalone: Annotated[
        bool, typer.Option("--standalone", help="LaTeX or HTML as a whole document.")
    ] = False,
    samples: Annotated[bool, typer.Option("--samples", help="Every raw sample, as CSV.")] = False,
    setup: Annotated[bool, typer.Option("--setup", help="The experimental set-up, as a paragraph.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")] = None,
) -> None:
    """Write a run as CSV, LaTeX, Markdown, JSON or HTML.

    Without --suite or --table, CSV and JSON are tidy: one line for each row of the run.
    """
    from kembench_results import render
    from kembench_results.suites import lookup
    from kembench_results.tables import provenance, tidy

    if samples + setup + bool(names) > 1:
        raise UsageError("give only one of --samples, --setup and --table")
    if samples and format != "csv":
        raise UsageError("--samples are written as CSV only")
    if setup and format in ("json", "html"):
        raise UsageError("--setup is written as plain text, or with --format latex or markdown")
    if standalone and (setup or format not in ("latex", "html")):
        raise UsageError("--standalone is for tables in --format latex or html")
    if out and run and out.resolve() == Path(run).resolve():
        raise UsageError(f"--out {out} is the run file itself")
    report = lookup.report(
        run, suite, unit=unit, backends=backends, selectors=selectors, operations=operations
    )
    if samples:
        emit(tidy.samples_csv(report.view, report.rows), out)
    elif setup:
        escapes = {"latex": render.latex.escape, "markdown": render.markdown.escape}
        paragraph = provenance.setup_paragraph(report.view)
        emit([escapes[format](paragraph) if format in escapes else paragraph, "\n"], out)
    else:
        emit([report.export(format, names or (), standalone)], out)
