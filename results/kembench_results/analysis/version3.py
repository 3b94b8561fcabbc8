"""Analysis 3: analysis 2's median, an average that holds rare costs, and marks for distorted figures."""

import math
from dataclasses import replace

import numpy as np

from kembench_results.analysis import screening, statistics, tails, version2
from kembench_results.analysis.figures import Statistics
from kembench_results.analysis.screening import Floats
from kembench_results.format.model import Counter, Method, Row, Unit

# Calling into a build costs 8 cycles on Zen 3, and calling the worker's own empty function 5.
EMPTY_MARGIN = 2
EMPTY = "it costs no more than an empty call, and may have been optimised away"
EMPTY_ADVICE = "let the operation's `verify` read its result"
UNCONFIRMED = "kembench cannot yet tell this core when idle from one beside a steady neighbour"
UNCONFIRMED_ADVICE = "stop other work and measure again; a run an hour from now that agrees confirms it"

kept_slices = version2.kept_slices


def summarize(row: Row, counter: Counter, method: Method, unit: Unit) -> Statistics:
    figures = version2.summarize(row, counter, method, unit)
    kept = kept_slices(row, counter, method)
    figures = replace(figures, rounding=_rounding(row, counter, kept))
    costs = _costs(row, counter, figures, kept)
    if row.tail and figures.median:
        figures = tails.with_tail(figures, costs, row.tail)
    else:
        seen = len(figures.input_medians) or (len(costs) if figures.long or row.unit else 0)
        percentile = float(np.percentile(costs, 99, method="inverted_cdf"))
        figures = replace(figures, p99=percentile, maximum=float(costs.max()), calls_seen=seen)
    if version2.UNEVEN_CALLS in figures.remarks:
        figures = _with_slow_calls(figures)

    if row.empty_call is not None and _lowest_slice(row) <= EMPTY_MARGIN * row.empty_call:
        return replace(figures, empty=True, doubt=EMPTY, advice=EMPTY_ADVICE)
    if not (method.quiet_confirmed or figures.doubt):
        return replace(figures, doubt=UNCONFIRMED, advice=UNCONFIRMED_ADVICE)
    return figures


def _with_slow_calls(figures: Statistics) -> Statistics:
    """Widens the average's interval by the slow calls that it leaves out, which may be interruptions."""
    remarks = [remark for remark in figures.remarks if remark != version2.UNEVEN_CALLS]
    plain, high = figures.plain_mean or 0, figures.mean_high
    if plain > (1 + version2.UNEVEN) * (figures.mean or 0):
        remarks.append(tails.UNREPEATED_REMARK)
    return replace(figures, mean_high=high and max(high, plain), remarks=tuple(dict.fromkeys(remarks)))


def _costs(row: Row, counter: Counter, figures: Statistics, kept: screening.Mask) -> Floats:
    """Returns the cost of each input, or the kept samples where the inputs were not repeated."""
    if figures.input_medians:
        return np.array(figures.input_medians)
    if figures.long and not row.unit:
        return np.array(list(figures.launch_medians.values()))
    values = version2.values_of(row, counter, figures.unit)[np.repeat(kept, row.calls)]
    # A round trip's delays are what it is measured for. Other outliers cannot be told from interruptions.
    return values if row.unit else np.minimum(values, version2.INTERRUPTED * (figures.median or 0))


def _lowest_slice(row: Row) -> float:
    """Returns the median sample of the quickest slice, which is how the empty call was read."""
    slices = np.repeat(np.arange(len(row.calls)), row.calls)
    return float(statistics.medians_by(row.samples.astype(np.float64), slices, len(row.calls)).min())


def _rounding(row: Row, counter: Counter, kept: screening.Mask) -> float:
    """Returns the share by which the counter's steps can move every launch's median the same way.

    That is half a step. It averages out once the launches differ by more than rounding alone would cause.
    """
    if row.unit or not counter.step:
        return 0
    launches, index = np.unique(row.launch[kept], return_inverse=True)
    steps = row.samples[np.repeat(kept, row.calls)] / max(counter.step, statistics.TINY)
    medians = statistics.medians_by(steps, np.repeat(index, row.calls[kept]), len(launches))
    low, middle, high = np.percentile(medians, [25, 50, 75]).tolist()
    deviation = max(high - low - 1, 0) / 1.35
    return math.exp(-2 * (math.pi * deviation) ** 2) / 2 / max(middle, 1)
