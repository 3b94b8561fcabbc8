"""Fills a suite's figures. Each row is a place on the x axis, and each column a series."""

from collections import defaultdict
from typing import Any

from kembench_results.figures import Figure, plots
from kembench_results.suites.expansion import Grid
from kembench_results.suites.layout import qualified, scaled
from kembench_results.suites.reading import Reader
from kembench_results.suites.suite import Suite
from kembench_results.tables import provenance
from kembench_results.tables.view import RunView, Setting


def figures(suite: Suite, view: RunView, setting: Setting) -> list[Figure]:
    """Those for which the run has anything to draw."""
    reader = Reader(suite, view, setting)
    return [figure for grid in suite.figures if (figure := _figure(grid, reader))]


def _figure(grid: Grid, reader: Reader) -> Figure | None:
    lines = [line for _, own in grid.sections for line in own]
    traces: list[dict[str, Any]] = []
    units: dict[str, None] = {}
    caveats: dict[str, dict[str, None]] = defaultdict(dict)
    gaps: dict[str, list[str]] = defaultdict(list)
    for index, names in enumerate(grid.columns):
        series = " ".join(filter(None, names))
        boxes, points = {}, {}
        for line in lines:
            formula = line.formulas[index]
            if not formula.head:
                continue
            reading = reader.head(formula)
            if reading.absent or reading.noisy:
                gaps[f"{series} is {reading.absent or 'noisy'}"].append(line.label)
            if reading.absent:
                continue
            factor, unit = scaled(formula.spec, reading)
            units[unit] = None
            for note in reader.security_notes(formula):
                caveats[note][series] = None
            points[line.label] = reading.value * factor
            if grid.kind == "box" and len(reading.results) == 1:
                samples = reader.view.distribution(reading.results[0])
                boxes.update({line.label: samples * factor} if samples.size else {})
        if boxes or (points and grid.kind == "line"):
            traces.append(plots.boxes(series, boxes, index) if boxes else plots.line(series, points, index))
    if not traces:
        return None
    name, title = qualified(grid, reader)
    plot = plots.plot(traces, grid.heading, " or ".join(units))
    remarks = [
        *([plots.BOX_KEY] if grid.kind == "box" else []),
        *grid.notes,
        *(f"{', '.join(named)}: {note}" for note, named in caveats.items()),
        *(f"{gap} at {', '.join(places)}." for gap, places in gaps.items()),
    ]
    return Figure(name, title, plot, remarks, provenance.facts(reader.view))
