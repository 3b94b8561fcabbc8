"""The list of gates, and the stage that takes builds through them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from kembench_harness.build.subject import Built
from kembench_harness.check import outcome_cache, stored_keys
from kembench_harness.check.gates import (
    agreement,
    batches,
    constant_time,
    descriptor,
    estimates,
    hard_inputs,
    known_answers,
    parent,
    protocols,
    randomness,
    rare_failures,
    repeats,
    round_trip,
    same_work,
    sanitizers,
    second_encodings,
    secret_key,
    tampering,
)
from kembench_harness.check.subject import PARENT, VALIDATION, Checked, Covered
from kembench_harness.check.trial import Trial
from kembench_harness.job import Job
from kembench_harness.parallel import Tracked, in_threads
from kembench_harness.progress import Progress

# Of a combiner and its members. A run holds 50, and the gates add a few.
MAX_NOTES = 40


@dataclass(frozen=True)
class Gate:
    """A check of one build alone. Its outcome is cached for the binary, unless it is a failure."""

    name: str
    applies: Callable[[Checked, Job], bool]
    check: Callable[[Trial], Covered | str | None]


@dataclass(frozen=True)
class Reading:
    """Learns something from one build, for later gates or for the run, and returns the build with it."""

    name: str
    applies: Callable[[Checked, Job], bool]
    read: Callable[[Trial], Checked]


@dataclass(frozen=True)
class JointGate:
    """A check that gets all the builds to which it applies, and returns them with its findings."""

    name: str
    applies: Callable[[Checked, Job], bool]
    check: Callable[[Sequence[Checked], Job, Progress], Sequence[Checked]]
    sees_failed: bool = False


Step = Gate | Reading | JointGate


def check(job: Job, built: Sequence[Built], progress: Progress) -> list[Checked]:
    """Returns the builds, in their order, with the outcome of each gate up to the first that fails."""
    return _through(GATES, [Checked.of(subject) for subject in built], job, progress)


def _through(
    gates: Sequence[Step], subjects: Sequence[Checked], job: Job, progress: Progress
) -> list[Checked]:
    """Gates of one build that follow each other in the list share a thread and a `Trial`."""
    for _, run in groupby(gates, lambda gate: isinstance(gate, JointGate) and gate.name):
        gate, *following = run
        if not isinstance(gate, JointGate):
            alone = [gate, *(other for other in following if not isinstance(other, JointGate))]
            subjects = in_threads("Checking", subjects, partial(_through_own, alone, job), progress)
        elif due := [s for s in subjects if (gate.sees_failed or not s.failure) and gate.applies(s, job)]:
            done = dict(zip(due, gate.check(due, job, progress), strict=True))
            subjects = [done.get(subject, subject) for subject in subjects]
    return list(subjects)


def _through_own(gates: Sequence[Gate | Reading], job: Job, subject: Checked, tracked: Tracked) -> Checked:
    trial = Trial(subject, tracked, job.effort == "thorough")
    for gate in gates:
        if subject.failure or not gate.applies(subject, job):
            continue
        if isinstance(gate, Reading):
            subject = gate.read(replace(trial, subject=subject))
            trial = replace(trial, subject=subject)
        else:
            question = (gate.name, trial.thorough)
            cached = partial(outcome_cache.passed_before, subject, question, partial(gate.check, trial))
            subject = subject.after(gate.name, cached)
    return subject


def _check_members(subjects: Sequence[Checked], job: Job, progress: Progress) -> list[Checked]:
    """Refuses each combiner that has a member which fails, and gives the others their members' notes."""
    members = {member.key: member for subject in subjects for member in subject.members}
    checked = dict(zip(members, check(job, list(members.values()), progress), strict=True))

    def concluded(subject: Checked) -> Checked:
        own = [checked[member.key] for member in subject.members]
        notes = dict.fromkeys(f"{member.name}: {note}" for member in own for note in member.notes)
        return replace(
            subject, members=tuple(own), notes=(*subject.notes, *notes)[:MAX_NOTES]
        ).unless_refused(own)

    return [concluded(subject) for subject in subjects]


def _check_sanitized(subjects: Sequence[Checked], job: Job, progress: Progress) -> list[Checked]:
    twins = [Checked.of(twin) for twin in sanitizers.twins(subjects, progress)]
    return sanitizers.conclude(subjects, _through(OWN_GATES, twins, job, progress))


def _attach_keys(subjects: Sequence[Checked], job: Job, progress: Progress) -> list[Checked]:
    return [Checked.of(stored_keys.attach(subject, progress)) for subject in subjects]


def _always(subject: Checked, job: Job) -> bool:
    return True


def _is_kem(subject: Checked, job: Job) -> bool:
    return subject.kind.has_records


def _claims_cca(subject: Checked, job: Job) -> bool:
    return subject.kind.has_records and subject.implementation.claims_cca


def _claims_security(subject: Checked, job: Job) -> bool:
    """Whether it is a KEM with a notion, or with a level that its `security` does not take back."""
    own = subject.implementation
    levelled = bool(own.level) and own.security.lower() not in ("none", "broken")
    return subject.kind.has_records and (own.notion != "none" or levelled)


def _is_strict(subject: Checked, job: Job) -> bool:
    """Whether the checks that a job asks for by name reach this build's tree."""
    return not any(tree.usual_checks_only for tree in job.trees if tree.revision == subject.revision)


# Those that need no other build. The sanitizers repeat them.
OWN_GATES: tuple[Step, ...] = (
    JointGate("stored keys", _always, _attach_keys),
    Reading(descriptor.NAME, _always, descriptor.read),
    Reading(estimates.NAME, estimates.applies, estimates.attach),
    Gate("function answers", lambda s, _: bool(s.implementation.answers), known_answers.check_functions),
    Gate("operations", lambda s, job: not _is_kem(s, job), known_answers.check_operations),
    Gate("known answers", _is_kem, known_answers.check),
    Gate(PARENT, parent.inherits_claim, parent.check_claim),
    Gate("baseline", parent.may_equal_baseline, parent.check_baseline),
    Gate("round trip", _is_kem, round_trip.check),
    Gate("keys matter", _is_kem, round_trip.check_keys),
    Gate("rare failures", _is_kem, rare_failures.check),
    Gate("tampered ciphertext", _is_kem, tampering.check),
    Gate("second encodings", _claims_cca, second_encodings.check),
    Gate("repeated parts", _claims_security, repeats.check),
    Gate("secret key", _claims_security, secret_key.check),
    Gate("randomness", _claims_security, randomness.check),
    Gate(estimates.NOISE, estimates.has_core_noise, estimates.check_noise),
    Gate("hard inputs", _is_kem, hard_inputs.check_seeds),
    Gate(
        VALIDATION,
        lambda s, job: _is_kem(s, job) and s.implementation.validates_inputs,
        hard_inputs.check_validation,
    ),
    Reading("first record", known_answers.lacks_digest, known_answers.read_first_record),
)
GATES: tuple[Step, ...] = (
    JointGate("members", lambda s, _: bool(s.members), _check_members),
    *OWN_GATES,
    JointGate(agreement.NAME, _is_kem, agreement.check, sees_failed=True),
    JointGate(sanitizers.NAME, lambda s, job: job.sanitize and _is_strict(s, job), _check_sanitized),
    JointGate(same_work.NAME, _is_kem, same_work.request),
    JointGate(constant_time.NAME, _always, partial(constant_time.check, _is_strict), sees_failed=True),
    Reading(batches.NAME, lambda s, _: bool(s.implementation.operation), batches.read),
    JointGate("protocols", protocols.applies, lambda due, _, progress: protocols.prepare(due, progress)),
)
