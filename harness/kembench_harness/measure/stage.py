"""Times the operations that a job asks of the checked builds."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from kembench_harness.build import stage as building
from kembench_harness.check.subject import Checked
from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.measure import counters, inputs
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.scheduler import Scheduler
from kembench_harness.measure.series import Series
from kembench_harness.progress import Progress
from kembench_harness.worker import DEFAULT
from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import Build, Counter, Machine, Method, Row, as_log


@dataclass(frozen=True)
class Measured:
    counter: Counter
    method: Method
    builds: tuple[Build, ...]
    rows: tuple[Row, ...]
    interrupted: bool


def measure(job: Job, checked: Sequence[Checked], host: Machine, cpu: int, progress: Progress) -> Measured:
    _refuse_unknown_operations(checked)
    subjects = inputs.prepare(checked, progress)
    series = [Series(s, name) for s in subjects if not s.failure for name in _operations(s)]
    command = building.plain_worker(progress)
    with machine.pinned(cpu):
        instrument = counters.choose(command, cpu)
        level = QuietLevel(host, instrument)
        scheduler = Scheduler(job, series, instrument, level, cpu)
        interrupted = False
        try:
            if series:
                scheduler.run(progress)
        except KeyboardInterrupt:
            if not any(one.slices for one in series):
                raise
            interrupted = True
    method = scheduler.method()
    level.save()

    builds, rows = [], []
    for index, subject in enumerate(subjects):
        own = [one for one in series if one.subject is subject]
        builds.append(_record(subject, own))
        rows += [one.row(index) for one in own]
        if subject.failure:
            for name in _operations(subject):
                rows.append(Row(build=index, operation=name, failure=subject.failure, reason=subject.reason))
    if not rows:
        raise UsageError(
            "none of these builds has an operation that is on by default; name one with --operation"
        )
    return Measured(instrument.counter, method, tuple(builds), tuple(rows), interrupted)


def _record(subject: Checked, series: Sequence[Series]) -> Build:
    found = {
        "log": as_log(subject.log or next((one.log for one in series if one.log), "")),
        "stack_bytes": {one.operation: one.stack_bytes for one in series if one.stack_bytes is not None},
        "random_bytes": {one.operation: one.random_bytes for one in series if one.random_bytes is not None},
    }
    return subject.record().model_copy(update=found)


def _operations(subject: Checked) -> list[str]:
    """The names that the job asks of a subject. One that was never loaded is taken at the job's word."""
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
    """An operation may be missing from some builds, but one that none has is mistyped."""
    for pattern in dict.fromkeys(pattern for subject in subjects for pattern in subject.wanted if pattern):
        asked = [subject.description.operations for subject in subjects if pattern in subject.wanted]
        offered = {name for operations in asked for name in operations}
        if all(asked) and not any(fnmatchcase(name, pattern.lower()) for name in offered):
            raise unknown("operation", pattern, offered)
