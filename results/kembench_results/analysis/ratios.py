"""Divides figures of one run, launch by launch."""

import math
from collections.abc import Sequence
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
    if value <= 0 or (statistic == "mean" and method.analysis == 1):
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
        return _unpaired(head, base, value, noisy)
    inputs = _input_error(head, base, confidence, statistic)
    down, up = math.hypot(inputs, _excess(head)), math.hypot(inputs, _excess(base))
    low, high = statistics.widened(centre, bounds, down, up)
    return Ratio(value, low * value / centre, high * value / centre, noisy)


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
    count = min(len(side.input_medians) for side in (*head, *base))
    if count < 3:
        # A long call has another input in each launch.
        errors = ([0 if side.long else side.input_error or 0 for side in part] for part in (head, base))
        return math.hypot(*map(_weighted, (head, base), errors))

    def costs(terms: Sequence[Statistics]) -> Floats:
        signed = [np.copysign(term.input_medians[:count], term.median or 0) for term in terms]
        total: Floats = np.maximum(np.sum(signed, axis=0), statistics.TINY)
        return total

    tops, bottoms = costs(head), costs(base)
    if statistic == "mean":
        return statistics.mean_error(1 + tops / tops.mean() - bottoms / bottoms.mean(), confidence)
    centre = statistics.typical(tops / bottoms)
    _, high = statistics.interval(centre, tops / bottoms, confidence, 0) or (centre, centre)
    return high / centre - 1
