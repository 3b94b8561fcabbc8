"""`table`, `export` and `figure`: stored runs, for the eye and for a paper."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from kembench.cli import options as o
from kembench.cli.output import emit, note
from kembench_results.errors import UsageError

if TYPE_CHECKING:
    from kembench_results.report import Report

commands = typer.Typer()

Format = Literal["csv", "latex", "macros", "markdown", "json", "html", "github-action-benchmark", "bencher"]
Runs = Annotated[
    list[str] | None,
    Argument(
        metavar="RUN",
        help="Ids or files; by default your latest. Several stand side by side.",
        show_default=False,
    ),
]
Tables = Annotated[
    list[str] | None,
    Option(
        "--table",
        metavar="NAME",
        help="times or resources; with a suite also table-4, claims, cases, published and so on. Repeats.",
    ),
]
Backends = Annotated[list[str] | None, Option("--backend", metavar="NAME", help="Only this one. Repeats.")]
Unit = Annotated[
    str | None,
    Option("--unit", metavar="UNIT", help="cycles, kcycles, Mcycles, est-cycles, ticks, ns, us or ms."),
]
Headings = Annotated[
    list[str] | None, Option("--heading", metavar="TEXT", help="Names a run's columns. Once for each run.")
]
Across = Annotated[
    Literal["toolchain", "backend"] | None, Option("--across", help="Set these side by side as columns.")
]
Intervals = Annotated[bool, Option("--intervals", help="Follow each figure with its 95% interval.")]
Titles = Annotated[bool, Option("--titles", help="Name variants by their manifests' titles.")]
Anonymous = Annotated[
    bool, Option("--anonymous", help="Leave out the commit, the machine's label and folders' names.")
]
Width = Annotated[
    str | None,
    Option(
        "--width",
        metavar="WIDTH",
        help="Of the paper's column: ieee, acm, llncs, iacrtrans, a4, or a length such as 8.5cm.",
    ),
]
Wide = Annotated[bool, Option("--wide", help="Span both columns of the paper; a table becomes a table*.")]
Notes = Annotated[
    str | None,
    Option(
        "--notes",
        metavar="KINDS",
        help="all, none, or some of security, build, method, other and source, with commas.",
    ),
]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="In place of standard output.")]


@dataclass(frozen=True)
class Choosing:
    """What to draw from which runs. The fields are a Report's."""

    runs: Runs = None
    suite: Annotated[
        str | None, Option("--suite", metavar="NAME", help="Draw from this suite; a name or a file.")
    ] = None
    backends: Backends = None
    selectors: Annotated[
        list[str] | None, Option("--select", metavar="SELECTOR", help="Only these variants. Repeats.")
    ] = None
    operations: Annotated[
        list[str] | None, Option("--operation", metavar="OP", help="Only this name or wildcard. Repeats.")
    ] = None
    unit: Unit = None
    headings: Headings = None
    titles: Titles = False
    anonymous: Anonymous = False

    @property
    def inputs(self) -> list[Path]:
        """The files that an output must not replace."""
        return [Path(name) for name in (*(self.runs or ()), self.suite) if name]

    def report(self) -> "Report":
        from kembench_results.report import lookup

        choices = {name: value for name, value in vars(self).items() if name not in ("runs", "suite")}
        return lookup.report(self.runs or (), self.suite, **choices)


@dataclass(frozen=True)
class Tabulating(Choosing):
    across: Across = None
    columns: Annotated[
        list[str] | None, Option("--column", metavar="TITLE", help="Only this column or group. Repeats.")
    ] = None
    intervals: Intervals = False


def note_dropped_latex(report: "Report") -> None:
    if report.suite and report.suite.dropped_latex:
        note("The LaTeX in a run's copy of its suite is not used. If you trust it, name the suite's file.")


@commands.command()
@o.grouped
def table(how: Tabulating, names: Tables = None) -> None:
    """Print the table of one or more runs, or a suite's tables and verdicts."""
    from kembench_results.render import terminal

    terminal.show(how.report().named(names or ()))


@commands.command()
@o.grouped
def export(
    how: Tabulating,
    format: Annotated[Format, Option(case_sensitive=False, help="What to write.")] = "csv",
    names: Tables = None,
    standalone: Annotated[bool, Option("--standalone", help="LaTeX or HTML as a whole document.")] = False,
    samples: Annotated[bool, Option("--samples", help="Every raw sample, as CSV.")] = False,
    setup: Annotated[bool, Option("--setup", help="The experimental set-up, in a few sentences.")] = False,
    method: Annotated[
        bool, Option("--method", help="The set-up with every flag and the whole method.")
    ] = False,
    notes: Notes = None,
    bare: Annotated[bool, Option("--bare", help="Only the LaTeX tabular.")] = False,
    wide: Wide = False,
    width: Width = None,
    caption: Annotated[str | None, Option(metavar="TEXT", help="The LaTeX table's caption.")] = None,
    caption_latex: Annotated[
        str | None, Option(metavar="LATEX", help="The caption, written in LaTeX.")
    ] = None,
    label: Annotated[str | None, Option(metavar="NAME", help="The LaTeX table's label.")] = None,
    out: Out = None,
) -> None:
    """Write runs as CSV, LaTeX tables or macros, Markdown, JSON or HTML.

    Without --suite or --table, CSV and JSON are tidy: one line for each row of a run.
    """
    from kembench_results.render import latex, markdown, tex
    from kembench_results.report import exports

    setup = setup or method
    if samples + setup + bool(names) > 1:
        raise UsageError("give only one of --samples, --setup and --table")
    if samples and format != "csv":
        raise UsageError("--samples are written as CSV only")
    if setup and format not in ("csv", "latex", "markdown"):
        raise UsageError("--setup is written as plain text, or with --format latex or markdown")
    if standalone and (setup or format not in ("latex", "html")):
        raise UsageError("--standalone is for tables in --format latex or html")
    if any((bare, wide, width, caption, caption_latex, label)) and (setup or format != "latex"):
        raise UsageError("--bare, --wide, --width, --caption and --label are for tables in --format latex")
    if names and format == "macros":
        raise UsageError("--format macros defines the figures of all tables, so --table has no effect")
    style = latex.style(
        bare=bare,
        wide=wide,
        width=width,
        caption=caption,
        caption_latex=caption_latex,
        label=label,
        notes=notes,
    )
    report = how.report()
    if format == "latex" and not setup:
        note_dropped_latex(report)
    if samples:
        emit(exports.samples(report), out, how.inputs)
    elif setup:
        escapes = {"latex": tex.prose, "markdown": markdown.escape}
        text = report.setup(full=method)
        emit([escapes[format](text) if format in escapes else text, "\n"], out, how.inputs)
    else:
        emit([exports.export(report, format, names or (), standalone, style)], out, how.inputs)


@commands.command()
@o.grouped
def figure(
    how: Choosing,
    out: Annotated[Path, Option(metavar="FILE", help="Ending in .pdf, .svg, or .tex for pgfplots.")],
    name: Annotated[
        str | None,
        Option(
            "--figure",
            metavar="NAME",
            help="bars, stack, parts, boxes, lines or size; or one of the suite's.",
        ),
    ] = None,
    wide: Wide = False,
    width: Width = None,
) -> None:
    """Draw a figure for print, as wide as the paper's column. Its notes, for the caption, are printed."""
    from kembench_results.charts import files
    from kembench_results.format.model import one_line
    from kembench_results.render import latex

    format = files.format_of(out)
    style = latex.style(wide=wide, width=width)
    report = how.report()
    drawn = report.figure(name)
    note_dropped_latex(report)
    emit([files.draw(drawn, format, style)], out, how.inputs)
    emit(f"{one_line(text)}\n" for text in drawn.notes)
