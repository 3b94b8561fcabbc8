"""Fills a suite's figures. Each row is a place on the x axis, and each column a series."""

from collections import defaultdict
from typing import cast

from kembench_results.charts.model import Figure, Kind, Point, Series, quantiles
from kembench_results.render.table_data import QUOTED_SIGN, WarningNote
from kembench_results.suites import grids, values
from kembench_results.suites.expansion import Formula, Grid
from kembench_results.suites.reading import Reader
from kembench_results.tables import Cell, caveats, provenance

UNITS = {"change": "change (%)", "improvement": "improvement (%)", "ratio": "ratio", "speedup": "speed-up"}


def figures(reader: Reader) -> list[Figure]:
    """Returns the suite's figures for which the run has anything to draw."""
    return [figure for grid in reader.suite.figures if (figure := _figure(grid, reader))]


def _value(formula: Formula, reader: Reader) -> tuple[Cell, float | None, str]:
    """Returns the cell that a table would show, half its interval, and its unit for an axis."""
    cell, unit = values.fill(formula, reader)
    if formula.head and values.is_logarithm(formula):
        unit = "log2"
    error = (cell.interval[1] - cell.interval[0]) / 2 if cell.interval else None
    return cell, error, unit or UNITS.get(formula.spec.show, "")


def _quantiles(formula: Formula, reader: Reader, value: float) -> tuple[float, ...]:
    """Returns the quantiles for a box, in the unit of `value`. Only a whole operation has samples."""
    reading = reader.head(formula)
    whole = len(reading.results) == 1 and not formula.spec.part
    if not (whole and reading.value and formula.spec.show in ("value", "value+change")):
        return ()
    [result] = reading.results
    return quantiles(reader.view.distribution(result) * reader.view.factor(result) * value / reading.value)


def _titled(title: str, unit: str) -> str:
    return f"{title} ({unit})" if title and unit else title or unit


def _figure(grid: Grid, reader: Reader) -> Figure | None:
    lines = [line for _, own in grid.sections for line in own]
    places = [
        f"{title.text} {grids.label(line, reader)}".strip() for title, own in grid.sections for line in own
    ]
    scatter = grid.kind == "scatter"
    across = [_value(line.formulas[0], reader) for line in lines] if scatter else []
    every: list[Series] = []
    units: dict[str, None] = {}
    noted: dict[str, dict[str, None]] = defaultdict(dict)
    gaps: dict[str, list[str]] = defaultdict(list)
    for index, column in list(enumerate(grid.columns))[1 if scatter else 0 :]:
        name, points = f"{column.group} {column.title}".strip(), []
        for number, (line, place) in enumerate(zip(lines, places, strict=True)):
            formula = line.formulas[index]
            cell, error, unit = _value(formula, reader)
            x, x_error, _ = across[number] if scatter else (Cell(), None, "")
            marks = {cell.mark, x.mark}
            for mark in marks - {None, "quoted", "noisy"}:
                gaps[f"{name} is {mark}"].append(place)
            if cell.value is None or (scatter and x.value is None):
                continue
            levels = _quantiles(formula, reader, cell.value) if grid.kind == "box" else ()
            if grid.kind == "box" and not levels:
                continue
            units[unit] = None
            by_series = line.formulas[0].spec.variant != line.formulas[-1].spec.variant
            for note in (*reader.notes(formula), *cell.notes):
                noted[note][name if by_series else place] = None
            shown = place + QUOTED_SIGN * ("quoted" in marks)
            points.append(Point(shown, cell.value, error, "noisy" in marks, x.value, levels, x_error))
        if points:
            every.append(Series(name, points, column.latex))
    if not every:
        return None
    results = [result for formula in grid.formulas if formula.head for result in reader.head(formula).results]
    remarks = [
        *grid.notes,
        *caveats.about(noted, set(places), {series.name for series in every}),
        *([] if caveats.FAILURE in grid.names else caveats.failure_notes(reader.variants(grid.formulas))),
        *caveats.estimate_notes(grid.names),
        *caveats.timing_remarks(results),
        *(WarningNote(f"{gap} at {', '.join(at)}.") for gap, at in gaps.items()),
    ]
    name, title, stem = grids.qualified(grid, reader)
    x_unit = next((unit for *_, unit in across if unit), "")
    x_title = _titled(grid.columns[0].title, x_unit) if scatter else grid.heading
    y_title = _titled(every[0].name if len(every) == 1 else "", " or ".join(filter(None, units)))
    facts = provenance.facts(reader.view)
    return Figure(
        name, title, cast(Kind, grid.kind), every, x_title, y_title, remarks, facts, grid.style, stem, places
    )
