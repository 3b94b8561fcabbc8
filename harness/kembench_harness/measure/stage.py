"""Times the operations that a job asks of the checked builds."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from kembench_harness.build import stage as building
from kembench_harness.build.subject import Built
from kembench_harness.check.subject import Checked
from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.measure import counters, identical, inputs, pairs, resuming
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.inputs import Ready
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.relink import FIXED_NOTE, Layouts
from kembench_harness.measure.scheduler import ALLOWANCE, PRESETS, Scheduler
from kembench_harness.measure.series import Series
from kembench_harness.progress import Progress
from kembench_harness.worker import DEFAULT
from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import Build, Counter, Machine, Method, Row, Run, as_log

# Launches that follow one another quickly share a save, so that saving takes at most this share of the time.
SAVING_SHARE = 0.03
MEANWHILE_PER_CORE = 6


@dataclass(frozen=True)
class Measured:
    counter: Counter
    method: Method
    builds: tuple[Build, ...]
    rows: tuple[Row, ...]
    interrupted: bool


@contextmanager
def linking_meanwhile(job: Job, subjects: Sequence[Built]) -> Iterator[None]:
    """Links the layouts of the usual launches during the block, on what the block leaves of the cores.

    A comparison often needs as many again. What fails here is tried again, and reported, at its launch.
    """
    built = [subject for subject in subjects if not subject.failure]
    launches = PRESETS[job.effort].launches * (2 if job.purpose else 1)
    with ThreadPoolExecutor(1, initializer=os.nice, initargs=(10,)) as thread:
        # Ctrl-C waits for these links.
        if len(built) <= MEANWHILE_PER_CORE * len(os.sched_getaffinity(0)):
            thread.submit(Layouts().make, built, range(launches))
        yield


def measure(
    job: Job,
    checked: Sequence[Checked],
    host: Machine,
    cpu: int,
    progress: Progress,
    earlier: Run | None,
    keep: Callable[[Measured], None],
) -> Measured:
    """Continues `earlier`, if given, and hands `keep` what there is so far."""
    _refuse_unknown_operations(checked)
    if earlier:
        resuming.refuse_other_builds(earlier, checked)
    subjects = inputs.prepare(checked, progress, job.budget)
    rows = identical.plan(job, subjects, _operations, earlier)
    series = list(dict.fromkeys(one for own in rows.values() for one in own.values()))
    command = next((s.worker_command for s in subjects if s.binary), None) or building.plain_worker(progress)
    with machine.pinned(cpu):
        instrument = counters.choose(command, cpu)
    if earlier:
        instrument = resuming.same_instrument(earlier, instrument)
        resuming.restore(earlier, series)
    if job.precision and job.precision < ALLOWANCE:
        progress.say(f"Whole runs differ by about {ALLOWANCE:.1%}, so no interval gets narrower than that")
    level = QuietLevel(host, instrument, earlier.method.quiet_level if earlier else None, cpu)
    launcher = Launcher(instrument, cpu, job.peer)
    scheduler = Scheduler(job, series, pairs.find(job, rows), launcher, level, progress)

    places = {subject: index for index, subject in enumerate(subjects)}

    def so_far(interrupted: bool) -> Measured:
        builds = tuple(
            _record(subject, list(rows[subject].values()), launcher.layouts) for subject in subjects
        )
        found = tuple(row for subject in subjects for row in _rows(subject, rows[subject], places))
        method = scheduler.method().model_copy(update={"quiet_confirmed": level.confirmed()})
        return Measured(instrument.counter, method, builds, found, interrupted)

    due = 0.0

    def save() -> None:
        nonlocal due
        start = time.monotonic()
        if start >= due:
            keep(so_far(interrupted=True))
            due = start + (time.monotonic() - start) / SAVING_SHARE

    interrupted = False
    try:
        with machine.pinned(cpu), closing(launcher):
            if series:
                scheduler.run(save)
    except KeyboardInterrupt:
        if not any(one.slices for one in series):
            raise
        interrupted = True
    measured = so_far(interrupted)
    level.save()
    if not measured.rows:
        raise UsageError(
            "none of these builds has an operation that is on by default; name one with --operation"
        )
    return measured


def _rows(subject: Ready, series: Mapping[str, Series], places: Mapping[Ready, int]) -> Iterator[Row]:
    """Yields a build's rows. One wrong result fails them all."""
    index, wrong = places[subject], next((one for one in series.values() if one.wrong), None)
    for name in _operations(subject):
        if name not in series:
            failure, reason = (subject.failure, subject.reason) if subject.failure else subject.refusals[name]
            yield Row(build=index, operation=name, failure=failure, reason=reason)
        elif wrong:
            yield Row(build=index, operation=name, failure="failed", reason=wrong.reason)
        elif (timed := series[name].subject) is subject:
            yield series[name].row(index)
        else:
            yield series[name].row(index).model_copy(update={"timed_as": places[timed]})


def _record(subject: Ready, series: Sequence[Series], layouts: Layouts) -> Build:
    if wrong := next((one for one in series if one.wrong), None):
        subject = subject.noting("timing", "failed", wrong.reason)
    if layouts.fixed(subject):
        subject = replace(subject, notes=(*subject.notes, FIXED_NOTE))
    found = {
        "log": as_log(subject.log or next((one.log for one in series if one.log), "")),
        "stack_bytes": {one.operation: one.stack_bytes for one in series if one.stack_bytes is not None},
        "random_bytes": {one.operation: one.random_bytes for one in series if one.random_bytes is not None},
    }
    return subject.record().model_copy(update=found)


def _operations(subject: Checked) -> list[str]:
    """Returns the operations that the job asks of a subject, or the job's own names if it never loaded."""
    offered = subject.description.operations
    if not offered:
        named = (pattern for pattern in subject.wanted if not set(pattern) & set("*?["))
        names = [name for one in named for name in ([one] if one else subject.kind.usual_operations)]
        return list(dict.fromkeys(names)) or ["all"]
    return list(
        dict.fromkeys(
            name
            for pattern in subject.wanted
            for name, flags in offered.items()
            if (fnmatchcase(name, pattern.lower()) if pattern else flags & DEFAULT)
        )
    )


def _refuse_unknown_operations(subjects: Sequence[Checked]) -> None:
    """Raises if no build has an operation that the job names."""
    for pattern in dict.fromkeys(pattern for subject in subjects for pattern in subject.wanted if pattern):
        asked = [subject.description.operations for subject in subjects if pattern in subject.wanted]
        offered = {name for operations in asked for name in operations}
        if all(asked) and not any(fnmatchcase(name, pattern.lower()) for name in offered):
            raise unknown("operation", pattern, offered)
