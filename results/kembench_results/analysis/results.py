"""Derives every figure from a run's raw samples. Analysis 1: changing a result needs a new number."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from kembench_results.analysis import screening, statistics
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.format.model import Build, Counter, Method, Row, Run, Status, Unit

Verdict = Literal["faster", "slower", "no difference", "inconclusive"]

CONFIDENCE = 0.95
# An interval that holds 1 and lies within this of it means "no difference".
NEGLIGIBLE = 0.01
NOT_SCREENED = "longer than a slice, so not screened for neighbours during the call"
ADVICE = "raise --budget, stop other work, or see `kembench doctor`"


@dataclass(frozen=True)
class Figures:
    """One row's statistics, per call. All of them, the mean included, cover the same kept samples."""

    unit: Unit
    status: Status
    note: str = ""
    median: float | None = None
    mean: float | None = None
    q1: float | None = None
    q3: float | None = None
    stq1: float | None = None
    stq2: float | None = None
    stq3: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    samples: int = 0
    slices: int = 0
    quiet_slices: int = 0
    launch_medians: dict[int, float] = field(default_factory=dict)

    @property
    def half_width(self) -> float | None:
        """Half the interval, as a share of the median."""
        if self.ci_low is None or self.ci_high is None or not self.median:
            return None
        return (self.ci_high - self.ci_low) / 2 / self.median


@dataclass(frozen=True)
class Result:
    """A row of a run with its build and its figures."""

    row: Row
    build: Build
    figures: Figures


@dataclass(frozen=True)
class Ratio:
    """Head over base; below 1 is faster. `noisy` if either side is."""

    value: float
    low: float | None
    high: float | None
    noisy: bool = False

    @property
    def verdict(self) -> Verdict:
        if self.noisy or self.low is None or self.high is None:
            return "inconclusive"
        if self.high < 1:
            return "faster"
        if self.low > 1:
            return "slower"
        return (
            "no difference" if self.low >= 1 - NEGLIGIBLE and self.high <= 1 + NEGLIGIBLE else "inconclusive"
        )


def kept_slices(row: Row, counter: Counter, method: Method) -> Mask:
    """The slices that the statistics cover: the quiet ones or, if there is none, all."""
    quiet = screening.quiet(row, counter, method)
    if row.screened:
        return quiet if quiet.any() else ~quiet
    # Each launch of a long operation has its own seed, and dropping one would change the work that
    # is compared. So every launch keeps its best slices.
    rank = quiet.astype(np.int64) + screening.undisturbed(row, method)
    launches, index = np.unique(row.launch, return_inverse=True)
    best = np.zeros(len(launches), dtype=np.int64)
    np.maximum.at(best, index, rank)
    kept: Mask = rank == best[index]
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
    if not row.samples.size:
        given = row.reported
        assert given is not None
        return Figures(
            unit, "ok", row.note, given.median, given.mean, stq2=given.stq2, samples=given.count or 0
        )

    slices = kept_slices(row, counter, method)
    values = screening.converted(row, counter, unit)[np.repeat(slices, row.calls)]
    launch_medians = _medians_by_launch(values, row.launch[slices], row.calls[slices])
    q1, median, q3 = (float(value) for value in np.percentile(values, [25, 50, 75]))
    stq1, stq2, stq3 = statistics.stabilized_quartiles(values)
    bounds = statistics.interval(
        median, np.array(list(launch_medians.values())), CONFIDENCE, method.allowance
    )
    figures = Figures(
        unit=unit,
        status="ok",
        median=median,
        mean=float(values.mean()),
        q1=q1,
        q3=q3,
        stq1=stq1,
        stq2=stq2,
        stq3=stq3,
        ci_low=bounds[0] if bounds else None,
        ci_high=bounds[1] if bounds else None,
        samples=len(values),
        slices=len(slices),
        quiet_slices=int(screening.quiet(row, counter, method).sum()),
        launch_medians=launch_medians,
    )
    doubt = _doubt(row, figures, slices, method)
    notes = [row.note, NOT_SCREENED if row.chain_before.size and not row.screened else ""]
    notes.append(f"{doubt}: {ADVICE}" if doubt else "")
    return replace(figures, status="noisy" if doubt else "ok", note="; ".join(filter(None, notes)))


def _medians_by_launch(
    values: Floats, launches: NDArray[np.int64], calls: NDArray[np.int64]
) -> dict[int, float]:
    """`launches` and `calls` are per slice. Few arrays are as long as `values`, which can be a million."""
    names, index = np.unique(launches, return_inverse=True)
    counts = np.bincount(index, calls).astype(np.int64)
    starts = np.cumsum(counts) - counts
    ordered = values[np.lexsort((values, np.repeat(index.astype(np.int32), calls)))]
    medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    return dict(zip(names.tolist(), medians.tolist(), strict=True))


def _doubt(row: Row, figures: Figures, kept: Mask, method: Method) -> str:
    """Why a row is noisy, or nothing. Rows without probes make no claim that could be doubted."""
    if not row.chain_before.size:
        return ""
    launches = len(figures.launch_medians)
    if row.screened and figures.quiet_slices < method.min_slices:
        return f"only {figures.quiet_slices} of {figures.slices} slices were quiet"
    if launches < method.min_launches:
        return f"only {launches} launches count"
    if row.screened:
        width = figures.half_width or 0
        return f"launches disagree by {width:.1%}" if width > method.widest else ""
    if not screening.undisturbed(row, method)[kept].mean() >= 0.8:
        return "the worker was descheduled during the calls"
    return ""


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
