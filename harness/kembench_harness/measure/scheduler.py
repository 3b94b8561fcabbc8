"""Decides what is measured when. In each round every row has one launch, in shuffled order."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from kembench_harness.job import Effort, Job
from kembench_harness.measure import scanning
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.launches import Launches, WaitBudget
from kembench_harness.measure.pairs import Pairs
from kembench_harness.measure.series import Series
from kembench_harness.progress import Progress
from kembench_results import analysis
from kembench_results.analysis import long_calls, screening
from kembench_results.format import runfile
from kembench_results.format.model import Method

MAX_LAUNCHES = 200
MAX_READINGS = 1000
# The rows are judged after this many of the usual rounds. Later ones come in up to twice as many.
STRIDE = 4
# Whole runs differ by about this much more than their launches show.
ALLOWANCE = 0.002
# A long call gets more launches, each with another input and layout, until they agree this well.
LONG_PRECISION = 0.02
# However small the budget, the first round has this long to give each row a figure.
FIRST_ROUND_SECONDS = 5
# These give every row an interval. The scans follow them, and take about as long as the second number.
FIRST_ROUNDS, SCAN_ROUNDS = 6, 6
# A row ends early if its remaining launches would narrow its interval by less than this share.
NOTICEABLE = 0.02


@dataclass(frozen=True)
class Preset:
    """`narrowing`, `waiting` and `deciding` are seconds for the run, and seconds more for each row.

    `launches` are the usual number, of which a row may leave out half. `scan` multiplies a scan's size.
    A precise row goes on beside imprecise ones while twice its launches would narrow it by `worthwhile`.
    """

    precision: float
    launches: int
    long_launches: int
    narrowing: tuple[float, float]
    waiting: tuple[float, float]
    deciding: tuple[float, float]
    round_trips: int
    scan: int = 1
    worthwhile: float = 0.11


PRESETS: dict[Effort, Preset] = {
    "quick": Preset(0.01, 6, 5, (0.75, 0.05), (1, 0.05), (10, 0.5), round_trips=400),
    "default": Preset(0.004, 24, 8, (3, 0.12), (45, 1), (30, 1), round_trips=1500),
    # A ratio rests on the launches that both rows have, so here the rows of an operation end together.
    "thorough": Preset(0.0025, 64, 24, (20, 2), (120, 5), (120, 5), round_trips=10_000, scan=8, worthwhile=0),
}


class Scheduler:
    """Runs the rounds of launches.

    A preset limits only what goes beyond its usual launches and scans. The user's budget limits everything.
    """

    def __init__(
        self,
        job: Job,
        series: Sequence[Series],
        pairs: Pairs,
        launcher: Launcher,
        level: QuietLevel,
        progress: Progress,
    ) -> None:
        self._job, self._series, self._launcher = job, series, launcher
        self._pairs, self._progress = pairs, progress
        self._counter = launcher.instrument.counter
        self._preset = preset = PRESETS[job.effort]
        self._random = Random()
        waiting = 0.7 * job.budget if job.budget else self._seconds(preset.waiting)
        self._waiting = WaitBudget(waiting, series)
        method = Method(
            analysis=3,
            allowance=ALLOWANCE,
            effort=job.effort,
            precision=job.precision or preset.precision,
            budget_seconds=job.budget or self._seconds(preset.narrowing),
        )
        round_trips = math.ceil(preset.round_trips / preset.launches)
        self._launches = Launches(
            series, launcher, level, progress, method, self._waiting, job.budget, round_trips
        )
        self._scanner = scanning.Scanner(launcher, self._launches, self._random.randrange(1, scanning.SALTS))

    def method(self) -> Method:
        """The parameters of the analysis, with the quiet level as it is known now."""
        return self._launches.update()

    def run(self, keep: Callable[[], None]) -> None:
        """Launches until every row is good enough or its time is spent. Calls `keep` after each launch."""
        self.method()
        if not self._usual_rounds(keep):
            return
        # A mark matters more than a narrow interval, but must not take all of a budget.
        self._confirm(keep, until=(self._launcher.now() + self._launches.deadline) / 2)
        seconds = self._launches.method.budget_seconds or 0
        self._add_launches("Measuring imprecise rows further", seconds, self._too_wide, keep)
        self._confirm(keep, until=math.inf)
        if self._job.fail_above is not None:
            seconds = self._job.budget or self._seconds(self._preset.deciding)
            self._waiting.seconds += seconds
            stage = f"Measuring until it is clear whether a row is {self._job.fail_above:g}% slower"
            self._add_launches(stage, seconds, self._undecided, keep)

    def _seconds(self, allowed: tuple[float, float]) -> float:
        return allowed[0] + allowed[1] * len(self._series)

    def _usual_rounds(self, keep: Callable[[], None]) -> bool:
        """Gives each row its usual launches and its scan. Returns False if the budget ended meanwhile."""
        usual, due = self._preset.launches, list(self._series)
        least = max(usual // 2, FIRST_ROUNDS)
        self._progress.stage("Measuring", usual + SCAN_ROUNDS)
        for launch in range(usual):
            due = [one for one in due if not one.long or launch < self._preset.long_launches]
            if launch >= least and launch % STRIDE == 0:
                wanted = self._with_partners(one for one in due if self._gains_by_usual_launches(one))
                due = [one for one in due if one in wanted]
            if launch in (0, least):
                self._link(due, range(launch, usual if launch else least))
            self._round(due, launch, keep)
            if launch + 1 == FIRST_ROUNDS:
                self._scan(keep)
            if self._launcher.now() >= self._launches.deadline:
                return False
        return True

    def _round(self, due: list[Series], launch: int, keep: Callable[[], None]) -> None:
        self._shuffle(due)
        if launch == 0:
            # The slowest last, in case the budget ends.
            due.sort(key=lambda one: one.operation == "keygen")
        done = launch + (SCAN_ROUNDS if launch >= FIRST_ROUNDS else 0)
        for index, series in enumerate(due):
            grace = FIRST_ROUND_SECONDS if launch == 0 else 0
            if self._launches.fits(series, grace) and not self._launches.settled(series, launch):
                self._launches.launch(series, launch)
                keep()
            self._progress.reach(done + (index + 1) / len(due))
        self.method()

    def _shuffle(self, due: list[Series]) -> None:
        """Puts the builds in random order, and the rows of each. Those share one loaded worker."""
        self._random.shuffle(due)
        places = {one.subject: self._random.random() for one in due}
        due.sort(key=lambda one: places[one.subject])

    def _gains_by_usual_launches(self, series: Series) -> bool:
        """Whether the rest of the usual launches would narrow the row's interval noticeably."""
        if series.long or series.round_trip or not series.slices or series.reason:
            return True
        figures = self._launches.figures(series)
        if figures.doubt or not figures.half_width:
            return not figures.empty
        return _gain(figures, self._preset.launches) > NOTICEABLE or self._imprecise(series, figures)

    def _scan(self, keep: Callable[[], None]) -> None:
        def report(share: float) -> None:
            keep()
            self._progress.reach(FIRST_ROUNDS + SCAN_ROUNDS * share)

        self._scanner.scan_all(self._series, self._preset.scan, self._seconds(self._preset.narrowing), report)

    def _add_launches(
        self, stage: str, seconds: float, choose: Callable[[], list[Series]], keep: Callable[[], None]
    ) -> None:
        """Adds launches to the rows that `choose` gives. Waiting does not count against a preset's time."""
        now = self._launcher.now
        start, waited = now(), self._waiting.total()

        def spent() -> float:
            return now() - start - (0 if self._job.budget else self._waiting.total() - waited)

        announced, stride = False, min(max(self._preset.launches // 3, STRIDE), 2 * STRIDE)
        while spent() < seconds and not self._file_is_full():
            due = [one for one in choose() if self._launches.fits(one)]
            # Short calls share their launches' numbers, which pair them.
            shared = max((_launch_count(one) for one in due if not one.long), default=0)
            firsts = {one: _launch_count(one) if one.long else shared for one in due}
            if not (due := [one for one in due if firsts[one] < MAX_LAUNCHES]):
                return
            if not announced:
                self._progress.stage(stage, seconds)
                announced = True
            for first in set(firsts.values()):
                self._link([one for one in due if firsts[one] == first], range(first, first + stride))
            for step in range(stride):
                self._shuffle(due)
                for series in due:
                    if spent() < seconds and self._launches.fits(series):
                        self._launches.launch(series, firsts[series] + step)
                        keep()
                        self._progress.reach(min(spent(), seconds))
                self.method()

    def _undecided(self) -> list[Series]:
        """Returns the compared rows whose median or average could be on either side of `fail_above`.

        Launches cannot narrow an average that rests on a few dear calls, so those rows are scanned further.
        """
        limit, growing = 1 + (self._job.fail_above or 0) / 100, set(self._growing())
        pairs = [pair for pair in self._pairs.compared if growing.issuperset(pair)]
        due: set[Series] = set()
        for pair in pairs:
            base, head = ([self._launches.figures(one)] for one in pair)
            median, mean = (
                analysis.ratio(head, base, self._launches.method, len(pairs), statistic)
                for statistic in ("median", "mean")
            )
            if not (base[0].empty or head[0].empty) and any(r and r.straddles(limit) for r in (median, mean)):
                due.update(pair)
            if mean and mean.straddles(limit):
                self._scanner.enlarge_once(pair)
        return [one for one in self._series if one in due]

    def _confirm(self, keep: Callable[[], None], until: float) -> None:
        """Gives doubtful long calls more readings. The shorter have the better chance, and get more time."""
        self._waiting.rationed = False
        due = [one for one in self._growing() if one.long and self._worth_a_reading(one)]
        if due:
            self._progress.stage("Repeating slow calls until their times agree", self._waiting.left(due[0]))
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
            and not self._vouched_for(series, self._launches.figures(series))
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
        numbers = sum(one.copies * one.numbers for one in self._series)
        launches = sum(one.copies * _launch_count(one) for one in self._series)
        return numbers > 0.6 * runfile.BOUNDS.integers or launches > 0.9 * runfile.MAX_ROW_LAUNCHES

    def _growing(self) -> list[Series]:
        """The rows that more measuring can improve."""
        counted = self._counter.kind == "perf"
        return [
            one
            for one in self._series
            if one.slices and not one.reason and one.uses != "waiting" and not (one.uses and counted)
        ]

    def _too_wide(self) -> list[Series]:
        """Returns the rows that need more launches, with those that they will be compared with."""
        growing = self._growing()
        figures = {one: self._launches.figures(one) for one in growing}
        imprecise = [one for one in growing if self._imprecise(one, figures[one])]
        operations = {one.operation for one in imprecise if not one.long}
        alike = (one for one in growing if one.operation in operations and not one.long)
        least = self._preset.worthwhile
        gaining = (one for one in alike if _gain(figures[one], 2 * _launch_count(one)) > least)
        wanted = self._with_partners([*imprecise, *gaining])
        return [one for one in growing if one in wanted]

    def _imprecise(self, series: Series, figures: analysis.Statistics) -> bool:
        method = self._launches.method
        if series.long:
            error = (figures.ci_high or math.inf) / (figures.median or 1) - 1
            aim = max(self._job.precision or LONG_PRECISION, method.agreement)
            return (bool(figures.doubt) or error > aim) and self._vouched_for(series, figures)
        # The allowance is a floor, and launches that cannot lower an interval any more are wasted.
        aim = max(method.precision or 0, 1.1 * ALLOWANCE)
        return not figures.empty and (bool(figures.doubt) or (figures.measuring_error or 0) > aim)

    def _with_partners(self, rows: Iterable[Series]) -> set[Series]:
        """Returns the rows with those that they will be divided by: in a suite, all of the same operation."""
        if not self._job.suite:
            return self._pairs.with_partners(set(rows))
        operations = {(one.operation, one.long) for one in rows}
        return {one for one in self._series if (one.operation, one.long) in operations}

    def _weakest(self, series: Series) -> int:
        """The launch of a long call that most needs another reading."""
        row = series.row()
        launches: list[int] = sorted(set(row.launch.tolist()))
        confirmed = long_calls.rank(row, self._counter, self._launches.method).confirmed
        quiet = row.launch[screening.unshared(row, self._counter, self._launches.method)].tolist()
        return min(launches, key=lambda one: quiet.count(one) + 4 * confirmed[launches.index(one)])


def _gain(figures: analysis.Statistics, launches: int) -> float:
    """Returns the share by which a short call's interval would be narrower with this many launches."""
    scatter = (figures.measuring_error or 0) ** 2 - ALLOWANCE**2
    shed = scatter * (1 - len(figures.launch_medians) / launches) / (figures.half_width or math.inf) ** 2
    return 1 - math.sqrt(max(1 - shed, 0))


def _launch_count(series: Series) -> int:
    return 1 + max((one.launch for one in series.slices), default=-1)
