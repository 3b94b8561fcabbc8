"""What a build gives for fixed inputs, to hold beside another's. Each goes as far as its time allows."""

import hashlib
from dataclasses import dataclass
from itertools import islice

from pydantic import TypeAdapter

from kembench_harness.check import byte_changes, outcome_cache, trips
from kembench_harness.check.byte_changes import Change
from kembench_harness.check.gates import hard_inputs
from kembench_harness.check.subject import Covered
from kembench_harness.check.trial import Trial
from kembench_harness.check.trips import Trips

SINGLE_BITS, CHANGES_SECONDS = 128, 0.5
# So many changes in a row are made to one ciphertext.
RUN = 16
SHAPE = TypeAdapter(tuple[list[str], list[str]])


@dataclass(frozen=True)
class Transcript:
    """Its round trips, and digests of what it gives for `hard_inputs.UNLUCKY` and for the first `changes`."""

    trips: Trips
    unlucky: list[str]
    changes: list[Change]
    changed: list[str]

    def difference(self, other: "Transcript") -> str:
        """Names the first output in which they differ, if any."""
        mine, theirs = self.trips.shared_with(other.trips)
        if len(differing := (mine != theirs).nonzero()[0]):
            a, b = mine[differing[0]], theirs[differing[0]]
            output = next((name for name in trips.OUTPUTS if a[name] != b[name]), "what dec gives")
            enc = "" if output in ("pk", "sk") else f" and enc seed {a['enc_seed']}"
            count = f"{len(differing):,} of {len(mine):,} round trips differ"
            return f"{output} with keypair seed {a['key_seed']}{enc} ({count})"
        for rho, one, two in zip(hard_inputs.UNLUCKY, self.unlucky, other.unlucky, strict=False):
            if one != two:
                return f"what enc gives for the unlucky matrix seed {rho.hex()}"
        for change, one, two in zip(self.changes, self.changed, other.changed, strict=False):
            if one != two:
                return f"what dec gives for a changed ciphertext ({change})"
        return ""

    def extent(self, other: "Transcript") -> tuple[int, int]:
        """Returns how many round trips and changed ciphertexts both have."""
        return len(self.trips.shared_with(other.trips)[0]), min(len(self.changed), len(other.changed))

    def compared(self, other: "Transcript", names: str) -> Covered:
        """Says on what it agrees with the other, which `names` stands for."""
        rows, changed = self.trips.shared_with(other.trips)[0], self.extent(other)[1]
        seeds = f", and {len(self.unlucky)} unlucky matrix seeds" if self.unlucky else ""
        cut = f"{changed:,} of {len(self.changes):,} changed ciphertexts" * (changed < len(self.changes))
        detail = f"as {names} on {trips.described(rows)}, {changed:,} changed ciphertexts{seeds}"
        return Covered(detail, self.trips.shortfall(rows) or cut)


def of(trial: Trial, every_byte: bool) -> Transcript:
    """Returns the build's transcript. `every_byte` adds changes to each byte of a ciphertext."""
    size = trial.subject.description.sizes["ct"]
    places = byte_changes.spread(size)
    changes = [Change(places[n % size], bytes([1 << (n + n // size) % 8])) for n in range(SINGLE_BITS)]
    if every_byte:
        changes += islice(byte_changes.of_ciphertext(size), byte_changes.MIXED + 2 * size)
    made, question = trips.of(trial), ("transcript", trial.thorough, every_byte)
    unlucky, changed = outcome_cache.remembered(
        trial.subject, question, SHAPE, lambda: _transcribe(trial, changes)
    )
    return Transcript(made, unlucky, changes, changed)


def _transcribe(trial: Trial, changes: list[Change]) -> tuple[list[str], list[str]]:
    sample, unlucky, changed = trial.sample, [], []
    with trial.start() as worker:
        if rank := hard_inputs.rank(sample.pk):
            for rho in hard_inputs.UNLUCKY:
                status, ct, ss = hard_inputs.encapsulate(worker, hard_inputs.public_key(rank, rho))
                unlucky.append("" if status else _digest(ct + ss))
        for starts in trial.batches(worker, range(0, len(changes), RUN), CHANGES_SECONDS):
            for start in starts:
                exchange = sample.exchanges[start // RUN % len(sample.exchanges)]
                results = byte_changes.decapsulate(worker, exchange, sample.sk, changes[start : start + RUN])
                changed += ["" if error else _digest(secret) for error, secret in results]
    return unlucky, changed


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
