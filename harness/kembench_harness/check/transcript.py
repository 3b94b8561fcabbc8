"""What a build gives for fixed randomness, to hold beside another's. Each goes as far as its time allows."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pydantic import TypeAdapter

from kembench_harness.check import byte_changes, kat, outcome_cache
from kembench_harness.check.gates import hard_inputs
from kembench_harness.check.trial import Exchange, Trial, encapsulate, keypair
from kembench_harness.worker import Fault, Worker

# Key pairs, and encapsulations for each. Megabyte keys take up to seconds each.
USUAL, LARGE = (64, 2), (2, 8)
PAIRS_SECONDS, CHANGES_SECONDS = 1.0, 0.5
FIRST_SEED = 1000


@dataclass(frozen=True)
class Transcript:
    """`outputs` are what each was, and its digest. `changed` follows `changes.of_ciphertext`."""

    ct_bytes: int
    outputs: list[tuple[str, str]]
    changed: list[str]

    def difference(self, other: "Transcript") -> str:
        """The first output in which they differ, if any."""
        for mine, theirs in zip(self.outputs, other.outputs, strict=False):
            if mine != theirs:
                return mine[0]
        for change, a, b in zip(
            byte_changes.of_ciphertext(self.ct_bytes), self.changed, other.changed, strict=False
        ):
            if a != b:
                return f"what dec gives for a changed ciphertext ({change})"
        return ""

    def reach(self, other: "Transcript") -> str:
        shared = self.outputs[: len(other.outputs)]
        pairs, valid, hard = (sum(what.startswith(s) for what, _ in shared) for s in ("pk", "ct", "what enc"))
        changed = valid + min(len(self.changed), len(other.changed))
        seeds = f", and {hard} unlucky matrix seeds" if hard else ""
        return f"{pairs} key pairs, {valid} valid and {changed:,} changed ciphertexts{seeds}"


SHAPE = TypeAdapter(Transcript)


def of(trial: Trial, every_byte: bool) -> Transcript:
    """`every_byte` adds changes to each byte of one ciphertext."""
    question = ("transcript", trial.thorough, every_byte)
    return outcome_cache.remembered(trial.subject, question, SHAPE, lambda: _transcribe(trial, every_byte))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _transcribe(trial: Trial, every_byte: bool) -> Transcript:
    own = trial.subject.implementation
    outputs: list[tuple[str, str]] = []
    with trial.start() as worker:
        pairs, each = LARGE if worker.describe().large else USUAL
        for seeds in trial.batches(worker, range(min(pairs, own.keys or pairs)), PAIRS_SECONDS):
            for seed in seeds:
                pk, sk = keypair(worker, FIRST_SEED * (1 + seed))
                if not seed:
                    first_sk, first = sk, encapsulate(worker, pk, FIRST_SEED - 1)
                found = _outputs(trial, worker, seed, (pk, sk), each)
                outputs += [(what, _digest(data)) for what, data in found]
        return Transcript(
            len(first.ct), outputs, _changed(trial, worker, first, first_sk) if every_byte else []
        )


def _outputs(
    trial: Trial, worker: Worker, seed: int, pair: tuple[bytes, bytes], count: int
) -> Iterator[tuple[str, bytes]]:
    """Each call has a seed of its own, so that a dec may draw randomness."""
    pk, sk = pair
    yield f"pk of seed {seed}", pk
    yield f"sk of seed {seed}", sk
    for index in range(count):
        where = f"seed {seed}, encapsulation {index}"
        ct, ss = encapsulate(worker, pk, FIRST_SEED * (1 + seed) + 1 + index)
        yield f"ct of {where}", ct
        yield f"ss of {where}", ss
        place = int.from_bytes(hashlib.sha256(where.encode()).digest()[:4]) % len(ct)
        both = [
            byte_changes.Change(0, b""),
            byte_changes.Change(place, kat.flip(b"\0", 0, (seed + index) % 8)),
        ]
        valid, (error, secret) = byte_changes.decapsulate(worker, Exchange(ct, ss), sk, both)
        if valid != (False, ss) and not trial.subject.implementation.failure_rate:
            raise Fault(f"dec gave another ss than enc for {where}")
        yield f"what dec gives for {where}", b"" if valid[0] else valid[1]
        yield f"what dec gives for a changed ciphertext (byte {place}, {where})", b"" if error else secret
    if not seed and (rank := hard_inputs.rank(pk)):
        for rho in hard_inputs.UNLUCKY:
            status, ct, ss = hard_inputs.encapsulate(worker, hard_inputs.public_key(rank, rho))
            yield f"what enc gives for the unlucky matrix seed {rho.hex()}", b"" if status else ct + ss


def _changed(trial: Trial, worker: Worker, exchange: Exchange, sk: bytes) -> list[str]:
    size = len(exchange.ct)
    wanted = islice(byte_changes.of_ciphertext(size), byte_changes.MIXED + 2 * size)
    return [
        "" if error else _digest(secret)
        for batch in trial.batches(worker, wanted, CHANGES_SECONDS)
        for error, secret in byte_changes.decapsulate(worker, exchange, sk, batch)
    ]
