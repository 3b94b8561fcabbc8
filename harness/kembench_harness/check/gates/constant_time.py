"""Gives each build its constant-time outcomes and exemptions, and refuses a leak if the job asks for that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pydantic import TypeAdapter

from kembench_harness.check import outcome_cache, stored_keys
from kembench_harness.check.constant_time import divisions, exemptions, keys, memcheck, source_paths, tracing
from kembench_harness.check.constant_time.tracing import Traced
from kembench_harness.check.subject import Checked
from kembench_harness.check.trial import THOROUGH_TIME_FACTOR
from kembench_harness.job import Job
from kembench_harness.parallel import Tracked, in_threads
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_results.format.model import ConstantTime, Exemption, VectorCode
from kembench_results.format.work import PLAIN

NAME = "constant time"
MAX_EXEMPTIONS = 5000
DECLARE = (
    "If such a value is public, as a rejected sample is, call crypto_declassify on it. A manifest can exempt "
    "public_functions or set variable_time_keygen, and it may name someone else's folder with `directory`."
)
KEYGEN_ONLY = (
    "; all in key generation. If it only samples public values there, declare that with crypto_declassify, "
    "or in a manifest with public_functions or variable_time_keygen"
)


@dataclass(frozen=True)
class _Examined:
    """`outcomes` has one entry for each operation, and `leaks` all that were found."""

    outcomes: tuple[ConstantTime, ...]
    leaks: tuple[ConstantTime, ...] = ()
    exemptions: tuple[Exemption, ...] = ()
    out_of_time: tuple[str, ...] = ()
    remark: str = ""
    vector_code: VectorCode = ""


EXAMINED = TypeAdapter(_Examined)


def check(
    strict: Callable[[Checked, Job], bool], subjects: Sequence[Checked], job: Job, progress: Progress
) -> list[Checked]:
    """With `--constant-time`, those that are `strict` also run under Valgrind, and fail if they leak."""
    asked = {subject for subject in subjects if job.constant_time and strict(subject, job)}
    program = memcheck.marking_worker(progress) if any(not subject.failure for subject in asked) else ""
    patience = THOROUGH_TIME_FACTOR if job.effort == "thorough" else 1

    def one(subject: Checked, tracked: Tracked) -> Checked:
        return _check(subject, program if subject in asked else "", patience, tracked)

    def listed(subject: Checked, traced: Checked) -> Checked:
        found = (*exemptions.of_build(subject, unbuilt=subject in asked), *traced.exemptions)
        return replace(traced, exemptions=tuple(dict.fromkeys(found))[:MAX_EXEMPTIONS])

    # Unlike the other gates, tracing leaves the interpreter free.
    traced = in_threads("Tracing secrets", subjects, one, progress, partial(progress.idle, "results"))
    return list(map(listed, subjects, traced))


def _check(subject: Checked, valgrind_worker: str, patience: int, tracked: Tracked) -> Checked:
    # The outcomes name files and lines, which the binary's digest leaves out.
    files = sorted(source_paths.files(subject).values())
    question = (NAME, valgrind_worker, patience, tracing.operations(subject), subject.source_digest, files)
    examine = partial(_examine, subject, valgrind_worker, patience, tracked)
    try:
        found = outcome_cache.remembered(subject, question, EXAMINED, examine)
    except Fault as fault:
        found = _unchecked(subject, f"while it was traced, {fault}")
    subject = replace(
        subject, constant_time=found.outcomes, exemptions=found.exemptions, vector_code=found.vector_code
    )
    if not found.leaks:
        return _noting_no_leak(subject, found)
    more = len(found.leaks) - 1
    reason = str(found.leaks[0]) + (f" (and {more} more)" if more else "")
    if not valgrind_worker:
        return subject.noting(NAME, "failed", reason)
    if all(leak.operation == "keygen" for leak in found.leaks):
        reason += KEYGEN_ONLY
    return subject.failing(NAME, Fault(reason, "\n".join([*map(str, found.leaks), DECLARE])))


def _noting_no_leak(subject: Checked, found: _Examined) -> Checked:
    clear = [one for one in found.outcomes if one.outcome == "none found"]
    if not clear:
        return subject.noting(NAME, "skipped", "; ".join(dict.fromkeys(one.reason for one in found.outcomes)))
    left = [one for one in found.outcomes if one not in clear and not _is_excused(one)]
    answer = " ".join(["no leak found", *{one.reason for one in clear} - {""}])
    sets = ", ".join(f"{one.sets:,} in {one.operation}" for one in clear)
    detail = "; ".join([answer, *map(str, left)]) + f"\nSets of secrets: {sets}. {found.remark}".rstrip()
    reached = f"{len(clear)} of {len(clear) + len(left)} operations" if left else ""
    if cut_short := [one for one in clear if one.operation in found.out_of_time]:
        fewest = min(cut_short, key=lambda one: one.sets)
        reached = reached or f"{fewest.sets:,} sets of secrets in {fewest.operation}"
    return subject.noting(NAME, "partial" if reached else "passed", detail, reached)


def _unchecked(subject: Checked, reason: str) -> _Examined:
    names = tracing.operations(subject) or [NAME]
    return _Examined(tuple(tracing.unchecked(name, reason) for name in names))


def _examine(subject: Checked, valgrind_worker: str, patience: int, tracked: Tracked) -> _Examined:
    if subject.implementation.provider == "openssl":
        return _unchecked(subject, "all its work is done inside OpenSSL, which is not traced")
    if not tracing.operations(subject):
        return _unchecked(subject, "it has no usual operations")
    kem_keys = keys.make(subject, tracked) if subject.kind.has_records else None
    binary, timeout = stored_keys.for_tracing(subject), patience * subject.timeout
    with tracked(Worker(subject.worker_command, binary, timeout)) as worker:
        traced = tracing.trace(subject, worker, kem_keys, patience)
    outcomes = tuple(_with_members(subject, one) for one in traced)
    exempt = [exemptions.PUBLIC_SEED] * any(one.public_seed for one in traced)
    exempt += [exemptions.OPENSSL] * any(one.openssl for one in traced)
    exempt += [one for member in _members(subject) for one in member.exemptions]
    found = _Examined(
        outcomes,
        leaks=tuple(one for one in outcomes if one.outcome == "leak"),
        exemptions=tuple(exempt),
        out_of_time=tuple(one.outcome.operation for one in traced if one.out_of_time),
        vector_code=_vector_code(subject, traced),
    )
    if not valgrind_worker or not subject.toolchain.native or _uses_library(subject):
        return found
    names = _for_valgrind(subject, found, traced)
    reported, stopped = memcheck.run(subject, valgrind_worker, names, kem_keys, tracked)
    leaks = (*found.leaks, *(one for one in reported if _where(one) not in map(_where, found.leaks)))
    return _Examined(
        tuple(next((leak for leak in leaks if leak.operation == one.operation), one) for one in outcomes),
        leaks,
        (*exempt, *divisions.find(subject)),
        # Valgrind needs no further sets for the paths that it has followed.
        tuple(name for name in found.out_of_time if stopped or name not in names),
        f"Valgrind stopped: {stopped}." if stopped else f"Valgrind followed {', '.join(names) or 'nothing'}.",
        found.vector_code,
    )


def _vector_code(subject: Checked, traced: Sequence[Traced]) -> VectorCode:
    """Returns the widest vector code that it or a member executed, unless untraced code may well be wider."""
    members = [member.vector_code for member in _members(subject)]
    widest = max(["", *members, *(one.vector_code for one in traced)], key=tracing.VECTOR_CODES.index)
    hidden = "" in members or any(one.openssl for one in traced)
    return "" if hidden and widest in ("none", "SSE") else widest


def _for_valgrind(subject: Checked, found: _Examined, traced: Sequence[Traced]) -> list[str]:
    """Returns the operations that memcheck can follow. It cannot be told of an undeclared public seed."""
    in_member = any(exemptions.PUBLIC_SEED in member.exemptions for member in _members(subject))
    spared = {one.outcome.operation for one in traced if one.public_seed or (in_member and one.members)}
    names = (one.operation for one in found.outcomes if not _is_excused(one))
    return [name for name in names if name not in spared and name not in PLAIN]


def _is_excused(outcome: ConstantTime) -> bool:
    """Whether there is nothing to check in the operation. A member's reason follows the member's name."""
    return outcome.reason.endswith((tracing.NO_SECRET, tracing.EXEMPT))


def _where(leak: ConstantTime) -> tuple[str, object]:
    return leak.operation, leak.place


def _members(subject: Checked) -> list[Checked]:
    return [member for member in subject.members if isinstance(member, Checked)]


def _uses_library(subject: Checked) -> bool:
    return bool(subject.implementation.provider) or any(map(_uses_library, _members(subject)))


def _with_members(subject: Checked, traced: Traced) -> ConstantTime:
    """Returns the worst outcome of a combiner's operation and of the members' operations that it called."""
    own = traced.outcome
    outcomes = []
    for member in subject.members:
        roles = {role for file, role in traced.members if member.binary and file == str(member.binary.path)}
        known = member.constant_time if isinstance(member, Checked) else ()
        if roles and not known:
            outcomes.append(tracing.unchecked(own.operation, f"its member {member.name} was not checked"))
        for found in (found for found in known if roles & {found.operation, ""}):
            if found.outcome == "none found":
                own = own.model_copy(update={"reason": own.reason or found.reason})
            else:
                reason = f"in {found.operation} of its member {member.name}, {found.reason}"
                outcomes.append(found.model_copy(update={"operation": own.operation, "reason": reason}))
    return min([own, *outcomes], key=lambda found: ("leak", "not checked", "none found").index(found.outcome))
