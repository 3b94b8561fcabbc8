"""Takes builds through the gates, in order."""

from collections.abc import Callable, Sequence
from functools import partial

from kembench_harness.build.subject import Built
from kembench_harness.check import (
    agreement,
    constant_time,
    descriptor,
    known_answers,
    round_trip,
    sanitizers,
    stored_keys,
    tampering,
)
from kembench_harness.check.subject import Checked
from kembench_harness.job import Job
from kembench_harness.parallel import in_threads, in_workers
from kembench_harness.progress import Progress
from kembench_harness.worker import Worker

# The gates that need only a build's own worker. Its kind says which apply.
GATES: dict[str, Callable[[Checked, Worker], str]] = {
    "function answers": known_answers.check_functions,
    "operations": known_answers.check_operations,
    "known answers": known_answers.check,
    "round trip": round_trip.check,
    "tampered ciphertext": tampering.check,
}


def check(job: Job, built: Sequence[Built], progress: Progress) -> list[Checked]:
    marking = constant_time.marking_worker(progress) if job.constant_time else None
    subjects = _own_gates("Checking", _after_members(job, built, progress), progress)
    subjects = agreement.compare(job, subjects, progress)
    if job.sanitize:
        twins = _own_gates("Sanitizing", sanitizers.twins(subjects, progress), progress)
        subjects = sanitizers.conclude(subjects, twins)
    if marking:
        subjects = in_threads("Tracing secrets", subjects, partial(constant_time.run, marking), progress)
    return subjects


def _after_members(job: Job, subjects: Sequence[Built], progress: Progress) -> list[Built]:
    """A combiner gets no number unless each of its members passes the checks on its own."""
    members = {
        member.key: member for subject in subjects if not subject.failure for member in subject.members
    }
    if not members:
        return list(subjects)
    checked = dict(zip(members, check(job, list(members.values()), progress), strict=True))
    return [s.unless_refused([checked.get(member.key, member) for member in s.members]) for s in subjects]


def _own_gates(stage: str, subjects: Sequence[Built], progress: Progress) -> list[Checked]:
    keyed = [Checked.of(stored_keys.attach(subject, progress)) for subject in subjects]
    return in_workers(stage, keyed, _in_worker, progress)


def _in_worker(subject: Checked, worker: Worker) -> Checked:
    subject = descriptor.read(subject, worker)
    answers = ["function answers"] if subject.implementation.answers else []
    for name in (*answers, *subject.kind.gates):
        if subject.failure:
            break
        subject = subject.after(name, partial(GATES[name], subject, worker))
    return subject
