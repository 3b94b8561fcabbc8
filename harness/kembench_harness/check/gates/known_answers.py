"""A build gives the answers that its manifest, or its own convention, records."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from kembench_harness.catalog.foreign import rsp_files
from kembench_harness.check import kat, outcome_cache, stored_keys
from kembench_harness.check.foreign import references, vectors
from kembench_harness.check.foreign.vectors import Reader
from kembench_harness.check.subject import Checked, Covered, Skipped
from kembench_harness.check.trial import Trial
from kembench_harness.job import Job
from kembench_harness.worker import Fault, Worker

NAMED_SECONDS = 2.0
TEXT = TypeAdapter(str)


def check(trial: Trial) -> Covered:
    """Requires the files that its manifest names, and its checksum or digests, or else files found nearby."""
    subject, own = trial.subject, trial.subject.implementation
    sizes, origin, parts = subject.description.sizes, own.origin, []
    has_digest = bool(own.kat1_sha256 or own.kat3_tampered_sha256)
    if own.known_answers:
        with trial.start() as worker:
            reader = Reader(worker, sizes, NAMED_SECONDS * trial.time_factor, own.validates_inputs)
            parts.append(reader.named(rsp_files.of(own)))
        if not has_digest and not (origin and origin.checksum):
            return parts[0]
    with trial.start() as worker:
        seconds = vectors.SECONDS * trial.time_factor
        covered = origin and references.check(origin, worker, sizes, has_digest, seconds)
        if origin and not covered and not has_digest:
            raise Skipped("it has no checksumsmall, META.yml or .rsp file")
        return Covered.joined([*parts, covered or Covered(_check_digests(subject, worker))])


def _check_digests(subject: Checked, worker: Worker) -> str:
    one, three = subject.implementation.kat1_sha256, subject.implementation.kat3_tampered_sha256
    if not (one or three):
        raise Skipped("its manifest has no digest")
    if stored_keys.slow(subject):
        raise Skipped("its key generation is too slow; `kembench kat` runs it")
    rng, may_fail = kat.rng(subject.implementation), bool(subject.implementation.failure_rate)
    found = list(kat.records(worker, 3 if three else 1, tampered=bool(three), rng=rng, may_fail=may_fail))
    for count, expected, tampered in ((1, one, False), (3, three, True)):
        if expected and (got := kat.sha256(found[:count], tampered)) != expected:
            raise Fault(f"{_difference(subject, found[0], count)}; the digest is {got}, not {expected}")
    return "3 records, with tampered ciphertexts" if three else "1 record"


def digest(trial: Trial, count: int, tampered: bool) -> str:
    """Returns the SHA-256 of the build's first records."""

    def find() -> str:
        with trial.start() as worker:
            rng = kat.rng(trial.subject.implementation)
            return kat.sha256(kat.records(worker, count, tampered=tampered, rng=rng, may_fail=True), tampered)

    return outcome_cache.remembered(trial.subject, ("records", count, tampered), TEXT, find)


def lacks_digest(subject: Checked, job: Job) -> bool:
    return (
        subject.kind.has_records and not subject.implementation.kat1_sha256 and not stored_keys.slow(subject)
    )


def read_first_record(trial: Trial) -> Checked:
    """Returns the build with the digest of its first record, by which a run tells which scheme it is."""
    return replace(trial.subject, first_record=digest(trial, 1, tampered=False))


def _difference(subject: Checked, first: kat.KatRecord, count: int) -> str:
    known = {str(name): start for name, start in subject.implementation.kat_fields.items()}
    wrong = (
        name
        for name, data in first.fields.items()
        if not hashlib.sha256(data).hexdigest().startswith(known.get(name, ""))
    )
    if field := next(wrong, None):
        where = f"{field} is the first field that differs, in record 0"
    elif not known:
        where = "the records differ (kat_fields in the manifest would name the field)"
    else:
        where = "a record after the first differs" if count > 1 else "a field without a digest differs"
    calls = "; ".join(f"{name} {_sizes(sizes)}" for name, sizes in first.random_calls.items())
    return f"{where}; randombytes calls: {calls}"


def _sizes(sizes: Sequence[int]) -> str:
    runs = [(size, len(list(same))) for size, same in itertools.groupby(sizes)]
    words = [f"{size}" if count == 1 else f"{count} x {size}" for size, count in runs]
    return ", ".join(words[:8]) + (", ..." if len(words) > 8 else "") if words else "none"


def check_functions(trial: Trial) -> str:
    answers = trial.subject.implementation.answers
    with trial.start() as worker:
        worker.request("soil-heap")
        results = [worker.call(answer.function, bytes.fromhex(answer.input)) for answer in answers]
    for index, (answer, (status, output)) in enumerate(zip(answers, results, strict=True)):
        name = f"answer {index} ({answer.function})"
        if status != answer.returns:
            raise Fault(f"{name} returned {status}, not {answer.returns}")
        hashed = hashlib.sha256(output).hexdigest()
        for got, expected in ((output.hex(), answer.output), (hashed, answer.output_sha256)):
            if expected is not None and got != expected:
                raise Fault(f"{name} gave {got[:64] or 'nothing'}, not {expected[:64] or 'nothing'}")
    return f"{len(answers)} answers"


def check_operations(trial: Trial) -> str:
    if not (names := trial.subject.description.self_verifying):
        raise Skipped("no operation is on by default")
    with trial.start() as worker:
        worker.request("soil-heap")
        for name in names:
            worker.request("slice", name, 0, 0, 2, 1, 1)
    return f"{', '.join(names)} verify"
