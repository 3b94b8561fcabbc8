"""Writes a report as a folder of files, and removes those that an earlier report left there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from kembench_results import owned, render
from kembench_results.charts import Figure, files, pgfplots
from kembench_results.format.runfile import RunFile
from kembench_results.render import latex, tex
from kembench_results.render.table_data import Style
from kembench_results.report import exports
from kembench_results.report.report import Report
from kembench_results.suites.suite import Suite
from kembench_results.tables import Table

Drawn = TypeVar("Drawn", Table, Figure)

MORE = "more"


def write(report: Report, folder: Path, images: Sequence[str] = (), style: Style = latex.PLAIN) -> None:
    """Writes what a paper inputs and the data behind it, with all other formats in one subfolder."""
    assert report.suite
    owned.write_folder(folder, _files(report, report.suite, images, style), "report")


def _with_stems(items: Sequence[Drawn]) -> list[Drawn]:
    """Adds copies of the first toolchain's items, named and labelled as in a run of one toolchain."""
    named = {item.name: item for item in items}
    for item in items:
        if item.stem:
            named.setdefault(item.stem, replace(item, name=item.stem))
    return list(named.values())


def _files(
    report: Report, suite: Suite, images: Sequence[str], style: Style
) -> Iterator[tuple[str, owned.Content]]:
    for number, each in enumerate(report.runs.values(), 1):
        assert isinstance(each.run, RunFile)
        yield f"run-{number}.json.gz" if number > 1 else "run.json.gz", each.run.data
    yield "samples.csv", map(str.encode, exports.samples(report))
    yield "suite.toml", suite.copy.toml
    yield "results.csv", exports.tidy_data(report, "csv")
    yield "macros.tex", exports.export(report, "macros")
    yield "setup.tex", f"{tex.prose(report.setup())}\n"
    inputs = _with_stems([*report.tables, *report.claims])
    for table in inputs:
        yield f"tables/{table.name}.tex", render.render([table], "latex", style=style)
    for figure in _with_stems(report.figures):
        yield f"figures/{figure.name}-notes.tex", pgfplots.notes(figure, style) + "%\n"
        for format in dict.fromkeys(["pgfplots", *images]):
            yield f"figures/{figure.name}{files.SUFFIXES[format]}", files.draw(figure, format, style)
    for name, content in _further_files(report, suite, style, {table.name for table in inputs}):
        yield f"{MORE}/{name}", content


def _further_files(report: Report, suite: Suite, style: Style, inputs: set[str]) -> Iterator[tuple[str, str]]:
    """Yields what a paper does not input. The tables named in `inputs` have their LaTeX in front."""
    main = [*report.tables, *report.claims, *report.cases]
    yield "results.json", exports.tidy_data(report, "json")
    yield "setup.txt", f"{report.setup()}\n"
    yield "method.tex", f"{tex.prose(report.setup(full=True))}\n"
    yield "report.tex", _document(report, suite, main)
    for format in ("markdown", "html", "json"):
        yield f"report{render.SUFFIXES[format]}", render.render(main, format, standalone=True)
    if report.figures:
        yield "figures.html", files.html_page(suite.title, report.figures)
    for table in _with_stems([*report.published, *main, report.resources]):
        for format in ("csv", "markdown", "json"):
            yield f"tables/{table.name}{render.SUFFIXES[format]}", render.render([table], format)
        if table.name not in inputs:
            yield f"tables/{table.name}.tex", render.render([table], "latex", style=style)


def _document(report: Report, suite: Suite, tables: Sequence[Table]) -> str:
    """Returns report.tex. Its floats are unnumbered, since captions carry the paper's own numbers."""
    preamble = [
        pgfplots.PACKAGES,
        r"\usepackage[labelformat=empty,font=small,singlelinecheck=false]{caption}",
        rf"\title{{{tex.escape(suite.title)}}}\author{{}}\date{{}}",
    ]
    source = f"This report follows {suite.citation}." if suite.citation else ""
    opening = "\n\n".join(
        [r"\maketitle", *(tex.prose(text) for text in (source, report.setup(full=True)) if text), ""]
    )
    wide = Style(width=tex.CLASSES["llncs"][0], wide=False)
    figures = [pgfplots.floating(figure, wide) for figure in report.figures]
    every = list({table.name: table for table in (*tables, *report.published)}.values())
    unlabelled = [replace(table, style=replace(table.style, label=None)) for table in every]
    return latex.document(unlabelled, latex.PLAIN, preamble, opening, figures)
