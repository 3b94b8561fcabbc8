"""The harness's entry points: catalog, build, check and measure, in that order."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Literal

from kembench_harness.build import stage as building
from kembench_harness.build.subject import Subject
from kembench_harness.check import agreement, checks, constant_time, sanitizers, stored_keys
from kembench_harness.host import machine, provenance
from kembench_harness.job import Job, Selection
from kembench_harness.measure import counters, exchange, inputs
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.scheduler import Scheduler
from kembench_harness.measure.series import Series
from kembench_harness.progress import Progress
from kembench_harness.worker import DEFAULT, Fault, Worker
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.format.model import Build, Line, Record, Row, Run

KEM_OPERATIONS = ("keygen", "encaps", "decaps")
SILENT = Progress()


class Outcome(Record):
    build: Build
    status: Literal["ok", "failed", "unsupported"]
    reason: Line = ""


class Report(Record):
    """What `check` found."""

    outcomes: tuple[Outcome, ...]


def build(job: Job, progress: Progress = SILENT) -> list[Subject]:
    """Compiles, and runs nothing of what it compiled."""
    subjects = building.select(job)
    building.build(subjects, progress)
    return subjects


def build_one(selector: str, job: Job, progress: Progress = SILENT) -> Subject:
    """The first build that a selector gives, which must be of one variant and must compile."""
    selection = Selection(selectors=(selector,) if selector else ())
    subjects = building.select(job.model_copy(update={"selections": (selection,)}))
    if all(subject.implementation.origin for subject in subjects):
        subjects = [subject for subject in subjects if not subject.failure] or subjects
        subjects = [
            s for s in subjects if s.implementation.origin and s.implementation.origin.preferred
        ] or subjects
    variants = list(dict.fromkeys(subject.implementation.variant for subject in subjects))
    if len(variants) > 1:
        raise UsageError(
            f"{selector or '--path'} gives {len(variants)} variants; name one, such as {variants[0]}"
        )
    subject = next((subject for subject in subjects if not subject.failure), subjects[0])
    building.build([subject], progress)
    if subject.failure:
        raise KembenchError(f"{subject.name}: {subject.reason}\n{subject.log}".strip())
    return subject


def check(job: Job, progress: Progress = SILENT) -> Report:
    subjects = build(_plain(job) if job.constant_time else job, progress)
    gate(job, subjects, progress)
    outcomes = (Outcome(build=s.record(), status=s.failure or "ok", reason=s.reason) for s in subjects)
    return Report(outcomes=tuple(outcomes))


def _plain(job: Job) -> Job:
    """Valgrind and the timer get the build without sanitizers; a twin of it has them."""
    return job.model_copy(update={"sanitize": False})


def gate(job: Job, subjects: Sequence[Subject], progress: Progress) -> None:
    marking = constant_time.marking_worker(progress) if job.constant_time else None
    _gate_members(job, subjects, progress)
    stored_keys.attach(subjects, progress)
    in_workers("Checking", subjects, checks.run, progress)
    _compare_back_ends(job, subjects, progress)
    if job.sanitize:
        twins = {s: sanitizers.twin(s) for s in subjects if not s.failure and not s.toolchain.sanitize}
        if twins:
            building.build(list(twins.values()), progress)
            stored_keys.attach(list(twins.values()), progress)
            in_workers("Sanitizing", list(twins.values()), checks.run, progress)
        for subject, twin in twins.items():
            sanitizers.conclude(subject, twin)
    if marking:
        in_threads("Tracing secrets", subjects, lambda s, keep: constant_time.run(s, marking, keep), progress)


def _compare_back_ends(job: Job, subjects: Sequence[Subject], progress: Progress) -> None:
    groups = agreement.groups(job, subjects)
    if not groups:
        return
    compared = [subject for group in groups for subject in group]
    added = [subject for subject in compared if not subject.binary]
    building.build(added, progress)
    stored_keys.attach(added, progress)
    transcripts: dict[Subject, agreement.Transcript] = {}
    in_workers("Comparing", compared, lambda s, worker: agreement.collect(s, worker, transcripts), progress)
    for group in groups:
        agreement.judge(group, transcripts)


def _gate_members(job: Job, subjects: Sequence[Subject], progress: Progress) -> None:
    """A combiner gets no number unless each of its members passes the checks on its own."""
    pairs = [(subject, member) for subject in subjects if not subject.failure for member in subject.members]
    distinct = {(member.name, member.binary_digest): member for _, member in pairs}
    if distinct:
        gate(job, list(distinct.values()), progress)
    for subject, member in pairs:
        checked = distinct[member.name, member.binary_digest]
        if checked.failure and not subject.failure:
            subject.give_up(checked.failure, f"member {member.name}: {checked.reason}", checked.log)


def in_workers(
    stage: str, subjects: Sequence[Subject], work: Callable[[Subject, Worker], None], progress: Progress
) -> None:
    """Does untimed work on each subject that has not failed, on all cores. A fault fails its subject."""

    def in_worker(subject: Subject, keep: Callable[[Worker], Worker]) -> None:
        with keep(subject.start()) as worker:
            work(subject, worker)

    in_threads(stage, subjects, in_worker, progress)


def in_threads(
    stage: str,
    subjects: Sequence[Subject],
    work: Callable[[Subject, Callable[[Worker], Worker]], None],
    progress: Progress,
) -> None:
    """For work that starts its own workers. It passes each to `keep`, so that Ctrl-C can end it."""
    live: list[Worker] = []

    def keep(worker: Worker) -> Worker:
        live.append(worker)
        return worker

    def attempt(subject: Subject) -> None:
        try:
            work(subject, keep)
        except Fault as fault:
            subject.give_up("failed", str(fault), fault.log)

    ready = [subject for subject in subjects if not subject.failure]
    progress.stage(stage, len(ready))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        try:
            for done, future in enumerate(as_completed([threads.submit(attempt, s) for s in ready]), 1):
                future.result()
                progress.reach(done)
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in live:
                worker.kill()
            raise


def make_pools(subjects: Sequence[Subject], progress: Progress) -> dict[Subject, inputs.Pool | None]:
    pools: dict[Subject, inputs.Pool | None] = {}
    in_workers(
        "Making keys", subjects, lambda s, worker: pools.update({s: inputs.provide(s, worker)}), progress
    )
    return pools


def _operations(subject: Subject) -> list[str]:
    """The names that the job asks of a subject. One that was never loaded is taken at the job's word."""
    offered = subject.description.operations
    if not offered:
        named = (pattern for pattern in subject.wanted if not set(pattern) & set("*?["))
        names = [name for pattern in named for name in ([pattern] if pattern else KEM_OPERATIONS)]
        if subject.implementation.kind != "kem" and "" in subject.wanted:
            names = []
        return list(dict.fromkeys(names)) or ["all"]
    return list(
        dict.fromkeys(
            name
            for pattern in subject.wanted
            for name, flags in offered.items()
            if (fnmatchcase(name, pattern.lower()) if pattern else flags & DEFAULT)
        )
    )


def _refuse_unknown_operations(subjects: Sequence[Subject]) -> None:
    """An operation may be missing from some builds, but one that none has is mistyped."""
    for pattern in dict.fromkeys(pattern for subject in subjects for pattern in subject.wanted if pattern):
        asked = [subject.description.operations for subject in subjects if pattern in subject.wanted]
        offered = {name for operations in asked for name in operations}
        if all(asked) and not any(fnmatchcase(name, pattern.lower()) for name in offered):
            raise unknown("operation", pattern, offered)


def measure(job: Job, progress: Progress = SILENT) -> Run:
    """Builds, checks and times. Ctrl-C during the timing returns what there is, marked interrupted."""
    cpu = machine.choose_cpu(job.cpu)
    if job.peer:
        exchange.parse_address(job.peer)
    subjects = building.select(_plain(job))
    if machine.emulated() or not all(subject.toolchain.native for subject in subjects):
        raise UsageError("emulated timings mean nothing; `kembench check` and `kembench kat` do work there")

    with machine.exclusive(progress):
        building.build(subjects, progress)
        gate(job, subjects, progress)
        _refuse_unknown_operations(subjects)
        pools = make_pools(subjects, progress)
        series = [Series(s, name) for s in subjects if not s.failure for name in _operations(s)]
        host = machine.describe(cpu, job.label)
        environment = provenance.environment()
        command = building.plain_worker(progress)
        with machine.pinned(cpu):
            instrument = counters.choose(command, cpu)
            level = QuietLevel(host, instrument)
            scheduler = Scheduler(job, series, pools, instrument, level, cpu)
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

    rows = _rows(subjects, series)
    if not rows:
        raise UsageError(
            "none of these builds has an operation that is on by default; name one with --operation"
        )
    return Run(
        created=datetime.now(UTC).replace(microsecond=0),
        interrupted=interrupted,
        machine=host,
        counter=instrument.counter,
        environment=environment,
        method=method,
        suite=job.suite,
        variants={
            subject.implementation.variant: subject.variant()
            for subject in [*subjects, *(s for s in reversed(subjects) if not s.failure)]
        },
        builds=tuple(subject.record() for subject in subjects),
        rows=tuple(rows),
    )


def _rows(subjects: Sequence[Subject], series: Sequence[Series]) -> list[Row]:
    rows = []
    for index, subject in enumerate(subjects):
        if subject.failure:
            for name in _operations(subject):
                rows.append(Row(build=index, operation=name, failure=subject.failure, reason=subject.reason))
        rows += [one.row(index) for one in series if one.subject is subject]
    return rows


def serve_exchanges(job: Job, host: str, port: int, progress: Progress = SILENT) -> None:
    """Is the server of other machines' round trips, until interrupted."""
    cpu = machine.choose_cpu(job.cpu)
    subjects = build(job, progress)
    gate(job, subjects, progress)
    pools = {subject: pool for subject, pool in make_pools(subjects, progress).items() if pool}
    for subject in subjects:
        if subject not in pools:
            progress.say(f"Not serving {subject.name}: {subject.reason or 'it is not a KEM'}")
    if not pools:
        raise KembenchError("there is nothing to serve")
    exchange.serve(pools, host, port, cpu, progress)
