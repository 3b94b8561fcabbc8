"""Analysis 2 of calls that outlast a slice. Each launch repeats one input, and its lowest readings count.

A neighbour can come and go between the probes, and can do so in every reading alike. So a control follows
each reading: the wide probe, whose cost is known, repeated for as long as the call. What the lowest controls
read too high is what the lowest readings may.
"""

import math
from dataclasses import replace

import numpy as np

from kembench_results.analysis import screening, statistics
from kembench_results.analysis.figures import CONFIDENCE, Figures
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.format.model import Counter, Method, Row

AGREEING = 2
CONFIRMED_SHARE = 0.8
MIN_CONTROLS = 4
# For refilling the caches after another process has had the core, which no control feels.
REFILL = 0.01


def own_time(row: Row, counter: Counter, values: Floats) -> Floats:
    """Without the time that other processes had the core. A cycle counter stands still then by itself."""
    if counter.kind == "perf" or row.uses == "waiting":
        return values
    return values * np.repeat(1 - np.minimum(row.off_cpu, 1000) / 1000, row.calls)


def _ranked(row: Row, counter: Counter, method: Method) -> tuple[Mask, Mask]:
    """The readings that count, and whether each launch is confirmed. A slice holds one reading."""
    values = own_time(row, counter, screening.converted(row, counter, screening.units(row, counter)[0]))
    values = values[np.cumsum(row.calls) - row.calls]
    unshared = screening.unshared(row, counter, method)
    order = np.lexsort((values, ~unshared, row.launch))
    _, starts, sizes = np.unique(row.launch[order], return_index=True, return_counts=True)
    first, second = order[starts], order[starts + np.minimum(sizes, AGREEING) - 1]
    agree = values[second] <= values[first] * (1 + method.agreement)
    confirmed = (sizes >= AGREEING) & unshared[second] & agree
    kept = np.zeros(len(values), dtype=np.bool_)
    kept[first] = kept[second[confirmed]] = True
    return kept, confirmed


def kept_slices(row: Row, counter: Counter, method: Method) -> Mask:
    return _ranked(row, counter, method)[0]


def confirmed(row: Row, counter: Counter, method: Method) -> Mask:
    """For each launch, whether its lowest two readings between quiet probes agree."""
    return _ranked(row, counter, method)[1]


def _control_excess(row: Row, counter: Counter, method: Method, kept: Mask) -> float | None:
    """How far off the controls are that rank as the kept readings do. None without enough of them."""
    unshared = screening.unshared(row, counter, method)
    usable = unshared & (row.control > 0)
    if method.quiet_level is None or usable.sum() < MIN_CONTROLS:
        return None
    quotients = screening.net(row.control, counter) / screening.net(row.chain_after, counter)
    # The kept readings are the lowest share of all, and the figure is their median. A control that is
    # shorter than its call escapes a neighbour more easily, so there the ordinary one must do.
    rank = 0.5 if row.call_ns > method.control_ns else float(kept[unshared].mean()) / 2
    rank += math.sqrt(rank * (1 - rank) / usable.sum())
    return min(abs(float(np.quantile(quotients[usable], rank)) / method.quiet_level - 1), 1)


def summarize(row: Row, counter: Counter, method: Method, pooled: Figures) -> Figures:
    """`pooled` holds each launch's reading."""
    kept, agreed = _ranked(row, counter, method)
    readings = np.array(list(pooled.launch_medians.values()))
    median, mean = float(np.median(readings)), float(readings.mean())
    controlled = _control_excess(row, counter, method, kept)
    excess = controlled or 0
    if controlled is None or agreed.mean() < CONFIRMED_SHARE:
        excess = max(excess, float(screening.slowdown(row, counter, method).mean()))
    if screening.undisturbed(row, method)[kept].mean() < 0.5:
        excess += REFILL
    unseen = method.agreement / 2
    figures = replace(pooled, median=median, mean=mean, ci_low=None, ci_high=None, excess=excess)

    if median > 0 and (bounds := statistics.interval(median, readings, CONFIDENCE, unseen)):
        scatter = math.log(bounds[1] / bounds[0]) / 2
        # Readings that repeat within a launch and differ this much between launches differ by their inputs.
        by_input = scatter > method.widest_long
        of_mean = math.hypot(statistics.mean_error(readings, CONFIDENCE), unseen)
        figures = replace(
            figures,
            ci_low=bounds[0] / (1 + excess),
            ci_high=bounds[1],
            mean_low=mean / (1 + of_mean) / (1 + excess),
            mean_high=mean * (1 + of_mean),
            measuring_error=math.hypot(excess, unseen if by_input else scatter),
            input_error=scatter if by_input else 0,
        )

    doubt = ""
    if len(readings) < method.min_launches:
        doubt = f"only {len(readings)} launches count"
    elif agreed.mean() < CONFIRMED_SHARE:
        doubt = f"repeated calls agreed in only {agreed.sum()} of {len(agreed)} launches"
    elif controlled is None:
        doubt = "the core was too seldom quiet for as long as a call"
    elif excess + unseen > method.widest_long:
        doubt = f"a call of known cost and this length read {excess:.1%} too high"
    elif (figures.measuring_error or 0) > method.widest_long:
        doubt = f"launches disagree by {figures.measuring_error:.1%}"
    return replace(figures, doubt=doubt)
