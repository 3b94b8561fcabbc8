"""Writes a report as a folder of files, and removes those that an earlier report left there."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from kembench_results import render
from kembench_results.atomic import replacing
from kembench_results.errors import UsageError
from kembench_results.figures import Figure, files, pgfplots
from kembench_results.format.runfile import RunFile
from kembench_results.render import latex, tex
from kembench_results.render.sheet import Style
from kembench_results.suites.report import Report
from kembench_results.suites.suite import Suite
from kembench_results.tables import Table

Drawn = TypeVar("Drawn", Table, Figure)

# The names of the files that kembench wrote. No other file is ever removed.
LISTING = ".kembench-files.json"
TABLE_FORMATS = ("csv", "latex", "markdown", "json")


def write(report: Report, folder: Path, images: Sequence[str] = (), style: Style = latex.PLAIN) -> None:
    """The run files, their data, every table in every format, the numbers and the figures."""
    assert report.suite
    # All is drawn first, so that a fault leaves the folder as it was.
    drawn = dict(_drawn(report, report.suite, images, style))
    runs = {
        f"run-{number}.json.gz" if number > 1 else "run.json.gz": each.run
        for number, each in enumerate(report.runs.values(), 1)
    }
    now, earlier = {*drawn, *runs, "samples.csv"}, _earlier(folder)
    _put(folder / LISTING, [json.dumps(sorted(now | earlier), indent=1).encode()])
    for name, run in runs.items():
        assert isinstance(run, RunFile)
        run.write(folder / name)
    for name, data in drawn.items():
        _put(folder / name, [data.encode() if isinstance(data, str) else data])
    _put(folder / "samples.csv", map(str.encode, report.samples()))
    for name in earlier - now:
        (folder / name).unlink(missing_ok=True)
    _put(folder / LISTING, [json.dumps(sorted(now), indent=1).encode()])


def _put(path: Path, parts: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") if path.name != LISTING else replacing(path) as file:
        file.writelines(parts)


def _earlier(folder: Path) -> set[str]:
    """What kembench wrote here before. Without a listing, the old report says which tables it had."""
    try:
        if (folder / LISTING).exists():
            names = list(map(str, json.loads((folder / LISTING).read_bytes())))
        elif (folder / "report.json").exists() and (folder / "suite.toml").exists():
            tables = [table["name"] for table in json.loads((folder / "report.json").read_bytes())["tables"]]
            names = [f"tables/{name}{render.SUFFIXES[format]}" for name in tables for format in TABLE_FORMATS]
        else:
            return set()
    except (ValueError, TypeError, KeyError):
        raise UsageError(
            f"cannot tell which files in {folder} are kembench's; remove {LISTING} and report.json"
        ) from None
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
