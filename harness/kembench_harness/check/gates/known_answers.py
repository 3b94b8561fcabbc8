"""A build gives the answers that its manifest, or its own convention, records."""

import hashlib
import itertools
from collections.abc import Sequence

from kembench_harness.check import kat, stored_keys
from kembench_harness.check.foreign import references
from kembench_harness.check.subject import Checked, Covered, Skipped
from kembench_harness.check.trial import Trial
from kembench_harness.worker import Fault, Worker


def check(trial: Trial) -> Covered | str:
    with trial.start() as worker:
        return _check(trial.subject, worker)


def _check(subject: Checked, worker: Worker) -> Covered | str:
    one, three = subject.implementation.kat1_sha256, subject.implementation.kat3_tampered_sha256
    if origin := subject.implementation.origin:
        if covered := references.check(origin, worker, subject.description.sizes, bool(one)):
            return covered
        if not (one or three):
            raise Skipped("it has no checksumsmall, META.yml or .rsp file")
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
        results = [worker.call(answer.function, bytes.fromhex(answer.input)) for answer in answers]
    for index, (answer, (status, output)) in enumerate(zip(answers, results, strict=True)):
        name = f"answer {index} ({answer.function})"
        if status != answer.returns:
            raise Fault(f"{name} returned {status}, not {answer.returns}")
        digest = hashlib.sha256(output).hexdigest()
        for got, expected in ((output.hex(), answer.output), (digest, answer.output_sha256)):
            if expected is not None and got != expected:
                raise Fault(f"{name} gave {got[:64] or 'nothing'}, not {expected[:64] or 'nothing'}")
    return f"{len(answers)} answers"


def check_operations(trial: Trial) -> str:
    if not (names := trial.subject.description.self_verifying):
        raise Skipped("no operation is on by default")
    with trial.start() as worker:
        for name in names:
            worker.request("slice", name, 0, 0, 2, 1, 1)
    return f"{', '.join(names)} verify"
