"""Fills a suite's figures. Each row is a place on the x axis, and each column a series."""

from collections import defaultdict
from dataclasses import replace
from typing import cast

from kembench_results.charts.model import Figure, Kind, Point, Series, quantiles
from kembench_results.render.table_data import MethodNote, WarningNote
from kembench_results.suites import grids
from kembench_results.suites.expansion import Formula, Grid
from kembench_results.suites.reading import Reader
from kembench_results.tables import Cell, provenance

UNITS = {"change": "change (%)", "improvement": "improvement (%)", "ratio": "ratio", "speedup": "speed-up"}


def figures(reader: Reader) -> list[Figure]:
    """Returns the suite's figures for which the run has anything to draw."""
    return [figure for grid in reader.suite.figures if (figure := _figure(grid, reader))]


def _point(place: str, formula: Formula, reader: Reader, box: bool) -> tuple[Point | None, Cell, str]:
    """Returns the point, the cell that a table would show for it, and its unit."""
    cell, unit = grids.fill(formula, reader)
    if cell.value is None:
        return None, cell, unit
    reading = reader.head(formula)
    point = Point(f"{place}{cell.sign}" if reading.quoted else place, cell.value, noisy=cell.mark == "noisy")
    if formula.spec.show not in ("value", "value+change") or not reading.value:
        return None if box else point, cell, unit or UNITS.get(formula.spec.show, "")
    factor = cell.value / reading.value
    if not box:
        return replace(point, error=reading.error and reading.error * factor), cell, unit
    whole = len(reading.results) == 1 and not formula.spec.part
    levels = quantiles(reader.view.distribution(reading.results[0]) * factor) if whole else ()
    return replace(point, quantiles=levels) if levels else None, cell, unit


def _figure(grid: Grid, reader: Reader) -> Figure | None:
    lines = [line for _, own in grid.sections for line in own]
    places = [
        f"{title.text} {grids.label(line, reader)}".strip() for title, own in grid.sections for line in own
    ]
    scatter, x_title = grid.kind == "scatter", grid.heading
    sizes = [grids.fill(line.formulas[0], reader) for line in lines] if scatter else []
    if scatter:
        unit = next((unit for _, unit in sizes if unit), "")
        x_title = f"{grid.columns[0].title} ({unit})" if unit else grid.columns[0].title
    every: list[Series] = []
    units: dict[str, None] = {}
    caveats: dict[str, dict[str, None]] = defaultdict(dict)
    gaps: dict[str, list[str]] = defaultdict(list)
    for index, column in list(enumerate(grid.columns))[1 if scatter else 0 :]:
        name, points = f"{column.group} {column.title}".strip(), []
        for number, (line, place) in enumerate(zip(lines, places, strict=True)):
            formula = line.formulas[index]
            point, cell, unit = _point(place, formula, reader, grid.kind == "box")
            if cell.mark and cell.mark != "quoted":
                gaps[f"{name} is {cell.mark}"].append(place)
            x = sizes[number][0].value if scatter else 0
            if point is None or x is None:
                continue
            units[unit] = None
            for note in reader.notes(formula):
                caveats[note][
                    name if line.formulas[0].spec.variant != line.formulas[-1].spec.variant else point.place
                ] = None
            points.append(replace(point, x=x) if scatter else point)
        if points:
            every.append(Series(name, points, column.latex))
    if not every:
        return None
    remarks = [
        *grid.notes,
        *(type(note)(f"{', '.join(named)}: {note}") for note, named in caveats.items()),
        *(MethodNote(f"{gap} at {', '.join(at)}.") for gap, at in gaps.items() if gap.endswith("noisy")),
        *(WarningNote(f"{gap} at {', '.join(at)}.") for gap, at in gaps.items() if not gap.endswith("noisy")),
    ]
    name, title, stem = grids.qualified(grid, reader)
    y_title = " or ".join(units)
    if len(every) == 1 and every[0].name:
        y_title = f"{every[0].name} ({y_title})"
    facts = provenance.facts(reader.view)
    return Figure(
        name, title, cast(Kind, grid.kind), every, x_title, y_title, remarks, facts, grid.style, stem, places
    )
