"""Derives every figure from a run's raw samples, by the analysis that the run names."""

from dataclasses import replace
from typing import get_args

import numpy as np

from kembench_results.analysis import screening, version1, version2, version3
from kembench_results.analysis.figures import ADVICE, Result, Statistics
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import Counter, Method, Row, Run, Unit

VERSIONS = {1: version1, 2: version2, 3: version3}
# Format 1 had no word of its own for this, and called such a row failed.
NOT_REACHED = "interrupted before it was measured"


def kept_slices(row: Row, counter: Counter, method: Method) -> Mask:
    kept: Mask = VERSIONS[method.analysis].kept_slices(row, counter, method)
    return kept


def sample_values(row: Row, counter: Counter, method: Method, unit: Unit) -> Floats:
    """Every sample as the cost of one call, as the statistics take it."""
    if method.analysis == 1:
        return screening.converted(row, counter, unit)
    return version2.values_of(row, counter, unit)


def kept_samples(run: Run, result: Result) -> Floats:
    """The samples behind a result's figures, in its unit: what a box plot should draw."""
    row = result.row
    kept = np.repeat(kept_slices(row, run.counter, run.method), row.calls)
    return sample_values(row, run.counter, run.method, result.figures.unit)[kept]


def summarize(row: Row, counter: Counter, method: Method, unit: Unit | None = None) -> Statistics:
    """A row's figures, in `unit` if the row supports it and otherwise in its own best."""
    supported = screening.units(row, counter)
    unit = unit if unit in supported else supported[0]
    assert unit is not None
    if row.failure:
        return Statistics(unit, "not measured" if row.reason == NOT_REACHED else row.failure, row.reason)
    if row.samples.size:
        figures: Statistics = VERSIONS[method.analysis].summarize(row, counter, method, unit)
    else:
        given = row.reported
        assert given is not None
        figures = Statistics(
            unit, "ok", median=given.median, mean=given.mean, stq2=given.stq2, samples=given.count or 0
        )
    remarks = tuple(filter(None, (row.note, *figures.remarks)))
    if not figures.doubt:
        return replace(figures, note="; ".join(remarks), remarks=remarks)
    advice = figures.advice or ADVICE
    note = "; ".join((*remarks, f"{figures.doubt}: {advice}"))
    return replace(figures, status="noisy", note=note, remarks=remarks, advice=advice)


def units(run: Run) -> tuple[Unit, ...]:
    """The units that `analyse` accepts for this run, the best first."""
    counted = [row for row in run.rows if not row.unit] or run.rows
    return tuple(dict.fromkeys(unit for row in counted for unit in screening.units(row, run.counter)))


def analyse(run: Run, unit: str | None = None) -> list[Result]:
    """One result per row. Rows with a unit of their own, such as round trips, keep it."""
    if unit is not None and unit not in get_args(Unit):
        raise unknown("unit", unit, get_args(Unit))
    chosen = next((known for known in units(run) if known == unit), None)
    if unit is not None and chosen is None:
        raise UsageError(f"this run cannot be shown in {unit}, only in {', '.join(units(run))}")
    return [
        Result(row, run.builds[row.build], summarize(row, run.counter, run.method, chosen))
        for row in run.rows
    ]
