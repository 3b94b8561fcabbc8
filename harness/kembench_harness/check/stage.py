"""Takes builds through the gates, in order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kembench_harness.build.subject import Built
from kembench_harness.check import outcome_cache, stored_keys
from kembench_harness.check.gates import (
    agreement,
    calls,
    constant_time,
    descriptor,
    hard_inputs,
    known_answers,
    rare_failures,
    round_trip,
    sanitizers,
    tampering,
)
from kembench_harness.check.subject import VALIDATION, Checked
from kembench_harness.check.trial import Trial
from kembench_harness.job import Job
from kembench_harness.parallel import Tracked, in_threads
from kembench_harness.progress import Progress
from kembench_harness.worker import Worker

THOROUGH_PATIENCE = 10
# Of a combiner and its members. A run holds 50, and the gates add a few.
MAX_NOTES = 40


def _in_worker(gate: Callable[[Checked, Worker], str], trial: Trial) -> str:
    with trial.start() as worker:
        return gate(trial.subject, worker)


# The gates that need no other build. Its kind says which apply.
GATES: dict[str, Callable[[Trial], str | None]] = {
    "function answers": partial(_in_worker, known_answers.check_functions),
    "operations": partial(_in_worker, known_answers.check_operations),
    "known answers": partial(_in_worker, known_answers.check),
    "round trip": round_trip.check,
    "keys matter": round_trip.check_keys,
    "rare failures": rare_failures.check,
    "tampered ciphertext": tampering.check,
    "hard inputs": hard_inputs.check_seeds,
    VALIDATION: hard_inputs.check_validation,
}


def check(job: Job, built: Sequence[Built], progress: Progress) -> list[Checked]:
    marking = constant_time.marking_worker(progress) if job.constant_time else None
    patience = THOROUGH_PATIENCE if job.effort == "thorough" else 1
    subjects = _own_gates("Checking", _after_members(job, built, progress), patience, progress)
    subjects = agreement.compare(job, subjects, patience, progress)

    spared = {tree.revision for tree in job.trees if tree.usual_checks_only}
    strict = [subject for subject in subjects if subject.revision not in spared]
    if job.sanitize:
        twins = _own_gates("Sanitizing", sanitizers.twins(strict, progress), patience, progress)
        strict = sanitizers.conclude(strict, twins)
    if marking:
        strict = in_threads("Tracing secrets", strict, partial(constant_time.run, marking), progress)
    done = {subject.key: subject for subject in strict}
    return [done.get(subject.key, subject) for subject in subjects]


def _after_members(job: Job, subjects: Sequence[Built], progress: Progress) -> list[Built]:
    """A combiner gets no number unless each of its members passes the checks, and it shares their notes."""
    members = {
        member.key: member for subject in subjects if not subject.failure for member in subject.members
    }
    if not members:
        return list(subjects)
    checked = dict(zip(members, check(job, list(members.values()), progress), strict=True))

    def concluded(subject: Built) -> Built:
        own = [checked.get(member.key, member) for member in subject.members]
        notes = dict.fromkeys(f"{member.name}: {note}" for member in own for note in member.notes)
        return replace(subject, notes=(*subject.notes, *notes)[:MAX_NOTES]).unless_refused(own)

    return [concluded(subject) for subject in subjects]


def _own_gates(stage: str, subjects: Sequence[Built], patience: int, progress: Progress) -> list[Checked]:
    keyed = [Checked.of(stored_keys.attach(subject, progress)) for subject in subjects]
    return in_threads(stage, keyed, partial(_through_gates, patience), progress)


def _through_gates(patience: int, subject: Checked, tracked: Tracked) -> Checked:
    with tracked(subject.start()) as worker:
        subject = calls.add_facts(descriptor.read(subject, worker), worker)
    trial, own = Trial(subject, tracked, patience), subject.implementation
    answers = ["function answers"] if own.answers else []
    for name in (*answers, *subject.kind.gates):
        if subject.failure:
            return subject
        gate = partial(GATES[name], trial)
        subject = subject.after(name, partial(outcome_cache.passed_before, subject, (name, patience), gate))
    if own.failure_rate:
        return subject.remarking(rare_failures.note(own.failure_rate))
    return subject
