"""Decides what is measured when. In each round every row has one launch, in shuffled order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from kembench_harness.job import Effort, Job
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.launches import Launches, WaitBudget
from kembench_harness.measure.series import Series
from kembench_harness.progress import Progress
from kembench_results import analysis
from kembench_results.analysis import long_calls, screening
from kembench_results.format import runfile
from kembench_results.format.model import Method

MAX_LAUNCHES = 200
MAX_READINGS = 1000
# Layouts are linked, and the rows judged, for this many rounds at a time.
STRIDE = 4
# Whole runs differ by about this much more than their launches show.
ALLOWANCE = 0.002
# A long call gets more launches, each with another input and layout, until they agree this well.
LONG_PRECISION = 0.02
# However small the budget, the first round has this long to give each row a figure.
FIRST_ROUND_SECONDS = 5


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


class Scheduler:
    """Runs the rounds of launches.

    A preset limits only what goes beyond its least launches. A budget that the user gave limits everything.
    """

    def __init__(
        self, job: Job, series: Sequence[Series], launcher: Launcher, level: QuietLevel, progress: Progress
    ) -> None:
        self._job, self._series, self._launcher = job, series, launcher
        self._progress = progress
        self._counter = launcher.instrument.counter
        self._preset = preset = PRESETS[job.effort]
        self._random = Random()
        waiting = 0.7 * job.budget if job.budget else preset.waiting[0] + preset.waiting[1] * len(series)
        self._waiting = WaitBudget(waiting, series)
        method = Method(
            analysis=2,
            allowance=ALLOWANCE,
            effort=job.effort,
            precision=job.precision or preset.precision,
            budget_seconds=job.budget or preset.narrowing[0] + preset.narrowing[1] * len(series),
        )
        round_trips = math.ceil(preset.round_trips / preset.launches)
        self._launches = Launches(
            series, launcher, level, progress, method, self._waiting, job.budget, round_trips
        )

    def method(self) -> Method:
        """The parameters of the analysis, with the quiet level as it is known now."""
        return self._launches.update()

    def run(self, keep: Callable[[], None]) -> None:
        """Launches until every row is good enough or its time is spent. Calls `keep` after each launch."""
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
                if self._launches.fits(series, grace) and not self._launches.settled(series, launch):
                    self._launches.launch(series, launch)
                    keep()
                self._progress.reach(launch + (index + 1) / len(due))
            self.method()
            if self._launcher.now() >= self._launches.deadline:
                return
        # A mark matters more than a narrow interval, but must not take all of a budget.
        self._confirm(keep, until=(self._launcher.now() + self._launches.deadline) / 2)
        self._narrow(keep)
        self._confirm(keep, until=math.inf)

    def _narrow(self, keep: Callable[[], None]) -> None:
        """Adds launches where intervals are too wide. Waiting does not count against a preset's time."""
        now, seconds = self._launcher.now, self._launches.method.budget_seconds or 0
        start, waited = now(), self._waiting.total()

        def spent() -> float:
            return now() - start - (0 if self._job.budget else self._waiting.total() - waited)

        announced = False
        while spent() < seconds and not self._file_is_full():
            due = [one for one in self._too_wide() if self._launches.fits(one)]
            # Short calls share their launches' numbers, which pair them.
            shared = max((_launch_count(one) for one in due if not one.long), default=0)
            firsts = {one: _launch_count(one) if one.long else shared for one in due}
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
                    if spent() < seconds and self._launches.fits(series):
                        self._launches.launch(series, firsts[series] + step)
                        keep()
                        self._progress.reach(min(spent(), seconds))
                self.method()

    def _confirm(self, keep: Callable[[], None], until: float) -> None:
        """Gives doubtful long calls more readings. The shorter have the better chance, and get more time."""
        self._waiting.rationed = False
        due = [one for one in self._growing() if one.long and self._worth_a_reading(one)]
        if due:
            self._progress.stage("Confirming long calls", self._waiting.left(due[0]))
        start = self._waiting.total()
        while due and self._launcher.now() < until and not self._file_is_full():
            series = min(due, key=lambda one: (self._waiting.spent[one] + 1) * math.sqrt(one.call_ns))
            if self._worth_a_reading(series):
                self._launches.launch(series, self._weakest(series), extra=True)
                self.method()
                keep()
                self._progress.reach(self._waiting.total() - start)
            else:
                due.remove(series)

    def _worth_a_reading(self, series: Series) -> bool:
        return (
            self._launches.fits(series)
            and self._waiting.left(series) > series.call_ns / 1e9
            and len(series.slices) < MAX_READINGS
            and not self._vouched_for(series, self._figures(series))
        )

    def _vouched_for(self, series: Series, figures: analysis.Statistics) -> bool:
        """Whether a long call's readings are right. If its launches still disagree, it needs more."""
        method = self._launches.method
        if not figures.doubt:
            return True
        enough = long_calls.rank(series.row(), self._counter, method).enough
        return enough and figures.excess + method.agreement / 2 <= method.widest_long

    def _link(self, series: Sequence[Series], launches: range) -> None:
        """Links the layouts of these launches, and moves the deadline by the time that this takes."""
        start = self._launcher.now()
        self._launcher.link({one.subject for one in series if not one.reason}, launches)
        self._launches.deadline += self._launcher.now() - start

    def _file_is_full(self) -> bool:
        """Whether the run is nearing the limits that a reader of run files enforces."""
        numbers = sum(
            len(one.slices) * (len(one.slices[0].samples) + 8) for one in self._series if one.slices
        )
        launches = sum(map(_launch_count, self._series))
        return numbers > 0.6 * runfile.BOUNDS.integers or launches > 0.9 * runfile.MAX_ROW_LAUNCHES

    def _growing(self) -> list[Series]:
        """The rows that more measuring can improve."""
        counted = self._counter.kind == "perf"
        return [
            one
            for one in self._series
            if one.slices and not one.reason and one.uses != "waiting" and not (one.uses and counted)
        ]

    def _figures(self, series: Series) -> analysis.Statistics:
        return analysis.summarize(series.row(), self._counter, self._launches.method)

    def _too_wide(self) -> list[Series]:
        """Returns the rows that need more launches. An operation goes on in all builds, to pair them."""
        wide = set()
        for series in self._growing():
            figures = self._figures(series)
            if series.long:
                error = (figures.ci_high or math.inf) / (figures.median or 1) - 1
                aim = max(self._job.precision or LONG_PRECISION, self._launches.method.agreement)
                wanted = (bool(figures.doubt) or error > aim) and self._vouched_for(series, figures)
            else:
                # The allowance is a floor, and launches that cannot lower an interval any more are wasted.
                error, aim = (
                    figures.measuring_error or 0,
                    max(self._launches.method.precision or 0, 1.1 * ALLOWANCE),
                )
                wanted = bool(figures.doubt) or error > aim
            if wanted:
                wide.add((series.operation, series.long))
        return [one for one in self._growing() if (one.operation, one.long) in wide]

    def _weakest(self, series: Series) -> int:
        """The launch of a long call that most needs another reading."""
        row = series.row()
        launches: list[int] = sorted(set(row.launch.tolist()))
        confirmed = long_calls.rank(row, self._counter, self._launches.method).confirmed
        quiet = row.launch[screening.unshared(row, self._counter, self._launches.method)].tolist()
        return min(launches, key=lambda one: quiet.count(one) + 4 * confirmed[launches.index(one)])


def _launch_count(series: Series) -> int:
    return 1 + max((one.launch for one in series.slices), default=-1)
