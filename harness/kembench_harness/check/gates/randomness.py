"""Enough of the random bits that a build draws reach its public key and its shared secret.

Each drawn bit is flipped in turn, and the different outputs are counted. On average at least as many bits
matter as the output has bits of entropy, so the count does not wrong a scheme that samples by rejection.
"""

import struct
from dataclasses import dataclass

from kembench_harness.check import byte_changes, key_bytes, stored_keys
from kembench_harness.check.subject import Covered
from kembench_harness.check.trial import Trial
from kembench_harness.worker import Fault, Worker

# By NIST's level. A claim without one counts as the lowest.
NEEDED_BITS = {3: 192, 4: 192, 5: 256}
LEAST_BITS = 128
# A scheme may clear a few bits of its seed, as X25519 does.
SLACK_BITS = 8
SECONDS = 0.5
# A count that is too low could be chance, so it must be too low for each of these.
SEEDS = (1, 2, 3)
NO_BIT = 2**64 - 1
OUTPUT = {"keypair": "pk", "enc": "ss"}


@dataclass(frozen=True)
class Count:
    """The bytes that a call drew, and the bits of them that were seen to matter."""

    drawn: int
    effective: int
    ran_out_of_time: bool = False


def check(trial: Trial) -> Covered:
    level = trial.subject.implementation.level
    needed = NEEDED_BITS.get(level or 0, LEAST_BITS)
    enough = needed - SLACK_BITS
    operations = ["enc"] if stored_keys.slow(trial.subject) else ["keypair", "enc"]
    counts = {operation: _best_count(trial, operation, enough) for operation in operations}
    low = {operation: count for operation, count in counts.items() if count.effective < enough}
    if short := {operation: count for operation, count in low.items() if not count.ran_out_of_time}:
        claim = f"level {level}" if level else "a claim of security"
        raise Fault(f"{_shortage(short, enough)}, but {claim} needs {needed // 8} bytes")
    seen = [
        f"{name} draws {count.drawn:,} bytes"
        + f", and {enough} bits or more reach {OUTPUT[name]}" * (name not in low)
        for name, count in counts.items()
    ]
    reached = [f"{count.effective} of {enough} bits in {operation}" for operation, count in low.items()]
    return Covered("; ".join(seen), ", ".join(reached))


def _shortage(counts: dict[str, Count], enough: int) -> str:
    first, *others = counts.values()
    if others == [first] and 8 * first.drawn < enough:
        return f"keypair and enc draw only {first.drawn} bytes each"
    return ", and ".join(
        f"{operation} draws only {count.drawn} bytes"
        if 8 * count.drawn < enough
        else f"only {count.effective} bits of the {count.drawn:,} bytes that {operation} draws "
        + ("reach ss" if operation == "enc" else "reach pk and stay secret")
        for operation, count in counts.items()
    )


def _best_count(trial: Trial, operation: str, enough: int) -> Count:
    for seed in SEEDS:
        # In a fresh process, a build that keeps randomness between calls has none yet.
        with trial.start() as worker:
            count = _count(trial, worker, operation, seed, enough)
        if count.effective >= enough or count.ran_out_of_time:
            break
    return count


def _count(trial: Trial, worker: Worker, operation: str, seed: int, enough: int) -> Count:
    def flipping(bits: list[int]) -> tuple[set[tuple[int]], bytes, bytes]:
        pk = [trial.sample.pk] if operation == "enc" else []
        packed = struct.pack(f"<{len(bits)}Q", *bits)
        prints, output, drawn = worker.request("flip-randomness", seed, packed, *pk)
        return set(struct.iter_unpack("<Q", prints)), output, drawn

    outputs, output, drawn = flipping([NO_BIT])
    if 8 * len(drawn) < enough:
        return Count(len(drawn), 0)
    # Only a finished count can refuse a build, so none is begun that has no hope of finishing.
    allowed, started = SECONDS * trial.time_factor, worker.cpu_seconds()
    hopeless = operation == "keypair" and trial.sample.keypair_seconds > allowed / 10
    # Sending a large pk takes longer than an enc does.
    calls = 16 if operation == "enc" and trial.subject.description.large else 1
    if not hopeless:
        flipping([NO_BIT] * calls)
    if hopeless or (worker.cpu_seconds() - started) / calls * enough > allowed:
        return Count(len(drawn), 0, ran_out_of_time=True)
    # What pk shows as it was drawn, such as a matrix seed, is no secret.
    shown = key_bytes.public_places(output, drawn) if operation == "keypair" else set()
    bits = (bit for bit in byte_changes.evenly(8 * len(drawn)) if bit // 8 not in shown)
    for batch in trial.batches(worker, bits, SECONDS, largest=enough // 4):
        outputs |= flipping(batch)[0]
        if len(outputs) > enough:
            return Count(len(drawn), len(outputs) - 1)
    return Count(len(drawn), len(outputs) - 1, ran_out_of_time=next(bits, None) is not None)
