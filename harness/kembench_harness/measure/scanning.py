"""Looks for a row's rare costs, in thousands of consecutive calls on further inputs.

Several launches make the same calls in the same order. A cost of the code comes back at the same call,
whether the input or the number of calls causes it. An interruption does not, so the lowest reading counts.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kembench_harness.measure import inputs, slices
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.launches import Launches
from kembench_harness.measure.series import SLICE_NS, Series
from kembench_harness.measure.slices import Slice, SliceRequest
from kembench_results.analysis import Statistics, screening, tails
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.format.model import Method, Tail

LEAST_CALLS, USUAL_CALLS, MOST_CALLS = 256, 4096, 65_536
# For each launch of a row's scan: its equal share of the first, and the second.
SECONDS_FOR_RUN, SECONDS_FOR_ROW, MOST_SECONDS = 0.4, 0.02, 0.2
# A scan is repeated with this many times the calls if rare costs widen the average by more than this.
GROWTH, WIDEST_AVERAGE = 4, 0.05
SALTS = 1 << 20
# Two launches are sometimes interrupted at the same call, so a third confirms what exceeds the dearest
# usual input by this factor.
SURPRISING = 1.25
# Launches on two cores count if this share of their calls was quiet, and these cost less than so many
# medians. Otherwise the cores may be one, or compete for a cache. After so many setbacks in a row, the
# rest of the run uses only one.
MOSTLY_QUIET, HINDERED, SETBACKS = 0.6, 1.05, 2


def _sample_ns(series: Series) -> float:
    """Returns how long a sample takes, with preparing its input, which may cost far more than the call."""
    whole = np.median([one.cpu_ns / len(one.samples) for one in series.slices])
    return max(series.call_ns * series.batch, float(whole))


def _affordable(series: Series, seconds: float, most: int) -> int:
    """Returns the number of calls that one launch can scan in about `seconds`, which may be 0."""
    if series.long or series.round_trip or series.uses == "waiting":
        return 0
    calls = min(int(seconds * 1e9 / _sample_ns(series)), most, MOST_CALLS)
    return calls - calls % LEAST_CALLS


class Readings(NamedTuple):
    """One launch's calls: each cost in medians, and whether the core was quiet and stayed its own."""

    costs: Floats
    quiet: Mask
    on_cpu: Mask


class Scanner:
    """Each run draws its own `salt` for the seeds, so that an unlucky count of rare costs does not repeat."""

    def __init__(self, launcher: Launcher, launches: Launches, salt: int) -> None:
        self._launcher, self._instrument = launcher, launcher.instrument
        self._setbacks = 0
        self._launches, self._salt = launches, salt
        self._made: tuple[inputs.Ready, int, inputs.Pool] | None = None
        self._enlarged: set[Series] = set()

    def scan_all(
        self, rows: Sequence[Series], size: int, further: float, report: Callable[[float], None]
    ) -> None:
        """Scans the short rows at `size` times the usual, and reports the share that is done.

        Those with rare costs are then scanned again with more calls, for up to `further` seconds.
        """
        now, deadline = self._launcher.now, self._launches.deadline
        seconds = size * min(SECONDS_FOR_RUN / len(rows) + SECONDS_FOR_ROW, MOST_SECONDS)
        # Each row has up to three launches and makes inputs, and half of a budget is left for the rest.
        seconds = min(seconds, (deadline - now()) / (6 * len(rows)))
        calls = {
            one: _affordable(one, seconds, size * USUAL_CALLS) for one in rows if one.slices and not one.tail
        }
        builds = {subject: place for place, subject in enumerate(dict.fromkeys(one.subject for one in calls))}
        # A build's largest scan comes first, so that its inputs serve the others.
        due = sorted(calls, key=lambda one: (builds[one.subject], -calls[one]))
        took: dict[Series, float] = {}
        for series in due:
            took[series] = self._scan(series, calls[series])
            report(len(took) / len(due))
        left = min(further, (deadline - now()) / 2)
        for series in due:
            if GROWTH * took[series] < left and self._rests_on_few_calls(series):
                left -= self._enlarge(series)

    def enlarge_once(self, rows: Sequence[Series]) -> None:
        """Scans rows that are compared with one another further, if a few dear calls decide an average."""
        if any(map(self._rests_on_few_calls, rows)):
            for series in (one for one in rows if one not in self._enlarged):
                self._enlarge(series)
            self._enlarged.update(rows)

    def _rests_on_few_calls(self, series: Series) -> bool:
        """Whether dear calls make the average's interval much wider than the median's."""
        figures = self._launches.figures(series)
        if not (figures.input_means and figures.mean and figures.mean_high and figures.half_width):
            return False
        # An interrupted launch can widen it too, and no scan would mend that.
        dear = (figures.maximum or 0) > SURPRISING * figures.mean
        return dear and figures.mean_high / figures.mean - 1 > figures.half_width + WIDEST_AVERAGE

    def _enlarge(self, series: Series) -> float:
        calls = series.tail.calls if series.tail else 0
        return self._scan(series, min(GROWTH * calls, MOST_CALLS)) if calls < MOST_CALLS else 0

    def _scan(self, series: Series, calls: int) -> float:
        """Gives the row its tail, and returns the seconds that this took."""
        start = self._launcher.now()
        if calls and self._launches.fits(series):
            with self._launches.contained(series):
                series.tail = self._tail(series, calls) or series.tail
        return self._launcher.now() - start

    def _tail(self, series: Series, calls: int) -> Tail | None:
        """Returns the dear ones among up to `calls` calls."""
        figures, method = self._launches.figures(series), self._launches.method
        if not figures.median:
            return None
        pool = self._pool(series, calls)
        keys = calls
        if pool:
            keys, calls = pool.keys, min(calls, pool.keys * pool.ciphertexts // LEAST_CALLS * LEAST_CALLS)
        if not calls:
            return None
        dearest = max(figures.input_medians, default=figures.median) / figures.median
        request, warming = self._request(series, calls)

        def readings(taken: Sequence[Slice]) -> Readings:
            return self._readings(series, taken[warming:], figures, method)

        launches = list(map(readings, self._together(series, request, pool)))
        if launches and _unhindered(launches):
            self._setbacks = 0
        else:
            launches, self._setbacks = [], self._setbacks + 1
        while len(launches) < 2:
            launches.append(readings(self._take(series, request, len(launches), pool)))
        if (_fold(launches, calls, keys).cost > 1000 * SURPRISING * dearest).any():
            launches.append(readings(self._take(series, request, 2, pool)))
        return _fold(launches, calls, keys)

    def _pool(self, series: Series, calls: int) -> inputs.Pool | None:
        """Returns further keys and ciphertexts. A build's encaps and decaps share them."""
        if not series.pool:
            return None
        if not (self._made and self._made[0] is series.subject and self._made[1] >= calls):
            seconds = max(calls * series.call_ns / 1e9, inputs.LEAST_FURTHER_SECONDS)
            with self._launcher.untimed(series.subject) as workers:
                pool = inputs.further(series.subject, workers, calls, seconds, self._salt)
            self._made = series.subject, calls, pool
        return self._made[2]

    def _request(self, series: Series, calls: int) -> tuple[SliceRequest, int]:
        """Plans the calls in one go, since an untimed call between them could hide a periodic cost.

        Also returns how many of the slices only warm up.
        """
        sample_ns = _sample_ns(series)
        size = math.ceil(max(min(2 * SLICE_NS / sample_ns, LEAST_CALLS), calls / (slices.MAX_SLICES - 16)))
        warming = min(math.ceil(self._instrument.warm_up_ns / (size * sample_ns)), 16)
        # Every build times the same samples, however many it needs to warm up.
        first = 2 * MOST_CALLS * self._salt - warming * size
        request = SliceRequest(series.operation, first, slices.NO_WARM_UP_CALL, size)
        request = replace(
            request,
            batch=series.batch,
            scale=self._instrument.scale,
            slices=warming + math.ceil(calls / size),
        )
        return request, warming

    def _take(
        self, series: Series, request: SliceRequest, launch: int, pool: inputs.Pool | None
    ) -> list[Slice]:
        with self._launcher.started(series, launch, pool) as worker:
            return request.take(worker)[0]

    def _together(self, series: Series, request: SliceRequest, pool: inputs.Pool | None) -> list[list[Slice]]:
        """Returns the first two launches, taken at once on two cores, or none if only one is in use.

        They start a little apart, since the timer interrupts all cores at the same time.
        """
        if self._setbacks >= SETBACKS or not (beside := self._launcher.beside):
            return []
        with beside.started(series, 1, pool) as worker:
            second = request.begin(worker)
            return [self._take(series, request, 0, pool), second()]

    def _readings(
        self, series: Series, taken: Sequence[Slice], figures: Statistics, method: Method
    ) -> Readings:
        counter = self._instrument.counter
        if counter.kind != "perf":
            taken = [_without_time_off_cpu(one, self._instrument.per_ns) for one in taken]
        row = slices.as_row(taken, build=0, operation=series.operation, batch=series.steps_per_sample)
        costs = screening.converted(row, counter, figures.unit) / (figures.median or 1)
        quiet = np.repeat(screening.unshared(row, counter, method), row.calls)
        if figures.doubt and quiet.sum() >= inputs.INPUTS:
            # A neighbour may have raised the row's median so far, and these calls had none.
            costs /= np.clip(np.median(costs[quiet]), 1 / (1 + screening.WORST_SLOWDOWN), 1)
        return Readings(costs, quiet, np.repeat(screening.undisturbed(row, method), row.calls))


def _unhindered(launches: Sequence[Readings]) -> bool:
    """Whether launches that ran at once were both quiet, and one of them as fast as the row is alone."""
    quiet = np.logical_and.reduce([one.quiet for one in launches])
    return bool(quiet.mean() >= MOSTLY_QUIET and min(np.median(one.costs) for one in launches) < HINDERED)


def _without_time_off_cpu(taken: Slice, per_ns: float) -> Slice:
    """Takes the time that another process had the core from the longest call, if that can have held it."""
    samples, lost = taken.samples.copy(), round((taken.wall_ns - taken.cpu_ns) * per_ns)
    if taken.off_cpu > 20 and samples.max() > 0.9 * lost:
        samples[samples.argmax()] = max(samples.max() - lost, samples.min())
    return replace(taken, samples=samples)


def _fold(launches: Sequence[Readings], calls: int, keys: int) -> Tail:
    """Keeps each call's lowest cost, where that is dear."""
    costs, quiet, on_cpu = (np.array(part)[:, :calls] for part in zip(*launches, strict=True))
    trusted = quiet.sum(axis=0) >= 2
    # A neighbour slows a dear call about as much as the usual one.
    slowdown = [np.median(own[~calm]) if not calm.all() else 1 for own, calm, _ in launches]
    undone = costs / np.where(quiet, 1, np.clip(slowdown, 1, 1 + screening.WORST_SLOWDOWN)[:, None])
    lowest = np.where(trusted, costs.min(axis=0), undone.min(axis=0))
    position = np.flatnonzero(lowest > np.where(trusted, tails.DEAR, tails.FAR))
    once = on_cpu * np.maximum(undone - np.maximum(undone.min(axis=0), 1) * tails.FAR, 0)
    return Tail(
        calls=calls,
        keys=keys,
        quiet_calls=int(trusted.sum()),
        position=position,
        cost=np.rint(1000 * lowest[position]).astype(np.int64),
        quiet=trusted[position].astype(np.int64),
        unrepeated=round(float(once.mean(axis=1).min()), 4),
    )
