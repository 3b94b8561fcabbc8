"""Takes one launch of one row: waits for a quiet core, and tries again while there is time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.series import Series
from kembench_harness.measure.slices import NO_WARM_UP_CALL, Slice, SliceRequest
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_results import analysis
from kembench_results.analysis import long_calls, screening
from kembench_results.format.model import Method

# The most attempts at a launch in one round, for a short call and for a long one.
TRIES, READINGS = 4, 8
# A busy host is hardly ever quiet for as long as this, so such a call gets no more than its part.
HOPELESS_NS = 100e6
# A wait reports this often.
WAIT_SECONDS = 0.25
# No neighbour slows a call so much, so a repeated call that is this much quicker has remembered its input.
REMEMBERED = 2.5
UNUSED_LAUNCH = 1001
# The quiet level wavers by this share, which is a tenth of what a slice may be off by.
SAME_LEVEL = 0.002


class Derived(NamedTuple):
    """A row's figures, with the row's size and the quiet level when they were derived."""

    state: object
    level: float
    figures: analysis.Statistics


class WaitBudget:
    """The seconds that a run may spend waiting for a quiet core and trying again.

    Short calls have that many together, and long calls twice as many. A long call may never find quiet
    enough, so at first each gets only its part.
    """

    def __init__(self, seconds: float, series: Sequence[Series]) -> None:
        self.seconds, self._series = seconds, series
        self.spent = dict.fromkeys(series, 0.0)
        self.rationed = True

    def left(self, series: Series) -> float:
        alike = [one for one in self._series if one.long == series.long]
        left = (2 if series.long else 1) * self.seconds - sum(self.spent[one] for one in alike)
        if series.long and (self.rationed or series.call_ns > HOPELESS_NS):
            return min(left, self.seconds / max(len(alike), 3) - self.spent[series])
        return left

    def total(self) -> float:
        return sum(self.spent.values())


class Launches:
    """Launches rows within the time limits. `budget` is the user's, and `round_trips` are per launch."""

    def __init__(
        self,
        series: Sequence[Series],
        launcher: Launcher,
        level: QuietLevel,
        progress: Progress,
        method: Method,
        waiting: WaitBudget,
        budget: float | None,
        round_trips: int,
    ) -> None:
        self._series, self._launcher, self._level, self._progress = series, launcher, level, progress
        self._counter, self._budget, self._round_trips = launcher.instrument.counter, budget, round_trips
        self.method, self.waiting = method, waiting
        self._derived: dict[Series, Derived] = {}
        self.deadline = launcher.now() + (budget or math.inf)

    def update(self) -> Method:
        """Returns the method, updated with the quiet level as it is known now."""
        self.method = self.method.model_copy(update={"quiet_level": self._level.current()})
        return self.method

    def figures(self, series: Series) -> analysis.Statistics:
        """Returns the row's figures. They are derived again only once it has grown or the level has moved."""
        state, level = (series.numbers, series.tail and series.tail.calls), self.method.quiet_level or 0
        known = self._derived.get(series)
        if not known or known.state != state or not math.isclose(known.level, level, rel_tol=SAME_LEVEL):
            figures = analysis.summarize(series.row(), self._counter, self.method)
            known = self._derived[series] = Derived(state, level, figures)
        return known.figures

    def fits(self, series: Series, grace: float = 0) -> bool:
        """Whether the row has not failed, and one more call would end before the deadline."""
        return not series.reason and self._launcher.now() + series.call_ns / 1e9 < self.deadline + grace

    def settled(self, series: Series, launch: int) -> bool:
        """Whether a launch has what it needs: readings that agree, or half of its slices quiet."""
        if not series.of_launch(launch):
            return False
        row = series.row(launch=launch)
        if series.uses == "waiting":
            return True
        if series.long:
            return bool(long_calls.rank(row, self._counter, self.method).confirmed.all())
        quiet = screening.quiet(row, self._counter, self.method)
        return 2 * int(quiet.sum()) >= self._request(series, launch).slices

    def _request(self, series: Series, launch: int) -> SliceRequest:
        return series.request(launch, self._round_trips, self._launcher.instrument, self.method)

    def launch(self, series: Series, launch: int, extra: bool = False) -> None:
        """Measures one launch of a row. An `extra` one counts wholly against the time allowed for waiting."""
        with self.contained(series):
            if not series.call_ns:
                self._size_up(series)
                if not self.fits(series, 0 if series.slices else math.inf):
                    return
            if series.long:
                self._read(series, launch, extra)
                return
            for attempt in range(TRIES):
                with self._charged(series, attempt > 0), self._launcher.started(series, launch) as worker:
                    self._take(series, worker, launch)
                if self.waiting.left(series) <= 0 or not self.fits(series) or self.settled(series, launch):
                    return

    @contextmanager
    def contained(self, series: Series) -> Iterator[None]:
        """Lets a fault fail the row. A wrong result also ends the other rows that only its build has."""
        try:
            yield
        except Fault as fault:
            series.wrong = fault.wrong_result
            for other in self._series:
                if other is series or (
                    series.wrong and other.subject is series.subject and other.copies == 1
                ):
                    other.fail(fault)

    def _size_up(self, series: Series) -> None:
        with self._launcher.started(series, 0) as worker:
            first = series.first_call(worker, self._launcher.instrument, self.method)
            seconds = first.wall_ns / 1e9
            # One slow call must not take the other rows' time.
            self.deadline += max(seconds - (self._budget or 0) / 4, 0)
            if seconds > 1 and not self.fits(series):
                series.slices.append(first)
            else:
                series.size_up(worker, self._launcher.instrument)

    def _read(self, series: Series, launch: int, extra: bool) -> None:
        """Repeats a long call until its readings agree, in a new process each time if the row needs that."""
        count = 0
        while self._needs_reading(series, launch, count):
            with self._launcher.started(series, launch) as worker:
                count = self._read_in(worker, series, launch, count, extra)

    def _read_in(self, worker: Worker, series: Series, launch: int, count: int, extra: bool) -> int:
        """Takes readings in one process, and returns how many the launch has had in this turn."""
        readings: list[Slice] = []
        while True:
            with self._charged(series, extra or count >= long_calls.AGREEING):
                readings += self._take(series, worker, launch)
            count += 1
            if len(readings) == 2 and series.call_ns < 1e9:
                self._test_for_memory(series, worker, *readings)
            if series.isolated or not self._needs_reading(series, launch, count):
                return count

    def _needs_reading(self, series: Series, launch: int, count: int) -> bool:
        if count < long_calls.AGREEING:
            return count == 0 or self.fits(series)
        affordable = self.waiting.left(series) > series.call_ns / 1e9 and self.fits(series)
        return count < READINGS and affordable and not self.settled(series, launch)

    @contextmanager
    def _charged(self, series: Series, extra: bool) -> Iterator[None]:
        """Counts the whole of an extra attempt against the time allowed for waiting."""
        start, spent = self._launcher.now(), self.waiting.spent[series]
        yield
        if extra:
            self.waiting.spent[series] = spent + self._launcher.now() - start

    def _test_for_memory(self, series: Series, worker: Worker, first: Slice, repeated: Slice) -> None:
        """Tells a build that remembers inputs from one whose first call is slow, by a new input."""
        if first.cpu_ns <= REMEMBERED * repeated.cpu_ns:
            return
        request = replace(self._request(series, UNUSED_LAUNCH), warm_up_ns=0)
        if request.take(worker)[0][0].cpu_ns > REMEMBERED * repeated.cpu_ns:
            series.remembers = True
            series.slices = [one for one in series.slices if one is not repeated]

    def _take(self, series: Series, worker: Worker, launch: int) -> list[Slice]:
        """Takes the launch's slices in quiet windows, or as they come once no waiting is allowed."""
        request, taken, waited = self._request(series, launch), list[Slice](), 0.0
        if series.long and series.remembers:
            request = replace(request, warm_up_ns=NO_WARM_UP_CALL)
        while request.slices:
            left = min(self.waiting.left(series), self.deadline - self._launcher.now(), WAIT_SECONDS)
            level = self.method.quiet_level
            if left <= 0 or series.uses == "waiting":
                new, seconds = request.take(worker, launch)
            elif level is None:
                new, seconds = [], self._listen(worker)
            else:
                ceiling = round(1e6 * level * (1 + self.method.contention))
                new, seconds = replace(request, ceiling=ceiling, patience_ns=int(1e9 * left)).take(
                    worker, launch
                )
                seconds = seconds if new else max(seconds, left)
            self.waiting.spent[series] += seconds
            self._level.observe(new)
            series.slices += new
            taken += new
            request = replace(
                request, first=request.first + len(new) * request.calls, slices=request.slices - len(new)
            )
            if request.slices and (waited := waited + seconds) >= WAIT_SECONDS:
                self._progress.wait(waited)
        if waited >= WAIT_SECONDS:
            self._progress.wait(0)
        return taken

    def _listen(self, worker: Worker) -> float:
        """Reads the probes alone, to learn the quiet level. Returns the seconds that it took."""
        start = self._launcher.now()
        self._level.observe(
            SliceRequest("", scale=self._launcher.instrument.scale, slices=256).take(worker)[0]
        )
        self.update()
        return self._launcher.now() - start
