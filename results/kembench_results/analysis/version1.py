"""Analysis 1: the statistics of all samples in quiet slices."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kembench_results.analysis import screening, statistics
from kembench_results.analysis.figures import CONFIDENCE, Figures
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.format.model import Counter, Method, Row, Unit

NOT_SCREENED = "longer than a slice, so not screened for neighbours during the call"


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


def summarize(row: Row, counter: Counter, method: Method, unit: Unit) -> Figures:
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
    remarks = (NOT_SCREENED,) if row.chain_before.size and not row.screened else ()
    return replace(figures, remarks=remarks, doubt=_doubt(row, figures, slices, method))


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
