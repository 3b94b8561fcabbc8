"""Analysis 2: a sample is its input's cost times its launch's factor, and the figures are over the inputs."""

import math
from dataclasses import replace

import numpy as np

from kembench_results.analysis import long_calls, pooling, screening, statistics
from kembench_results.analysis.figures import CONFIDENCE, Statistics
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.format.model import Counter, Method, Row, Unit

MAX_INPUTS = 256
# The median of fewer samples of an input does not shed an interruption.
MIN_REPEATS = 3
# Without those repeats, a sample counts for the average as at most this many medians.
INTERRUPTED = 3
# Interruptions add a few percent to the plain mean; more than this is the build's own doing.
UNEVEN = 0.15
UNEVEN_CALLS = "some calls take far longer on the same input, which only the plain mean counts"
THREADS = "it starts threads, which all ran on one core"


def _controlled(row: Row) -> bool:
    return not row.screened and row.control.size > 0


def values_of(row: Row, counter: Counter, unit: Unit) -> Floats:
    values = screening.converted(row, counter, unit)
    return long_calls.own_time(row, counter, values) if _controlled(row) else values


def kept_slices(row: Row, counter: Counter, method: Method) -> Mask:
    """The quiet slices. If too few launches for an interval have one, the others give their best."""
    if _controlled(row):
        return long_calls.rank(row, counter, method).kept
    kept = screening.quiet(row, counter, method)
    if len(np.unique(row.launch[kept])) >= 3 or not row.chain_before.size:
        return kept
    order = np.lexsort(
        (screening.slowdown(row, counter, method), ~screening.undisturbed(row, method), ~kept, row.launch)
    )
    kept[order[np.unique(row.launch[order], return_index=True)[1]]] = True
    return kept


def summarize(row: Row, counter: Counter, method: Method, unit: Unit) -> Statistics:
    kept = kept_slices(row, counter, method)
    values = values_of(row, counter, unit)[np.repeat(kept, row.calls)]
    figures = pooling.pooled(row, counter, method, unit, kept, values)
    if _controlled(row):
        figures = long_calls.summarize(row, counter, method, figures)
    else:
        figures = pooling.judged(row, counter, method, _over_inputs(row, method, figures, kept, values), kept)
        figures = _with_intervals(row, counter, figures)

    remarks = list(figures.remarks)
    if (figures.input_error or 0) > method.widest and not figures.doubt:
        count = len(figures.input_medians or figures.launch_medians)
        cause = "the input or the layout" if figures.long else "the input"
        remarks.append(f"its cost varies with {cause}, and most of its error comes from timing only {count}")
    if (figures.plain_mean or 0) > (1 + UNEVEN) * (figures.mean or 0) and not (figures.doubt or row.unit):
        remarks.append(UNEVEN_CALLS)
    doubt = figures.doubt
    if row.uses == "threads":
        remarks.append(THREADS)
        if counter.kind == "perf":
            doubt = "the cycles of its other threads are not counted, as KEMBENCH_COUNTER=timer would"
    elif row.uses == "waiting":
        doubt = "it sleeps or waits for another process, and that time is counted"
        if counter.kind == "perf":
            doubt = "it sleeps or waits for another process, and that time is not counted"
    return replace(figures, remarks=tuple(remarks), doubt=doubt)


def _over_inputs(row: Row, method: Method, pooled: Statistics, kept: Mask, values: Floats) -> Statistics:
    """Parts inputs from launches by median polish, where the inputs were repeated often enough."""
    factors = np.array(list(pooled.launch_medians.values()))
    figures = replace(pooled, mean=float(np.minimum(values, INTERRUPTED * (pooled.median or 0)).mean()))
    if row.screened and row.first_input.size and values.min() > 0:
        calls = row.calls[kept]
        launch = np.repeat(np.unique(row.launch[kept], return_inverse=True)[1], calls)
        offsets = row.first_input[kept] - (np.cumsum(calls) - calls)
        numbers = np.repeat(offsets, calls) + np.arange(len(values))
        names, input, repeats = np.unique(numbers, return_inverse=True, return_counts=True)
        if len(names) <= MAX_INPUTS and np.median(repeats) >= MIN_REPEATS:
            costs = statistics.medians_by(values, input, len(names))
            factors = statistics.medians_by(values / costs[input], launch, len(factors))
            factors /= statistics.typical(factors)
            costs = statistics.medians_by(values / factors[launch], input, len(names))
            costs = costs[repeats >= MIN_REPEATS]
            median = float(np.median(costs))
            factors *= median
            figures = replace(
                pooled,
                median=median,
                mean=float(costs.mean()),
                launch_medians=dict(zip(pooled.launch_medians, factors.tolist(), strict=True)),
                input_error=statistics.median_error(costs),
                input_medians=tuple(round(cost, 3) for cost in costs.tolist()),
            )
    bounds = statistics.interval(figures.median or 0, factors, CONFIDENCE, method.allowance)
    figures = replace(figures, ci_low=bounds and bounds[0], ci_high=bounds and bounds[1])
    return replace(figures, measuring_error=figures.half_width)


def _with_intervals(row: Row, counter: Counter, figures: Statistics) -> Statistics:
    """Adds to the launches' interval what they all share: the inputs, rounding and any neighbour."""
    median, mean, low, high = figures.median, figures.mean, figures.ci_low, figures.ci_high
    if not (median and mean and low and high):
        return figures
    rounding = 0 if row.unit else counter.step / 2 / max(float(np.median(row.samples)), counter.step, 1)

    def bounds(input_error: float) -> tuple[float, float]:
        shared = math.hypot(input_error, rounding)
        return statistics.widened(median, (low, high), math.hypot(shared, figures.excess), shared)

    # Without repeated inputs all that the mean differs from the median by is in doubt.
    of_mean = abs(mean / median - 1)
    if figures.input_medians:
        of_mean = statistics.mean_error(np.array(figures.input_medians), CONFIDENCE)
    ci_low, ci_high = bounds(figures.input_error or 0)
    mean_low, mean_high = (bound * mean / median for bound in bounds(of_mean))
    return replace(figures, ci_low=ci_low, ci_high=ci_high, mean_low=mean_low, mean_high=mean_high)
