"""Divides figures of one run, launch by launch."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from kembench_results.analysis import statistics
from kembench_results.analysis.figures import CONFIDENCE, Ratio, Statistics
from kembench_results.analysis.screening import Floats
from kembench_results.errors import KembenchError
from kembench_results.format.model import Method

Statistic = Literal["median", "mean"]


def ratio(
    head: Sequence[Statistics],
    base: Sequence[Statistics],
    method: Method,
    comparisons: int = 1,
    statistic: Statistic = "median",
) -> Ratio | None:
    """The sum of head's figures over the sum of base's. A term that is subtracted has negated figures.

    None if a side has no such figure. The interval is corrected for `comparisons` ratios (Bonferroni).
    """
    sides = [*head, *base]
    if not head or not base or any(getattr(side, statistic) is None for side in sides):
        return None
    if len({side.unit for side in sides}) > 1:
        raise KembenchError(f"cannot divide figures in {' and '.join(sorted({s.unit for s in sides}))}")
    above, below = (sum(getattr(side, statistic) for side in part) for part in (head, base))
    if not below:
        return None
    value, noisy = above / below, any(side.status == "noisy" for side in sides)
    shared = sorted(set.intersection(*(set(side.launch_medians) for side in sides)))
    tops, bottoms = (
        np.array([sum(side.launch_medians[launch] for side in part) for launch in shared], dtype=np.float64)
        for part in (head, base)
    )
    paired = tops / np.maximum(bottoms, statistics.TINY)
    confidence = 1 - (1 - CONFIDENCE) / max(comparisons, 1)
    if value <= 0 or any(side.empty for side in sides) or (statistic == "mean" and method.analysis == 1):
        return Ratio(value, None, None, noisy)

    # The medians of analysis 1's short calls agree with their launches, so their ratios stand.
    pooled = method.analysis == 1 and not any(side.long for side in sides)
    centre = value if pooled or not shared or paired.min() <= 0 else statistics.typical(paired)
    if statistic == "median":
        value = centre
    elif any(side.long for side in sides):
        centre = value
    bounds = statistics.interval(centre, paired, confidence, method.allowance)
    if bounds is None:
        found = _unpaired(head, base, value, noisy)
    else:
        errors = _input_error(head, base, confidence, statistic), *_unseen(head, base, statistic)
        down, up = math.hypot(*errors, _excess(head)), math.hypot(*errors, _excess(base))
        low, high = statistics.widened(centre, bounds, down, up)
        found = Ratio(value, low * value / centre, high * value / centre, noisy)
    if statistic == "mean" and any(side.input_means for side in sides):
        return _within_own_intervals(found, head, base, paired=bounds is not None)
    return found


def _unseen(head: Sequence[Statistics], base: Sequence[Statistics], statistic: Statistic) -> list[float]:
    """Returns the errors that pairing the launches cannot show: the timer's rounding and the scans'."""
    rounding = sum(_weighted(part, [side.rounding for side in part]) for part in (head, base))
    scans = (_weighted(part, [side.scan_error for side in part]) for part in (head, base))
    return [rounding, *(scans if statistic == "mean" else ())]


def _within_own_intervals(
    found: Ratio, head: Sequence[Statistics], base: Sequence[Statistics], paired: bool
) -> Ratio:
    """Bounds a ratio of averages by the sides' own intervals, which allow for a rare cost's skew."""
    if any((side.mean or 0) <= 0 or not side.mean_low for side in (*head, *base)):
        return found
    low = sum(side.mean_low or 0 for side in head) / sum(side.mean_high or 0 for side in base)
    high = sum(side.mean_high or 0 for side in head) / sum(side.mean_low or 0 for side in base)
    if paired:
        low, high = max(low, found.low or 0), min(high, found.high or math.inf)
    return replace(found, low=low, high=high)


def _unpaired(head: Sequence[Statistics], base: Sequence[Statistics], value: float, noisy: bool) -> Ratio:
    """Divides sides that were quiet in different launches, each at the far end of its own interval."""
    if any(side.half_width is None for side in (*head, *base)):
        return Ratio(value, None, None, noisy)
    factor = math.prod(1 + _weighted(part, [side.half_width or 0 for side in part]) for part in (head, base))
    return Ratio(value, value / factor / (1 + _excess(head)), value * factor * (1 + _excess(base)), noisy)


def _weighted(terms: Sequence[Statistics], shares: Sequence[float]) -> float:
    """The terms' errors, as a share of their sum."""
    medians = [term.median or 0 for term in terms]
    errors = sum(abs(median) * share for median, share in zip(medians, shares, strict=True))
    return errors / max(abs(sum(medians)), statistics.TINY)


def _excess(terms: Sequence[Statistics]) -> float:
    """Returns what a neighbour may have added to one side. Half of a confirmed call's is common to both."""
    return _weighted(terms, [term.excess if term.doubt else term.excess / 2 for term in terms])


def _input_error(
    head: Sequence[Statistics], base: Sequence[Statistics], confidence: float, statistic: Statistic
) -> float:
    """Returns the share by which other inputs could change the ratio, from pairing the inputs."""

    def inputs(term: Statistics) -> Sequence[float]:
        return (term.input_means if statistic == "mean" else ()) or term.input_medians

    count = min(len(inputs(side)) for side in (*head, *base))
    if count < 3:
        # A long call has another input in each launch.
        errors = ([0 if side.long else side.input_error or 0 for side in part] for part in (head, base))
        return math.hypot(*map(_weighted, (head, base), errors))

    def costs(terms: Sequence[Statistics]) -> Floats:
        signed = [np.copysign(inputs(term)[:count], term.median or 0) for term in terms]
        total: Floats = np.maximum(np.sum(signed, axis=0), statistics.TINY)
        return total

    tops, bottoms = costs(head), costs(base)
    if statistic == "mean":
        return statistics.mean_error(1 + tops / tops.mean() - bottoms / bottoms.mean(), confidence)
    centre = statistics.typical(tops / bottoms)
    _, high = statistics.interval(centre, tops / bottoms, confidence, 0) or (centre, centre)
    return high / centre - 1
