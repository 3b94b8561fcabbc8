"""Decides what is measured when: launches of workers, and shuffled rounds of slices within each."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from kembench_harness.job import Effort, Job
from kembench_harness.measure import exchange
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.inputs import Ready
from kembench_harness.measure.series import Series
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_results import analysis
from kembench_results.analysis import screening
from kembench_results.format import runfile
from kembench_results.format.model import Method

GROUP_SIZE = 16
MAX_LAUNCHES = 400
# How often a long call is repeated in a launch when the probes around it were not quiet.
RETRIES = 2
# Whole runs differ by more than their launches show: with 0.3%, only 85% of 95% intervals held.
ALLOWANCE = 0.005


@dataclass(frozen=True)
class Preset:
    precision: float
    launches: int
    seconds: float
    seconds_per_row: float
    round_trips: int


PRESETS: dict[Effort, Preset] = {
    "quick": Preset(precision=0.01, launches=6, seconds=1.5, seconds_per_row=0.1, round_trips=400),
    "default": Preset(precision=0.0057, launches=16, seconds=4.5, seconds_per_row=0.4, round_trips=1500),
    "thorough": Preset(precision=0.0052, launches=40, seconds=20, seconds_per_row=2, round_trips=10_000),
}


def groups(subjects: Sequence[Ready]) -> list[list[Ready]]:
    """At most about GROUP_SIZE builds run at once, and a variant's baseline is always among them."""
    families: dict[str, list[Ready]] = defaultdict(list)
    for subject in subjects:
        families[subject.implementation.baseline or subject.implementation.variant].append(subject)
    found: list[list[Ready]] = [[]]
    for name, family in families.items():
        base = [subject for subject in subjects if subject.implementation.variant == name]
        rest = [subject for subject in family if subject not in base]
        size = max(GROUP_SIZE - len(base), GROUP_SIZE // 2)
        for start in range(0, max(len(rest), 1), size):
            part = base + rest[start : start + size]
            if found[-1] and len({*found[-1], *part}) > GROUP_SIZE:
                found.append([])
            found[-1] += [subject for subject in part if subject not in found[-1]]
    return found


class Scheduler:
    def __init__(
        self,
        job: Job,
        series: Sequence[Series],
        instrument: Instrument,
        level: QuietLevel,
        cpu: int,
    ) -> None:
        self._job, self._series = job, series
        self._instrument, self._level, self._cpu = instrument, level, cpu
        self._preset = PRESETS[job.effort]
        self._random = random.Random()
        self._method = Method(
            allowance=ALLOWANCE,
            effort=job.effort,
            precision=job.precision or self._preset.precision,
            budget_seconds=job.budget or self._preset.seconds + self._preset.seconds_per_row * len(series),
        )

    def method(self) -> Method:
        """The parameters of the analysis, with the quiet level as it is known now."""
        self._method = self._method.model_copy(update={"quiet_level": self._level.current()})
        return self._method

    def run(self, progress: Progress) -> None:
        """Launches until every interval is narrow enough or the budget is spent.

        A preset's budget is for the launches beyond its minimum, so slow schemes get those too. A
        budget that the user gave is for all of them.
        """
        budget = self._method.budget_seconds or 0
        waiting = [
            [series for series in self._series if series.subject in group]
            for group in groups(list(dict.fromkeys(series.subject for series in self._series)))
        ]
        progress.stage("Measuring", self._preset.launches)
        start = time.monotonic()
        for launch in range(MAX_LAUNCHES):
            spent = time.monotonic() - start
            if launch == self._preset.launches and not self._job.budget:
                start, spent = time.monotonic(), 0
            required = launch < self._preset.launches
            if not required:
                waiting = [kept for group in waiting if (kept := self._unfinished(group))]
            if not waiting or self._file_is_full(launch):
                break
            if launch and spent >= budget and (self._job.budget or not required):
                break
            if launch == self._preset.launches:
                progress.stage("Narrowing", budget)
            self._random.shuffle(waiting)
            for index, group in enumerate(waiting):
                self._launch(group, launch)
                progress.reach(launch + (index + 1) / len(waiting) if required else time.monotonic() - start)
            self.method()

    def _file_is_full(self, launches: int) -> bool:
        """Stops well inside the limits that a reader of run files enforces."""
        numbers = sum(len(series.slices) * (series.calls + 7) for series in self._series if series.slices)
        return (
            numbers > 0.6 * runfile.BOUNDS.integers
            or launches * len(self._series) > 0.9 * runfile.MAX_ROW_LAUNCHES
        )

    def _unfinished(self, group: Sequence[Series]) -> list[Series]:
        """An operation goes on for all builds of a group or for none, so that ratios stay paired."""
        operations = {series.operation for series in group if not self._finished(series)}
        return [series for series in group if series.operation in operations and not series.reason]

    def _finished(self, series: Series) -> bool:
        if series.reason:
            return True
        figures = analysis.summarize(series.row(0), self._instrument.counter, self._method)
        if figures.status == "noisy":
            return False
        if (
            series.round_trip
            and sum(len(taken.samples) for taken in series.slices) < self._preset.round_trips
        ):
            return False
        # Long calls often differ by their seeds, and no affordable number of launches evens that out.
        narrow = (figures.half_width or 0) <= (self._method.precision or 0)
        enough = len(figures.launch_medians) >= 0.75 * self._preset.launches
        return (narrow and enough) or (series.slices_per_launch == 1 and not self._job.precision)

    def _launch(self, group: Sequence[Series], launch: int) -> None:
        """A fault costs its row. The build's other rows go on in a new worker."""
        with ExitStack() as stack:
            workers: dict[Ready | Series, Worker] = {}
            turns = dict.fromkeys(group, 0)
            while ready := [series for series in group if self._has_turn(series, turns[series])]:
                self._random.shuffle(ready)
                for series in ready:
                    owner = series if series.round_trip else series.subject
                    try:
                        if owner not in workers:
                            workers[owner] = self._start(series, stack)
                        if not series.call_ns:
                            series.size_up(workers[owner], self._instrument)
                        self._level.observe(
                            [series.measure(workers[owner], launch, turns[series], self._instrument)]
                        )
                    except Fault as fault:
                        series.fail(fault)
                        workers.pop(owner, None)
                    turns[series] += 1
            for series in group:
                if series in workers:
                    try:
                        workers[series].request("hang-up")
                    except Fault as fault:
                        series.fail(fault)

    def _has_turn(self, series: Series, turn: int) -> bool:
        if series.reason or turn == 0:
            return not series.reason
        planned = series.slices_per_launch
        if series.round_trip and series.screened:
            planned = math.ceil(self._preset.round_trips / self._preset.launches / series.calls)
        if turn < planned or series.screened or turn >= planned + RETRIES:
            return turn < planned
        row = series.row(0, last=turn)
        if self._method.quiet_level is None:
            return not screening.undisturbed(row, self._method).any()
        return not screening.quiet(row, self._instrument.counter, self._method).any()

    def _start(self, series: Series, stack: ExitStack) -> Worker:
        subject, pool = series.subject, series.subject.pool
        if series.round_trip and pool:
            worker = stack.enter_context(
                exchange.client(subject, pool, series.operation, self._cpu, self._job.peer)
            )
            series.note = "round trips to another machine" if self._job.peer else "round trips over loopback"
        else:
            worker = stack.enter_context(subject.start())
            worker.request("pin", self._cpu)
            if pool:
                pool.load(worker)
        worker.request("counter", self._instrument.counter.kind)
        return worker
