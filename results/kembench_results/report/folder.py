"""Writes a report as a folder of files, and removes those that an earlier report left there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from kembench_results import owned, render
from kembench_results.charts import files, pgfplots
from kembench_results.format.runfile import RunFile
from kembench_results.render import latex, tex
from kembench_results.render.table_data import Style
from kembench_results.report import exports
from kembench_results.report.report import Drawn, Report
from kembench_results.suites.suite import Suite
from kembench_results.tables import Table

TABLE_FORMATS = ("latex", "csv", "markdown", "json")


def write(report: Report, folder: Path, images: Sequence[str] = (), style: Style = latex.PLAIN) -> list[str]:
    """Writes a paper's files, the data and the whole report. Returns the names that a paper inputs."""
    assert report.suite
    owned.write_folder(folder, _files(report, report.suite, images, style), "report")
    tables = (f"tables/{table.name}" for table in report.tables)
    return ["macros", "setup", *tables, *(f"figures/{figure.name}" for figure in report.figures)]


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
    for format in ("csv", "json"):
        yield f"results.{format}", exports.tidy_data(report, format)
    yield "macros.tex", exports.export(report, "macros")
    yield "setup.txt", f"{report.setup()}\n"
    yield "setup.tex", f"{tex.prose(report.setup())}\n"
    yield "more/method.tex", f"{tex.prose(report.setup(full=True))}\n"
    main = [*report.tables, *report.claims]
    yield "report.tex", _document(report, suite, [*main, *report.cases])
    for format in ("markdown", "html", "json"):
        text = render.render([*main, *report.cases], format, standalone=True)
        yield f"report{render.SUFFIXES[format]}", text
    for place, tables in (("tables", main), ("more", [*report.published, *report.cases, report.resources])):
        for table, format in product(_with_stems(tables), TABLE_FORMATS):
            text = render.render([table], format, style=style if format == "latex" else latex.PLAIN)
            yield f"{place}/{table.name}{render.SUFFIXES[format]}", text
    if report.figures:
        yield "figures.html", files.html_page(suite.title, report.figures)
    for figure in _with_stems(report.figures):
        yield f"figures/{figure.name}-notes.tex", pgfplots.notes(figure, style) + "%\n"
        for format in dict.fromkeys(["pgfplots", *images]):
            yield f"figures/{figure.name}{files.SUFFIXES[format]}", files.draw(figure, format, style)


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
