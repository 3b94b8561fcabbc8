"""A scheme that claims IND-CCA rejects every changed ciphertext."""

import hashlib
import math
import random
from collections.abc import Sequence
from functools import reduce
from itertools import cycle, islice
from operator import or_

import numpy as np

from kembench_harness.check import byte_changes
from kembench_harness.check.byte_changes import Change
from kembench_harness.check.gates import rejection, round_trip
from kembench_harness.check.key_bytes import Result
from kembench_harness.check.subject import Covered, Skipped
from kembench_harness.check.trial import Exchange, Trial, encapsulate
from kembench_harness.worker import Fault, Worker
from kembench_harness.worker.randomness import ShakeStream

PROBES = 8
# The check is complete after two rounds over the bytes, or all bits of a short ciphertext. That may take the
# longer time, or any if it is thorough. A fast build goes on for the shorter time.
SECONDS, LONG_SECONDS, SHORT_CT_CHANGES = 0.05, 2.0, 2048
# Standard deviations. An honest secret is further off once in 10^11 times.
TOLERANCE = 7
# Shorter secrets may be alike by chance.
LONG_SECRET_BITS = 64
# The shortest ciphertext that a part of a composed scheme can have.
PART_BYTES = 16
# A change makes a valid ciphertext at most twice in three times, so this often in a row once in 10^8.
RETRIALS = 48
Z_BYTES = 32


def check(trial: Trial) -> Covered:
    if not trial.subject.implementation.claims_cca:
        raise Skipped("it does not claim IND-CCA")
    sample = trial.sample
    size = len(sample.exchanges[0].ct)
    with trial.start() as worker:
        sweep = _Sweep(trial, worker)
        wanted = byte_changes.of_ciphertext(size)
        sweep.begin(list(islice(wanted, PROBES)))
        every = byte_changes.MIXED + len(byte_changes.ROUNDS) * size
        least = max(byte_changes.MIXED + 2 * size, min(every, SHORT_CT_CHANGES))
        exchanges = cycle(sample.exchanges)
        longest = math.inf if trial.thorough else LONG_SECONDS
        seconds = SECONDS / 2 if sweep.z else SECONDS
        for batch in trial.batches(worker, wanted, seconds, least - PROBES, longest):
            sweep.run(next(exchanges), batch)
    return sweep.conclude(least)


class _Sweep:
    """Judges what dec gives for changed ciphertexts, one by one and then together."""

    def __init__(self, trial: Trial, worker: Worker) -> None:
        self.trial, self.worker, self.sk = trial, worker, trial.sample.sk
        self.rejection = rejection.Rejection("dec gives a random secret")
        self.at_random = False
        # The rejection secret, if the scheme rejects as ML-KEM does. A change then needs one call, not two.
        self.z = b""
        secrets = [int.from_bytes(ss) for _, ss in trial.sample.exchanges]
        # The bits of ss that are not the same every time.
        self.live = reduce(or_, (secret ^ secrets[0] for secret in secrets))
        self.count = 0
        self.places: set[int] = set()
        self.unguarded: set[int] = set()
        # A ciphertext that gave each secret, and whether another gave it too.
        self.secrets: dict[bytes, tuple[Exchange, Change]] = {}
        self.recognisable = False
        # Each difference from a true secret, and that secret.
        self.differences: dict[int, bytes] = {}

    def begin(self, probes: Sequence[Change]) -> None:
        """The first changes go through guarded buffers too, and show how the scheme rejects."""
        exchange = self.trial.sample.exchanges[0]
        for change in probes:
            self._guarded(exchange, change)
        results = byte_changes.decapsulate(self.worker, exchange, self.sk, probes)
        for change, result in zip(probes, results, strict=True):
            self._judge(exchange, change, result)
        if not self.at_random:
            self.rejection = rejection.study(self.trial, probes, results)
        z, scrambled = self.sk[-Z_BYTES:], self.rejection.scrambled or self.sk
        if not scrambled.endswith(z) and results[0][1] == _ml_kem_rejection(z, exchange, probes[0]):
            self.z = z
        self.run(exchange, probes)

    def _guarded(self, exchange: Exchange, change: Change) -> None:
        def dec(placement: int, seed: int) -> tuple[int, bytes]:
            self.worker.placement = placement
            self.worker.use(seed)
            return self.worker.dec(change.of(exchange.ct), self.sk)

        (status, first), (_, again) = dec(0, 0), dec(1, 0)
        if status:
            return
        if first != again:
            if again == self.worker.filler(len(again)):
                raise _not_written(change)
            if place := round_trip.unwritten(self.worker, first, again):
                raise Fault(f"dec returns 0 and leaves {place} of ss unwritten, with {change} of ct changed")
            raise Fault(f"with {change} of ct changed, dec makes ss from uninitialised memory")
        self.worker.use(ShakeStream())
        if self.worker.dec(change.of(exchange.ct), self.sk)[1] != first and self.worker.random_calls:
            self.at_random = True

    def run(self, exchange: Exchange, batch: Sequence[Change]) -> None:
        results = byte_changes.decapsulate(self.worker, exchange, self.sk, batch)
        for change, result in zip(batch, results, strict=True):
            self._judge(exchange, change, result)
            if len(change.mask) == 1:
                self.places.add(change.offset)
        self.count += len(batch)
        for change in self._let_through(exchange, batch, results):
            if not self._is_valid_too(exchange, change):
                raise Fault(
                    f"claims IND-CCA, but a ciphertext with {change} changed is not rejected: unlike that of "
                    "other changed ciphertexts, its result does not depend on the rejection secret z"
                )

    def _judge(self, exchange: Exchange, change: Change, result: Result) -> None:
        error, secret = result
        if error:
            return
        if secret == exchange.ss:
            raise Fault(f"claims IND-CCA, but dec gives the same ss with {change} of ct changed")
        difference = int.from_bytes(secret) ^ int.from_bytes(exchange.ss)
        if difference.bit_count() == 8 * len(secret) >= LONG_SECRET_BITS:
            raise _not_written(change)
        bits, differing = self.live.bit_count(), (difference & self.live).bit_count()
        if abs(2 * differing - bits) > TOLERANCE * math.sqrt(bits):
            raise Fault(
                f"claims IND-CCA, but with {change} of ct changed, ss differs from the true one in "
                f"{difference.bit_count()} of its {8 * len(secret)} bits, not in about half"
            )
        if self.differences.setdefault(difference, exchange.ss) != exchange.ss and bits > LONG_SECRET_BITS:
            raise Fault(f"claims IND-CCA, but with {change} of ct changed, ss is the true one XOR a constant")
        base, earlier = self.secrets.setdefault(secret, (exchange, change))
        if earlier is not change and earlier.of(base.ct) != change.of(exchange.ct) and not self.at_random:
            self.recognisable = True

    def _let_through(
        self, exchange: Exchange, batch: Sequence[Change], results: Sequence[Result]
    ) -> list[Change]:
        """The changes that bring no error, and whose result is the same with another rejection secret."""
        silent = {change: result for change, result in zip(batch, results, strict=True) if not result[0]}
        if self.z:
            silent = {c: r for c, r in silent.items() if r[1] != _ml_kem_rejection(self.z, exchange, c)}
        if not self.rejection.scrambled or not silent:
            return []
        others = byte_changes.decapsulate(self.worker, exchange, self.rejection.scrambled, list(silent))
        return [change for change, other in zip(silent, others, strict=True) if other == silent[change]]

    def _is_valid_too(self, exchange: Exchange, change: Change) -> bool:
        """Whether a change that was let through may have made another valid ciphertext.

        It can by chance: two bits can move one of McEliece's errors, and one bit near an end can move a
        coefficient of NTRU's, whose last is implied. A gap in a comparison does not depend on chance.
        """
        ends = {change.places[0], change.places[-1]}
        if self.rejection.composed and all(self._in_other_part(exchange, end) for end in ends):
            return True
        from_end = min(change.offset, len(exchange.ct) - 1 - change.offset)
        if int.from_bytes(change.mask).bit_count() == 1 and from_end > len(exchange.ct) // 16:
            return False
        for seed in range(RETRIALS):
            other = encapsulate(self.worker, self.trial.sample.pk, seed)
            results = byte_changes.decapsulate(self.worker, other, self.sk, [change])
            self._judge(other, change, results[0])
            if not self._let_through(other, [change], results):
                return True
        return False

    def _in_other_part(self, exchange: Exchange, place: int) -> bool:
        """Whether the byte lies in a stretch where not even a large change reaches the rejection secret.

        That is the ciphertext of a part such as X25519. A gap in a comparison hides only small changes.
        """
        if place not in self.unguarded:
            mask = byte_changes.noise(random.Random(place), PART_BYTES)
            starts = (place, place + 1 - PART_BYTES)
            wide = [Change(start, mask) for start in starts if 0 <= start <= len(exchange.ct) - PART_BYTES]
            results = byte_changes.decapsulate(self.worker, exchange, self.sk, wide)
            if any(error for error, _ in results) or self._let_through(exchange, wide, results):
                self.unguarded.add(place)
        return place in self.unguarded

    def _require_no_trace(self) -> None:
        """No bit of the secrets may lean to the true one's, as it does if a conditional move misses it."""
        size, count = len(self.trial.sample.exchanges[0].ss), len(self.differences)
        packed = b"".join(difference.to_bytes(size) for difference in (self.live, *self.differences))
        bits = np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(1 + count, -1)
        leaning = (bits[0] == 1) & (count - 2.0 * bits[1:].sum(axis=0) > TOLERANCE * math.sqrt(count))
        if leaning.any():
            raise Fault(
                "claims IND-CCA, but the ss of a changed ciphertext keeps byte "
                f"{leaning.argmax() // 8} of the true one, or bits of it"
            )

    def conclude(self, wanted: int) -> Covered:
        self._require_no_trace()
        if len(self.secrets) == 1 and len(self.differences) > 1 and not self.at_random:
            raise Fault("claims IND-CCA, but dec returns 0 and one fixed ss for every changed ciphertext")
        size = len(self.trial.sample.exchanges[0].ct)
        extent = f"all {size:,}" if len(self.places) == size else f"{len(self.places):,} of its {size:,}"
        covered = f"{self.count:,} changes to ct, in {extent} bytes; {self.rejection.summary}"
        exempt = []
        if self.unguarded:
            exempt.append("a part of ct without rejection")
        if self.recognisable:
            exempt.append("two changed ciphertexts get one secret, so rejection is in effect explicit")
        reached = "" if self.rejection.complete else "part of sk searched"
        if self.count < wanted:
            changes, places = (
                f"{self.count:,} of {wanted:,} changes",
                f"{len(self.places):,} of {size:,} bytes",
            )
            reached = places if len(self.places) < size else changes
        return Covered(covered, reached, tuple(exempt))


def _ml_kem_rejection(z: bytes, exchange: Exchange, change: Change) -> bytes:
    """Returns J(z || c) of FIPS 203."""
    return hashlib.shake_256(z + change.of(exchange.ct)).digest(len(exchange.ss))


def _not_written(change: Change) -> Fault:
    return Fault(f"dec returns 0 and writes no ss for a changed ct ({change})")
