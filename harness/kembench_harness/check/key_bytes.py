"""Finds out from behaviour what the bytes of a secret key are for. Nothing is assumed of its layout."""

import hashlib
import random
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Self

from kembench_harness.check import byte_changes
from kembench_harness.check.byte_changes import Change
from kembench_harness.check.trial import Exchange, Trial
from kembench_harness.worker import Fault, Worker

# The shortest secret that counts. Wherever it lies, it holds a whole block.
SECRET_BYTES, BLOCK = 16, 8
# Two keys agree in this many bytes in a row only if those are not random.
CONSTANT_RUN = 4
# A decoder can ignore part of its key for one ciphertext, so several must agree.
WITNESSES = 4
FIRST_BLOCKS = 16
# Dependence is tested for this many bytes at a time.
GROUP = 4
PK_END_BYTES = 8192
HASHES = ("sha3_256", "sha3_512", "sha256", "sha384", "sha512")
MAX_CRASHES, HANG_SECONDS = 24, 20

Result = tuple[bool, bytes]


def runs(places: Iterable[int]) -> list[range]:
    groups = (list(run) for _, run in groupby(enumerate(sorted(places)), lambda pair: pair[1] - pair[0]))
    return [range(run[0][1], run[-1][1] + 1) for run in groups]


def named(places: Iterable[int]) -> str:
    found = [f"{run[0]} to {run[-1]}" for run in runs(places)]
    return "bytes " + ", ".join(found[:4]) + (" and more" if found[4:] else "")


class KeyBytes:
    """The places in the trial's sk that are `public`, that are `constant`, and that are `spare`.

    Spare bytes are those that a valid ciphertext's secret does not depend on. A build may crash or hang on
    a key that keypair would never make, which is no fault: such a call has the result None.
    """

    def __init__(self, trial: Trial) -> None:
        self._trial, self.sk = trial, trial.sample.sk
        self.other_sk = trial.other_pair[1] if trial.other_pair else None
        self.public = public_places(trial.sample.pk, self.sk)
        same = (place for place, byte in enumerate(self.other_sk or b"") if byte == self.sk[place])
        self.constant = {place for run in runs(same) if len(run) >= CONSTANT_RUN for place in run}
        self.spare: set[int] = set()
        self._noise = byte_changes.noise(random.Random(0), len(self.sk))
        self._found: set[int] = set()
        self._left = self._blocks()
        self._crashes = 0
        self._worker = self._start()

    def _start(self) -> Worker:
        worker = self._trial.start()
        worker.timeout = min(worker.timeout, HANG_SECONDS)
        return worker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self._worker.close()

    @property
    def complete(self) -> bool:
        return not self._left and self._crashes < MAX_CRASHES

    @property
    def random_spare(self) -> set[int]:
        return self.spare - self.constant

    def scrambled(self, places: Iterable[int], sk: bytes | None = None) -> bytes:
        changed = bytearray(sk or self.sk)
        for place in places:
            changed[place] ^= self._noise[place]
        return bytes(changed)

    def keeping(self, places: Iterable[int]) -> bytes:
        """Returns the other pair's sk, but with this one's bytes in these places."""
        mixed = bytearray(self.other_sk or self.sk)
        for place in places:
            mixed[place] = self.sk[place]
        return bytes(mixed)

    def results(self, exchange: Exchange, sk: bytes, wanted: Sequence[Change]) -> list[Result | None]:
        if not wanted or self._crashes >= MAX_CRASHES:
            return [None for _ in wanted]
        try:
            return list(byte_changes.decapsulate(self._worker, exchange, sk, wanted))
        except Fault:
            self._crashes += 1
            self._worker = self._start()
        if len(wanted) == 1:
            return [None]
        middle = len(wanted) // 2
        return self.results(exchange, sk, wanted[:middle]) + self.results(exchange, sk, wanted[middle:])

    def search(self, seconds: float) -> None:
        """Goes on looking for spare bytes."""
        worker = self._worker
        for blocks in self._trial.batches(worker, list(self._left), seconds, FIRST_BLOCKS):
            self._found |= self._ignored(blocks)
            del self._left[: len(blocks)]
            if self._worker is not worker:
                if self._crashes < MAX_CRASHES:
                    self.search(seconds)
                break
        for run in runs(self._found):
            for side in (range(run.start - 1, run.start - BLOCK, -1), range(run.stop, run.stop + BLOCK - 1)):
                for place in side:
                    inside = 0 <= place < len(self.sk) and place not in self.public
                    if not inside or not self._ignored([range(place, place + 1)]):
                        break
                    self._found.add(place)
        self.spare = {place for run in runs(self._found) if len(run) >= SECRET_BYTES for place in run}

    def affecting(self, change: Change, result: Result, places: list[int], enough: int) -> list[int]:
        """Returns those offsets of sk on which dec's result for a change depends, stopping after `enough`."""
        exchange = self._trial.sample.exchanges[0]
        if enough <= 0 or not places or self.results(exchange, self.scrambled(places), [change]) == [result]:
            return []
        if len(places) <= GROUP:
            return places
        middle = max(GROUP, len(places) // 2 // GROUP * GROUP)
        first = self.affecting(change, result, places[:middle], enough)
        # A decoder may correct for either half alone.
        return first + self.affecting(change, result, places[middle:], enough - len(first)) or places

    def _ignored(self, blocks: Sequence[range]) -> set[int]:
        for exchange in self._trial.sample.exchanges[:WITNESSES]:
            wanted = [Change(len(exchange.ct) + b.start, self._noise[b.start : b.stop]) for b in blocks]
            results = self.results(exchange, self.sk, wanted)
            blocks = [b for b, result in zip(blocks, results, strict=True) if result == (False, exchange.ss)]
        return {place for block in blocks for place in block}

    def _blocks(self) -> list[range]:
        """Cuts the secret parts into blocks. The ends of a stretch come first: a seed usually lies there."""
        blocks = [
            (min(start - run.start, run.stop - start - BLOCK), range(start, min(start + BLOCK, run.stop)))
            for run in runs(set(range(len(self.sk))) - self.public)
            for start in run[::BLOCK]
        ]
        return [block for _, block in sorted(blocks, key=lambda entry: entry[0])]


def public_places(pk: bytes, sk: bytes) -> set[int]:
    """Returns the offsets at which sk repeats pk, part of it or a usual hash of it."""
    # A matrix seed lies at one end.
    hashed = (pk, pk[:32], pk[-32:])
    digests = [hashlib.new(name, part).digest() for name in HASHES for part in hashed]
    digests += [shake(part).digest(64) for shake in (hashlib.shake_128, hashlib.shake_256) for part in hashed]
    parts = (pk[:PK_END_BYTES], pk[-PK_END_BYTES:], *digests)
    known = {part[at : at + BLOCK] for part in parts for at in range(len(part) - BLOCK + 1)}
    starts = (at for at in range(len(sk) - BLOCK + 1) if sk[at : at + BLOCK] in known)
    places = {place for run in runs(starts) for place in range(run.start, run.stop + BLOCK - 1)}
    if (copy := sk.find(pk)) >= 0:
        places.update(range(copy, copy + len(pk)))
    return places
