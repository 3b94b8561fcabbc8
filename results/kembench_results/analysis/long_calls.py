"""Analysis 2 of calls that outlast a slice. Each launch repeats one input, and its lowest readings count.

A neighbour can come and go between the probes, and can do so in every reading alike. So a control follows
each reading: the wide probe, whose cost is known, repeated for as long as the call. What the lowest controls
read too high is what the lowest readings may.
"""

import math
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from kembench_results.analysis import screening, statistics
from kembench_results.analysis.figures import CONFIDENCE, Statistics
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.format.model import Counter, Method, Row, Unit

AGREEING = 2
CONFIRMED_SHARE = 0.8
MIN_CONTROLS = 4
# Standard errors by which a control ranks higher than the readings that it stands for.
CAUTION = 1.3
SPOILED_LAUNCHES = 0.15
# An interval this wide, of launches that are each confirmed, is not the work of a neighbour.
SURELY_INPUTS = 0.1
# For refilling the caches after another process has had the core, which no control feels.
REFILL = 0.005


def own_time(row: Row, counter: Counter, values: Floats) -> Floats:
    """Subtracts the time that other processes had the core. A cycle counter stands still then by itself."""
    if counter.kind == "perf" or row.uses == "waiting":
        return values
    return values * np.repeat(1 - np.minimum(row.off_cpu, 1000) / 1000, row.calls)


def _readings(row: Row, counter: Counter, unit: Unit) -> Floats:
    """Returns one reading for each slice."""
    values = own_time(row, counter, screening.converted(row, counter, unit))
    return values.take(np.cumsum(row.calls) - row.calls)


class Readings(NamedTuple):
    """`kept` is by slice and `confirmed` by launch. `alike` if the cost does not depend on the input."""

    kept: Mask
    confirmed: Mask
    alike: bool

    @property
    def enough(self) -> bool:
        return self.alike or bool(self.confirmed.mean() >= CONFIRMED_SHARE)


def rank(row: Row, counter: Counter, method: Method) -> Readings:
    """Keeps each launch's lowest reading, confirmed if another between quiet probes agrees with it."""
    values = _readings(row, counter, screening.units(row, counter)[0])
    unshared = screening.unshared(row, counter, method)
    order = np.lexsort((values, ~unshared, row.launch))
    _, starts, sizes = np.unique(row.launch[order], return_index=True, return_counts=True)
    first, second = order[starts], order[starts + np.minimum(sizes, AGREEING) - 1]
    agree = values[second] <= values[first] * (1 + method.agreement)
    confirmed = (sizes >= AGREEING) & unshared[second] & agree
    kept = np.zeros(len(values), dtype=np.bool_)
    kept[first] = kept[second[confirmed]] = True
    # Where the cost does not depend on the input, the launches repeat one another.
    near = unshared[first] & (
        np.abs(values[first] - np.median(values[first])) <= method.agreement * values[first]
    )
    alike = bool(near.sum() >= method.min_launches and near.mean() > 0.5)
    return Readings(kept, confirmed | near if alike else confirmed, alike)


def _dearer_when_repeated(row: Row, counter: Counter, method: Method, unit: Unit) -> bool:
    """Whether the first reading is the cheapest in nearly every launch, which no neighbour would cause."""
    values = _readings(row, counter, unit)
    launches = (values[row.launch == launch] for launch in np.unique(row.launch))
    dearer = [
        len(own) > 1 and own[1 : 1 + AGREEING].min() > own[0] * (1 + method.widest_long) for own in launches
    ]
    return bool(np.mean(dearer) >= CONFIRMED_SHARE)


class Controls(NamedTuple):
    """How far off the best control is, and one that ranks as the kept readings do.

    `calm` if nearly every launch has had enough readings for an undisturbed one to be among them.
    """

    best: float
    matching: float
    calm: bool


def _controls(row: Row, counter: Counter, method: Method, kept: Mask) -> Controls | None:
    usable = screening.unshared(row, counter, method) & (row.control > 0)
    if method.quiet_level is None or usable.sum() < MIN_CONTROLS:
        return None
    quotients = screening.net(row.control, counter) / screening.net(row.chain_after, counter)
    # The kept readings are the lowest share of those that began quiet, as each control does, and the figure
    # lies about three quarters up that share. A control shorter than its call escapes a neighbour more
    # easily, so there the usual one must do.
    began_quiet = screening.quotients(row, counter)[0] <= method.quiet_level * (1 + method.contention)
    place = 0.5 if row.call_ns > method.control_ns else min(0.75 * float(kept[began_quiet].mean()), 0.5)
    place = min(place + CAUTION * math.sqrt(place * (1 - place) / usable.sum()), 0.75)
    off = quotients[usable] / method.quiet_level - 1
    best, matching = np.minimum(np.abs(np.quantile(off, [0, place])), 1).tolist()

    spoiled = ((off + method.agreement / 2 > method.widest_long).sum() + 0.5) / (len(off) + 1)
    spoiled = 1 - (1 - spoiled) ** max(row.call_ns / max(method.control_ns, 1), 1)
    # Readings that follow one another share their neighbours, so two count as one chance.
    chances = np.unique(row.launch[usable], return_counts=True)[1] / AGREEING
    return Controls(best, matching, bool(np.mean(spoiled**chances) <= SPOILED_LAUNCHES))


def summarize(row: Row, counter: Counter, method: Method, pooled: Statistics) -> Statistics:
    """Returns a long call's figures, from `pooled`, which holds each launch's reading."""
    ranked = rank(row, counter, method)
    (kept, agreed, alike), confirmed = ranked, ranked.enough
    launches = dict(compress(pooled.launch_medians.items(), agreed)) if alike else pooled.launch_medians
    readings = np.array(list(launches.values()))
    median, mean, unseen = float(np.median(readings)), float(readings.mean()), method.agreement / 2
    bounds = statistics.interval(median, readings, CONFIDENCE, unseen)
    scatter = math.log(bounds[1] / bounds[0]) / 2 if bounds else 0

    # Two disturbed readings can agree. So launches differ by input or layout only if the host is too calm to
    # explain it, or if they differ by more than it could. Otherwise the lowest readings of all are the truth.
    controls = _controls(row, counter, method, kept)
    calm = controls is not None and controls.calm
    by_input = scatter > (method.widest_long if calm else SURELY_INPUTS)
    excess = controls.matching if controls else 0
    if controls is None or not confirmed:
        excess = max(excess, float(screening.slowdown(row, counter, method).mean()))
    elif not (calm or by_input):
        values = _readings(row, counter, pooled.unit)[screening.unshared(row, counter, method)]
        excess = max(excess, controls.best + median / max(float(np.sort(values)[1]), statistics.TINY) - 1)
    if screening.undisturbed(row, method)[kept].mean() < 0.5:
        excess += REFILL

    figures = replace(
        pooled, median=median, mean=mean, ci_low=None, ci_high=None, excess=excess, launch_medians=launches
    )
    if bounds:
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
    elif _dearer_when_repeated(row, counter, method, pooled.unit):
        doubt = "the first call of a launch is cheaper than its repeats"
    elif not confirmed:
        doubt = f"repeated calls agreed in only {agreed.sum()} of {len(agreed)} launches"
    elif controls is None:
        doubt = "the core was too seldom quiet for as long as a call"
    elif excess + unseen > method.widest_long:
        doubt = f"other work during the calls may have added {excess:.1%}"
    elif (figures.measuring_error or 0) > method.widest_long:
        doubt = f"launches disagree by {figures.measuring_error:.1%}"
    return replace(figures, doubt=doubt)
