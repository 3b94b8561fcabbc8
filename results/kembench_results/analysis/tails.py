"""Joins the few inputs that every launch timed with the dear calls that a scan of many more has found.

The launches give a cost precisely up to DEAR medians. What a call costs beyond that comes from the scan: up
to FAR medians from its quiet calls, and beyond from all, since no neighbour slows a call so much.
"""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from kembench_results.analysis import statistics
from kembench_results.analysis.figures import CONFIDENCE, Statistics
from kembench_results.analysis.screening import Floats
from kembench_results.format.model import Tail

DEAR, FAR = 1.1, 2.0
GROUPS = 64
# The count of rare costs is itself estimated from their scatter, so its interval is drawn wider.
RARE_CONFIDENCE = 0.995
# A scan has few launches, so its layouts do not average out, and a neighbour's effect is only estimated.
QUIET_ERROR, DISTURBED_ERROR = 0.02, 0.1
# Interruptions take a percent or two. More than the first share of the time may be the build's own doing.
UNREPEATED, WORTH_A_REMARK = 0.05, 0.15
UNREPEATED_REMARK = (
    "some calls took far longer but not when repeated, and only the average's interval holds them"
)


def with_tail(figures: Statistics, costs: Floats, tail: Tail) -> Statistics:
    """Returns the figures with the average, the 99th percentile and the maximum of all calls."""
    median = figures.median or 1
    inputs, dear, quiet = costs / median, tail.cost / 1000, tail.quiet > 0
    if not figures.input_medians:
        inputs = np.quantile(inputs, (np.arange(GROUPS) + 0.5) / GROUPS)
    count = len(inputs)

    # Each input stands for a group of the scan's keys, so that the groups' means are independent samples.
    # The carries spread a cost that comes with a fixed period over the groups.
    key = tail.position % tail.keys if tail.keys >= count else tail.position
    group = (key + key // count + key // count**2) % count
    between = np.clip(inputs, DEAR, FAR) - DEAR
    between += np.bincount(group, quiet * (np.clip(dear, DEAR, FAR) - DEAR), count)
    usual = np.minimum(inputs, DEAR) + between * count / (count + tail.quiet_calls)
    rare = np.bincount(group, np.maximum(dear - FAR, 0), count) * count / tail.calls
    means = usual + rare
    mean = max(float(means.mean()), statistics.TINY)

    below, above = _sampling_error(usual, rare)
    scan_error = float((dear * np.where(quiet, QUIET_ERROR, DISTURBED_ERROR)).sum()) / tail.calls / mean
    remarks = figures.remarks
    if tail.unrepeated > UNREPEATED * mean:
        above += 2 * tail.unrepeated
        remarks += (UNREPEATED_REMARK,) if tail.unrepeated > WORTH_A_REMARK * mean else ()
    shared = math.hypot(figures.measuring_error or 0, figures.rounding, scan_error)
    low, high = statistics.widened(
        mean, (max(mean - below, mean / 100), mean + above), math.hypot(shared, figures.excess), shared
    )
    maximum = float(np.max(dear, initial=inputs.max()))
    if maximum > FAR and mean > DEAR:
        remarks += (
            f"some calls cost up to {maximum:,.0f} times the median,"
            f" and the average is {low:,.2f} to {high:,.2f} times it",
        )
    known = figures.mean_low is not None
    return replace(
        figures,
        mean=mean * median,
        mean_low=low * median if known else None,
        mean_high=high * median if known else None,
        p99=_percentile(inputs, tail, 0.99) * median,
        maximum=maximum * median,
        calls_seen=tail.calls,
        input_means=tuple(np.round(means * median, 3).tolist()) if (means != inputs).any() else (),
        scan_error=scan_error,
        remarks=remarks,
    )


def _sampling_error(usual: Floats, rare: Floats) -> tuple[float, float]:
    """Returns how far below and above the groups' mean the true mean may lie.

    A few rare costs are skewed as a Poisson count is, so they get its interval (Wilson and Hilferty).
    """
    error, total = statistics.mean_error(usual, CONFIDENCE) * float(usual.mean()), float(rare.mean())
    if rare.std() <= statistics.TINY * total:
        return error, error
    events = len(rare) * total**2 / float(rare.var(ddof=1))
    z = NormalDist().inv_cdf((1 + RARE_CONFIDENCE) / 2)
    fewest, most = (
        max(n * (1 - 1 / (9 * n) + sign * z / (3 * math.sqrt(n))) ** 3, 0)
        for n, sign in ((events, -1), (events + 1, 1))
    )
    return error + total * (1 - fewest / events), error + total * (most / events - 1)


def _percentile(inputs: Floats, tail: Tail, share: float) -> float:
    """Returns the cost, in medians, that `share` of the calls do not exceed."""
    dear = tail.cost / 1000
    far, between = dear[dear > FAR], np.concatenate((dear[(tail.quiet > 0) & (dear <= FAR)], inputs))
    between, usual = between[(between > DEAR) & (between <= FAR)], inputs[inputs <= DEAR]
    masses = len(far) / tail.calls, len(between) / (len(inputs) + tail.quiet_calls)
    sizes = [len(far), len(between), len(usual)]
    weights = np.repeat(np.array([*masses, max(1 - sum(masses), 0)]) / np.maximum(sizes, 1), sizes)
    values = np.concatenate((far, between, usual))
    order = np.argsort(-values)
    place = int(np.searchsorted(np.cumsum(weights[order]), 1 - share, side="right"))
    return float(values[order[min(place, len(values) - 1)]]) if len(values) else 1
