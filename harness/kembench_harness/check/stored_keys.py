"""Single key pairs that are made once and kept on disk, where making them in each worker would be too slow.

A build gets one if its manifest says `slow_keygen`, as the long-term key of a stateful build's member, and
under the constant-time check if its manifest says `variable_time_keygen`.
"""

import fcntl
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kembench_harness.build.graph import digest
from kembench_harness.build.subject import Subject
from kembench_harness.check import kat
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary, Fault
from kembench_harness.worker.randomness import NistDrbg
from kembench_results.settings import Settings

SLOW_TIMEOUT = 3600.0
REPORT_SECONDS = 10.0


def slow(subject: Subject) -> bool:
    """Whether its key pair is wholly or partly a stored one, so that its key generation cannot be timed."""
    return subject.implementation.slow_keygen or any(map(slow, subject.members))


def attach(subjects: Sequence[Subject], progress: Progress) -> None:
    """From here on, the workers of these subjects start with their stored keys."""
    for subject in subjects:
        try:
            _attach(subject, progress, long_term=False)
        except Fault as fault:
            subject.give_up("failed", str(fault), fault.log)


def for_tracing(subject: Subject) -> Binary:
    """Its binary, with stored keys also where key generation does not claim to be constant time."""
    assert subject.binary
    binary = replace(subject.binary, members=tuple(map(for_tracing, subject.members)))
    if subject.implementation.variable_time_keygen:
        return replace(binary, key=_provide(subject, Progress()))
    return binary


def _attach(subject: Subject, progress: Progress, long_term: bool) -> None:
    if subject.failure or not subject.binary:
        return
    for member in subject.members:
        try:
            _attach(member, progress, long_term=subject.implementation.kind == "stateful")
        except Fault as fault:
            raise Fault(f"member {member.name}: {fault}", fault.log) from None
    subject.binary = replace(subject.binary, members=tuple(m.binary for m in subject.members if m.binary))
    if long_term or subject.implementation.slow_keygen:
        subject.binary = replace(subject.binary, key=_provide(subject, progress))


def _provide(subject: Subject, progress: Progress) -> Path:
    """A slow key is shared between toolchains."""
    code = subject.source_digest if subject.implementation.slow_keygen else subject.binary_digest
    path = Settings().cache_dir / "keys" / f"{digest(subject.name, code)[:32]}.pair"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        if subject.implementation.slow_keygen:
            progress.say(f"Making the key of {subject.name}; it takes minutes, once")
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                path.with_suffix(".part").write_bytes(_make(subject, progress))
                path.with_suffix(".part").replace(path)
    return path


def _make(subject: Subject, progress: Progress) -> bytes:
    generator = NistDrbg()
    started = reported = time.monotonic()
    with subject.start() as worker:

        def draw(size: int) -> bytes:
            nonlocal reported
            if (now := time.monotonic()) - reported >= REPORT_SECONDS:
                progress.say(f"{subject.name}: {len(worker.random_calls):,} draws in {now - started:.0f} s")
                reported = now
            return generator(size)

        if subject.implementation.slow_keygen:
            worker.timeout = max(worker.timeout, SLOW_TIMEOUT)
        worker.use(draw)
        status, pk, sk = worker.keypair()
    kat.succeed("keypair", status)
    return pk + sk
