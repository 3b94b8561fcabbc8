"""Writes a report as a folder of files, and removes those that an earlier report left there."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from kembench_results import render
from kembench_results.atomic import replacing
from kembench_results.charts import Figure, files, pgfplots
from kembench_results.errors import UsageError
from kembench_results.format.runfile import RunFile
from kembench_results.render import latex, tex
from kembench_results.render.sheet import Style
from kembench_results.report.report import Report
from kembench_results.suites.suite import Suite
from kembench_results.tables import Table

Drawn = TypeVar("Drawn", Table, Figure)

# The names of the files that kembench wrote. No other file is ever removed.
LISTING = ".kembench-files.json"
UNLISTED = (
    *("run.json.gz", "suite.toml", "results.csv", "results.json", "samples.csv", "setup.txt", "setup.tex"),
    *("report.tex", "report.md", "report.html", "report.json"),
)
TABLE_FORMATS = ("csv", "latex", "markdown", "json")


def write(report: Report, folder: Path, images: Sequence[str] = (), style: Style = latex.PLAIN) -> None:
    """The run files, their data, every table in every format, the numbers and the figures."""
    assert report.suite
    # All is drawn first, so that a fault leaves the folder as it was.
    drawn = {
        name: data.encode() if isinstance(data, str) else data
        for name, data in _drawn(report, report.suite, images, style)
    }
    runs = {
        f"run-{number}.json.gz" if number > 1 else "run.json.gz": each.run
        for number, each in enumerate(report.runs.values(), 1)
    }
    now, earlier = {*drawn, *runs, "samples.csv"}, _earlier(folder, report.suite)
    for name in sorted(drawn.keys() - earlier):
        if (folder / name).exists() and (folder / name).read_bytes() != drawn[name]:
            raise UsageError(
                f"{folder / name} is not kembench's, and would be overwritten; choose another folder"
            )
    _list(folder, now | earlier)
    for name, run in runs.items():
        assert isinstance(run, RunFile)
        run.write(folder / name)
    for name, data in drawn.items():
        _put(folder / name, [data])
    _put(folder / "samples.csv", map(str.encode, report.samples()))
    for name in earlier - now:
        (folder / name).unlink(missing_ok=True)
    _list(folder, now)


def _put(path: Path, parts: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(parts)


def _list(folder: Path, names: set[str]) -> None:
    with replacing(folder / LISTING) as file:
        file.write(json.dumps(sorted(names), indent=1).encode())


def _earlier(folder: Path, suite: Suite) -> set[str]:
    """What kembench wrote here before."""
    names: list[str] = []
    if (folder / LISTING).exists():
        try:
            names = TypeAdapter(list[str]).validate_json((folder / LISTING).read_bytes())
        except ValidationError:
            raise UsageError(f"{folder / LISTING} is damaged; write into an empty folder") from None
    elif all((folder / name).exists() for name in UNLISTED):
        # Version 0.1 kept no listing, but wrote each table in all formats.
        for path in folder.glob("tables/*.json"):
            own = [f"tables/{path.stem}{render.SUFFIXES[format]}" for format in TABLE_FORMATS]
            names += own if all((folder / name).exists() for name in own) else []
        images = (path for kind in ("pdf", "svg") for path in folder.glob(f"figures/{suite.name}-*.{kind}"))
        names += [*UNLISTED, "figures.html", *(f"figures/{path.name}" for path in images)]
    root = folder.resolve()
    return {
        name for name in names if (root / name).resolve().is_relative_to(root) and (root / name).is_file()
    }


def _with_stems(items: Sequence[Drawn]) -> list[Drawn]:
    """The first toolchain's also keep the names that they have in a run of one, and so their labels."""
    named = {item.name: item for item in items}
    for item in items:
        if item.stem:
            named.setdefault(item.stem, replace(item, name=item.stem))
    return list(named.values())


def _drawn(
    report: Report, suite: Suite, images: Sequence[str], style: Style
) -> Iterator[tuple[str, str | bytes]]:
    main = [*report.tables, *report.claims, *report.cases]
    yield "suite.toml", suite.copy.toml
    yield "results.csv", report.tidy("csv")
    yield "results.json", report.tidy("json")
    yield "macros.tex", report.export("macros")
    yield "setup.txt", f"{report.setup}\n"
    yield "setup.tex", f"{tex.prose(report.setup)}\n"
    yield "report.tex", _document(report, suite, main, Style(markup=style.markup))
    for format in ("markdown", "html", "json"):
        yield f"report{render.SUFFIXES[format]}", render.render(main, format, standalone=True)
    for table in _with_stems([*report.published, *main, report.resources]):
        for format in TABLE_FORMATS:
            chosen = style if format == "latex" else latex.PLAIN
            yield (
                f"tables/{table.name}{render.SUFFIXES[format]}",
                render.render([table], format, style=chosen),
            )
    if report.figures:
        yield "figures.html", files.html_page(suite.title, report.figures)
    for figure in _with_stems(report.figures):
        yield f"figures/{figure.name}-notes.tex", pgfplots.notes(figure) + "%\n"
        for format in dict.fromkeys(["pgfplots", *images]):
            yield f"figures/{figure.name}{files.SUFFIXES[format]}", files.draw(figure, format, style)


def _document(report: Report, suite: Suite, tables: Sequence[Table], style: Style) -> str:
    """Captions carry the paper's own numbers, so the document gives none."""
    preamble = [
        pgfplots.PACKAGES,
        r"\usepackage[labelformat=empty,font=small,singlelinecheck=false]{caption}",
        rf"\title{{{tex.escape(suite.title)}}}\author{{}}\date{{}}",
    ]
    source = f"This report follows {suite.citation}." if suite.citation else ""
    opening = "\n\n".join([r"\maketitle", *(tex.prose(text) for text in (source, report.setup) if text), ""])
    wide = style | Style(width=tex.CLASSES["llncs"][0], wide=False)
    figures = [pgfplots.floating(figure, wide) for figure in report.figures]
    every = list({table.name: table for table in (*tables, *report.published)}.values())
    unlabelled = [replace(table, style=replace(table.style, label=None)) for table in every]
    return latex.document(unlabelled, style, preamble, opening, figures)
