"""`table` and `export`: a stored run, for the eye and for a paper."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kembench.cli import options as o
from kembench_results.atomic import replacing
from kembench_results.errors import UsageError

if TYPE_CHECKING:
    from kembench_results.analysis import Result
    from kembench_results.format.runfile import RunFile
    from kembench_results.suites import Suite
    from kembench_results.tables import Table
    from kembench_results.tables.view import RunView

commands = typer.Typer()


class Format(StrEnum):
    csv = "csv"
    latex = "latex"
    markdown = "markdown"
    json = "json"
    html = "html"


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


def run_and_suite(run: str | None, name: str) -> tuple["RunFile", "Suite"]:
    """A name means the copy in the run, if the run was made for that suite; a file is always read."""
    from kembench_results import suites
    from kembench_results.store import resolve

    own = suites.load(name) if Path(name).is_file() or name.lower().endswith(".toml") else None
    file = resolve(run, own.name if own else name.lower())
    carried = file.run.suite is not None and file.run.suite.name == name.lower()
    return file, own or (suites.of_run(file.run) if carried else None) or suites.load(name)


@dataclass
class Request:
    """What both commands choose from a run."""

    run: str | None
    suite: str | None
    names: list[str]
    backends: list[str]
    selectors: list[str]
    operations: list[str]
    unit: str | None

    @cached_property
    def _sources(self) -> tuple["RunFile", "Suite | None"]:
        from kembench_results.store import resolve

        if self.suite and (self.selectors or self.operations):
            raise UsageError("a suite chooses its own rows; use --table or --backend with it")
        return run_and_suite(self.run, self.suite) if self.suite else (resolve(self.run), None)

    @cached_property
    def view(self) -> "RunView":
        from kembench_results.tables.view import RunView

        return RunView.of(self._sources[0], self.unit)

    @cached_property
    def rows(self) -> list["Result"]:
        from kembench_results.tables import choice

        return choice.rows(self.view, self.selectors, self.operations, self.backends)

    def tables(self) -> list["Table"]:
        from kembench_results.tables import choice, standard

        file, suite = self._sources
        usual = [standard.run_table(self.view, self.rows), standard.resources_table(self.view, self.rows)]
        if suite is None:
            return choice.tables(usual, self.names or ["times"])

        from kembench_results.suites import published_tables
        from kembench_results.suites.report import Report

        report = Report(suite, file, self.unit, self.backends)
        if not self.names:
            return [*report.tables, *report.claims]
        chosen = {}
        for name in self.names:
            wanted = "*-published" if name.lower() == "published" else name
            paper = published_tables(suite) if name.lower().endswith("published") else []
            available = paper or [*report.tables, *report.claims, *report.cases, *usual]
            chosen.update({t.name: t for t in choice.tables(available, [wanted], f"{suite.name}-")})
        return list(chosen.values())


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

    terminal.show(
        Request(run, suite, names or [], backends or [], selectors or [], operations or [], unit).tables()
    )


@commands.command()
def export(
    run: RunArgument = None,
    suite: SuiteOption = None,
    format: Annotated[Format, typer.Option(case_sensitive=False, help="What to write.")] = Format.csv,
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
    from kembench_results.tables import provenance, tidy

    if samples + setup + bool(names) > 1:
        raise UsageError("give only one of --samples, --setup and --table")
    if samples and format != Format.csv:
        raise UsageError("--samples are written as CSV only")
    if setup and format in (Format.json, Format.html):
        raise UsageError("--setup is written as plain text, or with --format latex or markdown")
    if standalone and (setup or format not in (Format.latex, Format.html)):
        raise UsageError("--standalone is for tables in --format latex or html")
    if out and run and out.resolve() == Path(run).resolve():
        raise UsageError(f"--out {out} is the run file itself")
    request = Request(run, suite, names or [], backends or [], selectors or [], operations or [], unit)
    if samples:
        emit(tidy.samples_csv(request.view, request.rows), out)
    elif setup:
        escapes = {Format.latex: render.latex.escape, Format.markdown: render.markdown.escape}
        paragraph = provenance.setup_paragraph(request.view)
        emit([escapes[format](paragraph) if format in escapes else paragraph, "\n"], out)
    elif not suite and not names and format in (Format.csv, Format.json):
        emit([(tidy.tidy_csv if format == Format.csv else tidy.tidy_json)(request.view, request.rows)], out)
    else:
        emit([render.render(request.tables(), format.value, standalone=standalone)], out)
