"""Writes a report as text: tables, LaTeX macros, tidy data or samples."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, starmap

from kembench_results import render, suites, trackers
from kembench_results.errors import UsageError
from kembench_results.render import macros
from kembench_results.render.latex import PLAIN
from kembench_results.render.table_data import Style
from kembench_results.report.report import Report
from kembench_results.report.selection import Selection
from kembench_results.tables import Cell, cells, numbers, tidy


def export(
    report: Report, format: str, names: Sequence[str] = (), standalone: bool = False, style: Style = PLAIN
) -> str:
    """Returns the named tables in `format`. Where no table is chosen, CSV and JSON are tidy data."""
    if format == "macros":
        return macros.define(_numbers(report))
    if format in trackers.FORMATS:
        if names or report.beside:
            raise UsageError(f"--format {format} writes the rows of one run, and no table")
        return trackers.FORMATS[format](report.view, report.shown)
    if format in ("csv", "json") and not (report.suite or names or report.across or report.columns):
        return tidy_data(report, format)
    return render.render(report.named(names), format, standalone=standalone, style=style)


def tidy_data(report: Report, format: str) -> str:
    """Returns one record for each row of each run, as CSV or JSON."""
    first, *others = ((each.view, each.rows) for each in report.runs.values())
    return (tidy.tidy_csv if format == "csv" else tidy.tidy_json)(*first, others)


def samples(report: Report) -> Iterator[str]:
    """Yields every sample of every run, as CSV."""
    for number, each in enumerate(report.runs.values()):
        yield from islice(tidy.samples_csv(each.view, each.rows), 1 if number else 0, None)


def _numbers(report: Report) -> Iterator[macros.Named]:
    """Yields every figure by name. With several runs, each run's are also under its heading."""
    # The text gives a figure with the digits that it has in the first table that shows it.
    shown = [cell for table in report.tables for cell in table.cells()][::-1]
    decimals = {(c.value, c.rounding.after): c.rounding.decimals for c in shown if c.rounding}

    def as_shown(name: str, cell: Cell) -> macros.Named:
        found = decimals.get((cell.value, cell.rounding.after)) if cell.rounding else None
        return name, cell if found is None else cells.rewritten(cell, found)

    for number, (heading, each) in enumerate(report.runs.items()):
        for name, cell in chain(
            starmap(as_shown, numbers.of_run(each.view, each.rows)), _suite_numbers(each)
        ):
            if not number:
                yield name, cell
            if heading:
                yield macros.name(heading, name), cell
    for table in report.tables if report.suite else ():
        yield from macros.of_table(table, table.name.removeprefix(report.prefix))


def _suite_numbers(selection: Selection) -> Iterator[macros.Named]:
    """Yields the suite's `[[number]]`s for the first toolchain. A name without a back end means the first."""
    for reader in selection.readers:
        setting, first = reader.setting, selection.settings[0]
        if setting[1:] == first[1:]:
            for backend in ("", setting.backend) if setting == first else (setting.backend,):
                yield from suites.values.numbers(reader, backend)
