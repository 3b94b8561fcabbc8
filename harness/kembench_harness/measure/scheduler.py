"""Decides what is measured when. In each round every row has one launch, in shuffled order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

from kembench_harness.job import Effort, Job
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.series import Series
from kembench_harness.measure.slices import Order, Slice
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_results import analysis
from kembench_results.analysis import long_calls, screening
from kembench_results.format import runfile
from kembench_results.format.model import Method

MAX_LAUNCHES = 200
MAX_READINGS = 1000
# Layouts are linked, and the rows judged, for this many rounds at a time.
STRIDE = 4
# The most attempts at a launch in one round, for a short call and for a long one.
TRIES, READINGS = 4, 8
# Whole runs differ by about this much more than their launches show.
ALLOWANCE = 0.002
# A long call whose cost varies with its input gets more inputs, until its error is this small.
INPUT_ERROR = 0.05
# A busy host is hardly ever quiet for as long as this, so such a call gets no more than its part.
HOPELESS_NS = 100e6
# A wait reports this often.
WAIT_SECONDS = 0.25
# However small the budget, the first round has this long to give each row a figure.
FIRST_ROUND_SECONDS = 5
# No neighbour slows a call so much, so a repeated call that is this much quicker has remembered its input.
REMEMBERED = 2.5
# How timing.c ends its message when the build, and not the machine or a peer, is at fault.
WRONG = ("gave a wrong result", "returned an error")


@dataclass(frozen=True)
class Preset:
    """`narrowing` and `waiting` are seconds for the run, and seconds more for each row."""

    precision: float
    launches: int
    long_launches: int
    narrowing: tuple[float, float]
    waiting: tuple[float, float]
    round_trips: int


PRESETS: dict[Effort, Preset] = {
    "quick": Preset(0.01, 6, 5, narrowing=(0.75, 0.05), waiting=(1, 0.05), round_trips=400),
    "default": Preset(0.004, 24, 8, narrowing=(3, 0.3), waiting=(45, 1), round_trips=1500),
    "thorough": Preset(0.0025, 64, 24, narrowing=(20, 2), waiting=(120, 5), round_trips=10_000),
}


class Patience:
    """The seconds that a run may spend waiting for a quiet core and trying again.

    Short calls have that many together, and long calls twice as many. A long call may never find quiet
    enough, so at first each gets only its part.
    """

    def __init__(self, seconds: float, series: Sequence[Series]) -> None:
        self._seconds, self._series = seconds, series
        self.spent = dict.fromkeys(series, 0.0)
        self.rationed = True

    def left(self, series: Series) -> float:
        alike = [one for one in self._series if one.long == series.long]
        left = (2 if series.long else 1) * self._seconds - sum(self.spent[one] for one in alike)
        if series.long and (self.rationed or series.call_ns > HOPELESS_NS):
            return min(left, self._seconds / max(len(alike), 3) - self.spent[series])
        return left

    def total(self) -> float:
        return sum(self.spent.values())


class Scheduler:
    """A preset bounds only what goes beyond its least launches. A budget that the user gave bounds all."""

    def __init__(
        self, job: Job, series: Sequence[Series], launcher: Launcher, level: QuietLevel, progress: Progress
    ) -> None:
        self._job, self._series, self._launcher = job, series, launcher
        self._level, self._progress = level, progress
        self._counter = launcher.instrument.counter
        self._preset = preset = PRESETS[job.effort]
        self._random = Random()
        self._deadline = math.inf
        waiting = 0.7 * job.budget if job.budget else preset.waiting[0] + preset.waiting[1] * len(series)
        self._patience = Patience(waiting, series)
        self._method = Method(
            analysis=2,
            allowance=ALLOWANCE,
            effort=job.effort,
            precision=job.precision or preset.precision,
            budget_seconds=job.budget or preset.narrowing[0] + preset.narrowing[1] * len(series),
        )

    def method(self) -> Method:
        """The parameters of the analysis, with the quiet level as it is known now."""
        self._method = self._method.model_copy(update={"quiet_level": self._level.current()})
        return self._method

    def run(self, keep: Callable[[], None]) -> None:
        """Launches until every row is good enough or its time is spent. Calls `keep` after each launch."""
        self._deadline = self._launcher.now() + (self._job.budget or math.inf)
        self.method()
        least = self._preset.launches
        self._progress.stage("Measuring", least)
        for launch in range(least):
            due = [one for one in self._series if not one.long or launch < self._preset.long_launches]
            if launch % (2 * STRIDE) == 0:
                self._link(due, range(launch, min(launch + 2 * STRIDE, least)))
            self._random.shuffle(due)
            if launch == 0:
                # The slowest last, in case the budget ends.
                due.sort(key=lambda one: one.operation == "keygen")
            for index, series in enumerate(due):
                grace = FIRST_ROUND_SECONDS if launch == 0 else 0
                if self._fits(series, grace) and not self._settled(series, launch):
                    self._visit(series, launch)
                    keep()
                self._progress.reach(launch + (index + 1) / len(due))
            self.method()
            if self._launcher.now() >= self._deadline:
                return
        self._narrow(keep)
        self._confirm(keep)

    def _narrow(self, keep: Callable[[], None]) -> None:
        """Adds launches. Waiting has its own time, so only the rest counts against a preset's."""
        now, seconds = self._launcher.now, self._method.budget_seconds or 0
        start, waited = now(), self._patience.total()

        def spent() -> float:
            return now() - start - (0 if self._job.budget else self._patience.total() - waited)

        announced = False
        while spent() < seconds and not self._file_is_full():
            due = [one for one in self._too_wide() if self._fits(one)]
            # Short calls share their launches' numbers, which pair them.
            shared = max((_launches(one) for one in due if not one.long), default=0)
            firsts = {one: _launches(one) if one.long else shared for one in due}
            if not (due := [one for one in due if firsts[one] < MAX_LAUNCHES]):
                return
            if not announced:
                self._progress.stage("Narrowing", seconds)
                announced = True
            for first in set(firsts.values()):
                self._link([one for one in due if firsts[one] == first], range(first, first + STRIDE))
            for step in range(STRIDE):
                self._random.shuffle(due)
                for series in due:
                    if spent() < seconds and self._fits(series):
                        self._visit(series, firsts[series] + step)
                        keep()
                        self._progress.reach(min(spent(), seconds))
                self.method()

    def _confirm(self, keep: Callable[[], None]) -> None:
        """Gives doubtful long calls more readings. The shorter have the better chance, and get more time."""
        self._patience.rationed = False
        due = [one for one in self._growing() if one.long and self._figures(one).doubt]
        if due:
            self._progress.stage("Confirming long calls", self._patience.left(due[0]))
        start = self._patience.total()
        while due and not self._file_is_full():
            series = min(due, key=lambda one: (self._patience.spent[one] + 1) * math.sqrt(one.call_ns))
            if (
                self._fits(series)
                and self._patience.left(series) > series.call_ns / 1e9
                and len(series.slices) < MAX_READINGS
                and self._figures(series).doubt
            ):
                self._visit(series, self._weakest(series), again=True)
                self.method()
                keep()
                self._progress.reach(self._patience.total() - start)
            else:
                due.remove(series)

    def _link(self, series: Sequence[Series], launches: range) -> None:
        """Linking is building, so it is no part of a budget."""
        start = self._launcher.now()
        self._launcher.link({one.subject for one in series if not one.reason}, launches)
        self._deadline += self._launcher.now() - start

    def _fits(self, series: Series, grace: float = 0) -> bool:
        return not series.reason and self._launcher.now() + series.call_ns / 1e9 < self._deadline + grace

    def _file_is_full(self) -> bool:
        """Stops well inside the limits that a reader of run files enforces."""
        numbers = sum(
            len(one.slices) * (len(one.slices[0].samples) + 8) for one in self._series if one.slices
        )
        launches = sum(map(_launches, self._series))
        return numbers > 0.6 * runfile.BOUNDS.integers or launches > 0.9 * runfile.MAX_ROW_LAUNCHES

    def _growing(self) -> list[Series]:
        """The rows that more measuring can improve."""
        counted = self._counter.kind == "perf"
        return [
            one
            for one in self._series
            if one.slices and not one.reason and one.uses != "waiting" and not (one.uses and counted)
        ]

    def _figures(self, series: Series) -> analysis.Figures:
        return analysis.summarize(series.row(), self._counter, self._method)

    def _too_wide(self) -> list[Series]:
        """An operation goes on for all builds or for none, so that every ratio has its pairs."""
        wide = set()
        for series in self._growing():
            figures = self._figures(series)
            if series.long:
                error, aim = figures.input_error, self._job.precision or INPUT_ERROR
                wanted = not figures.doubt and (error or 0) > aim
            else:
                # The allowance is a floor, and launches that cannot lower an interval any more are wasted.
                error, aim = figures.measuring_error, max(self._method.precision or 0, 1.1 * ALLOWANCE)
                wanted = bool(figures.doubt) or (error or 0) > aim
            if wanted:
                wide.add((series.operation, series.long))
        return [one for one in self._growing() if (one.operation, one.long) in wide]

    def _weakest(self, series: Series) -> int:
        """The launch of a long call that most needs another reading."""
        row = series.row()
        launches: list[int] = sorted(set(row.launch.tolist()))
        confirmed = long_calls.rank(row, self._counter, self._method).confirmed
        quiet = row.launch[screening.unshared(row, self._counter, self._method)].tolist()
        return min(launches, key=lambda one: quiet.count(one) + 4 * confirmed[launches.index(one)])

    def _settled(self, series: Series, launch: int) -> bool:
        """Whether a launch has what it needs: readings that agree, or half of its slices quiet."""
        if not series.of_launch(launch):
            return False
        row = series.row(launch=launch)
        if series.uses == "waiting":
            return True
        if series.long:
            return bool(long_calls.rank(row, self._counter, self._method).confirmed.all())
        quiet = screening.quiet(row, self._counter, self._method)
        return 2 * int(quiet.sum()) >= self._order(series, launch).slices

    def _order(self, series: Series, launch: int) -> Order:
        round_trips = math.ceil(self._preset.round_trips / self._preset.launches)
        return series.order(launch, round_trips, self._launcher.instrument, self._method)

    def _visit(self, series: Series, launch: int, again: bool = False) -> None:
        """A fault costs its row, and a wrong result every row of its build."""
        try:
            if not series.call_ns:
                self._size_up(series)
                if not self._fits(series, 0 if series.slices else math.inf):
                    return
            if series.long:
                self._read(series, launch, again)
                return
            for attempt in range(TRIES):
                start, spent = self._launcher.now(), self._patience.spent[series]
                with self._launcher.started(series, launch) as worker:
                    self._take(series, worker, launch)
                if attempt:
                    self._patience.spent[series] = spent + self._launcher.now() - start
                if (
                    self._settled(series, launch)
                    or self._patience.left(series) <= 0
                    or not self._fits(series)
                ):
                    return
        except Fault as fault:
            series.wrong = str(fault) in (f"{series.operation} {how}" for how in WRONG)
            for other in self._series:
                if other is series or (series.wrong and other.subject is series.subject):
                    other.fail(fault)

    def _size_up(self, series: Series) -> None:
        with self._launcher.started(series, 0) as worker:
            first = series.first_call(worker, self._launcher.instrument, self._method)
            seconds = first.wall_ns / 1e9
            # One slow call must not take the other rows' time.
            self._deadline += max(seconds - (self._job.budget or 0) / 4, 0)
            if seconds > 1 and not self._fits(series):
                series.slices.append(first)
            else:
                series.size_up(worker, self._launcher.instrument)

    def _read(self, series: Series, launch: int, again: bool) -> None:
        """Repeats a long call until its readings agree. Those beyond the least are paid from the patience."""
        count, more = 0, True
        while more:
            with self._launcher.started(series, launch) as worker:
                own: list[Slice] = []
                while more and not (own and series.isolated):
                    start, spent = self._launcher.now(), self._patience.spent[series]
                    own += self._take(series, worker, launch)
                    count += 1
                    if again or count > long_calls.AGREEING:
                        self._patience.spent[series] = spent + self._launcher.now() - start
                    if len(own) == 2 and own[0].cpu_ns > REMEMBERED * own[1].cpu_ns and series.call_ns < 1e9:
                        self._suspect(series, worker, own[1])
                    affordable = self._patience.left(series) > series.call_ns / 1e9
                    more = count < long_calls.AGREEING or (count < READINGS and affordable)
                    more = more and self._fits(series) and (count < 2 or not self._settled(series, launch))

    def _suspect(self, series: Series, worker: Worker, repeated: Slice) -> None:
        """Tells a build that remembers inputs from one whose first call is slow, by a new input."""
        order = replace(self._order(series, MAX_LAUNCHES), warm_up_ns=0)
        if order.take(worker)[0][0].cpu_ns > REMEMBERED * repeated.cpu_ns:
            series.remembers = True
            series.slices = [one for one in series.slices if one is not repeated]

    def _take(self, series: Series, worker: Worker, launch: int) -> list[Slice]:
        """Takes the launch's slices in quiet windows and, once the patience is spent, as they come."""
        order, taken, waited = self._order(series, launch), list[Slice](), 0.0
        if series.long and series.remembers:
            order = replace(order, warm_up_ns=1)
        while order.slices:
            left = min(self._patience.left(series), self._deadline - self._launcher.now(), WAIT_SECONDS)
            level = self._method.quiet_level
            if left <= 0 or series.uses == "waiting":
                new, seconds = order.take(worker, launch)
            elif level is None:
                new, seconds = [], self._listen(worker)
            else:
                ceiling = round(1e6 * level * (1 + self._method.contention))
                new, seconds = replace(order, ceiling=ceiling, patience_ns=int(1e9 * left)).take(
                    worker, launch
                )
                seconds = seconds if new else max(seconds, left)
            self._patience.spent[series] += seconds
            self._level.observe(new)
            series.slices += new
            taken += new
            order = replace(order, first=order.first + len(new) * order.calls, slices=order.slices - len(new))
            if order.slices and (waited := waited + seconds) >= WAIT_SECONDS:
                self._progress.wait(waited)
        if waited >= WAIT_SECONDS:
            self._progress.wait(0)
        return taken

    def _listen(self, worker: Worker) -> float:
        """Reads the probes alone, to learn the quiet level. Returns the seconds that it took."""
        start = self._launcher.now()
        self._level.observe(Order("", scale=self._launcher.instrument.scale, slices=256).take(worker)[0])
        self.method()
        return self._launcher.now() - start


def _launches(series: Series) -> int:
    return 1 + max((one.launch for one in series.slices), default=-1)
