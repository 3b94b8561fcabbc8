"""Single key pairs that are made once and kept on disk, where making them in each worker would be too slow.

A build gets one if its manifest says `slow_keygen`, as the long-term key of a stateful build's member, and
under the constant-time check if its manifest says `variable_time_keygen`.
"""

import time
from dataclasses import replace
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build.graph import digest
from kembench_harness.build.subject import Built
from kembench_harness.check import kat
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary, Fault
from kembench_harness.worker.randomness import NistDrbg
from kembench_results.settings import Settings

SLOW_TIMEOUT = 3600.0
REPORT_SECONDS = 10.0


def slow(subject: Built) -> bool:
    """Whether its key pair is wholly or partly a stored one, so that its key generation cannot be timed."""
    return subject.implementation.slow_keygen or any(map(slow, subject.members))


def attach(subject: Built, progress: Progress, long_term: bool = False) -> Built:
    """Returns the same build, whose workers start with its stored keys and those of its members."""
    if subject.failure or not subject.binary:
        return subject
    members = tuple(attach(member, progress, subject.kind.keeps_member_keys) for member in subject.members)
    binary = replace(subject.binary, members=tuple(member.binary for member in members if member.binary))
    subject = replace(subject, members=members, binary=binary).unless_refused(members)
    if subject.failure or not (long_term or subject.implementation.slow_keygen):
        return subject
    try:
        return replace(subject, binary=replace(binary, key=_provide(subject, progress)))
    except Fault as fault:
        return subject.refused("failed", str(fault), fault.log)


def for_tracing(subject: Built) -> Binary:
    """Returns its binary, with stored keys also where key generation does not claim to be constant time."""
    assert subject.binary
    binary = replace(subject.binary, members=tuple(map(for_tracing, subject.members)))
    if subject.implementation.variable_time_keygen:
        return replace(binary, key=_provide(subject, Progress()))
    return binary


def _provide(subject: Built, progress: Progress) -> Path:
    """Returns the key's file, and makes it if need be. A slow key is shared between toolchains."""
    code = subject.source_digest if subject.implementation.slow_keygen else subject.binary_digest
    path = Settings().cache_dir / "keys" / f"{digest(subject.name, code)[:32]}.pair"
    return cache.provide(path, lambda draft: draft.write_bytes(_make(subject, progress)))


def _make(subject: Built, progress: Progress) -> bytes:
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
            progress.say(f"Making the key of {subject.name}; it takes minutes, once")
            worker.timeout = max(worker.timeout, SLOW_TIMEOUT)
        worker.use(draw)
        status, pk, sk = worker.keypair()
    kat.succeed("keypair", status)
    return pk + sk
