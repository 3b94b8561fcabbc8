"""Derives every figure from a run's raw samples, by the analysis that the run names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from kembench_results.analysis import screening, statistics, version1
from kembench_results.analysis.figures import ADVICE, CONFIDENCE, Figures, Ratio, Result
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.format.model import Counter, Method, Row, Run, Unit

VERSIONS = {1: version1}


def kept_slices(row: Row, counter: Counter, method: Method) -> Mask:
    kept: Mask = VERSIONS[method.analysis].kept_slices(row, counter, method)
    return kept


def kept_samples(run: Run, result: Result) -> Floats:
    """The samples behind a result's figures, in its unit: what a box plot should draw."""
    row = result.row
    kept = np.repeat(kept_slices(row, run.counter, run.method), row.calls)
    return screening.converted(row, run.counter, result.figures.unit)[kept]


def summarize(row: Row, counter: Counter, method: Method, unit: Unit | None = None) -> Figures:
    """A row's figures, in `unit` if the row supports it and otherwise in its own best."""
    supported = screening.units(row, counter)
    unit = unit if unit in supported else supported[0]
    assert unit is not None
    if row.failure:
        return Figures(unit, row.failure, row.reason)
    if row.samples.size:
        figures: Figures = VERSIONS[method.analysis].summarize(row, counter, method, unit)
    else:
        given = row.reported
        assert given is not None
        figures = Figures(
            unit, "ok", median=given.median, mean=given.mean, stq2=given.stq2, samples=given.count or 0
        )
    remarks = tuple(filter(None, (row.note, *figures.remarks)))
    note = "; ".join((*remarks, f"{figures.doubt}: {ADVICE}") if figures.doubt else remarks)
    return replace(figures, status="noisy" if figures.doubt else "ok", note=note, remarks=remarks)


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


def ratio(
    head: Sequence[Figures], base: Sequence[Figures], method: Method, comparisons: int = 1
) -> Ratio | None:
    """The sum of head's medians over the sum of base's, all from one run and paired by launch.

    None if a side has no median. The interval is corrected for `comparisons` ratios (Bonferroni).
    """
    sides = [*head, *base]
    if not head or not base or any(side.median is None for side in sides):
        return None
    if len({side.unit for side in sides}) > 1:
        raise KembenchError(f"cannot divide figures in {' and '.join(sorted({s.unit for s in sides}))}")
    below = sum(side.median or 0 for side in base)
    if not below:
        return None
    value = sum(side.median or 0 for side in head) / below
    shared = sorted(set.intersection(*(set(side.launch_medians) for side in sides)))
    tops, bottoms = (
        np.array([sum(side.launch_medians[launch] for side in part) for launch in shared], dtype=np.float64)
        for part in (head, base)
    )
    confidence = 1 - (1 - CONFIDENCE) / max(comparisons, 1)
    bounds = statistics.interval(value, tops / np.maximum(bottoms, 1e-9), confidence, method.allowance)
    low, high = bounds or (None, None)
    return Ratio(value, low, high, noisy=any(side.status == "noisy" for side in sides))
