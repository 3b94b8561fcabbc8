"""A scheme that claims IND-CCA rejects a ciphertext in which a field is raised by its modulus.

Honest ciphertexts show where such fields are: a number that ends at a field's top bit never comes near its
largest value. A wrong guess does no harm, since no other ciphertext at all may give the same secret.
"""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kembench_harness.check import byte_changes
from kembench_harness.check.byte_changes import Change
from kembench_harness.check.subject import Covered
from kembench_harness.check.trial import Exchange, Trial
from kembench_harness.worker import Fault, Worker

Order = Literal["little", "big"]
# With the fewest ciphertexts a modulus shows if it is 5% below a power of two, and with the most at 1.2%.
LEAST_HONEST, MOST_HONEST, HONEST_BYTES = 256, 1024, 1 << 20
HONEST_SECONDS, LONG_HONEST_SECONDS, TRIES_SECONDS = 0.03, 0.2, 1.0
FIRST_SEED = 10_000
# Of uniform bits, a number stays below a bound by chance this rarely.
CHANCE = 1e-5
MIN_FIELDS, MAX_MODULI = 4, 12
# A number is read from four bytes, so at least 25 bits lie below any top bit.
MIN_WIDTH, USUAL_WIDTH, MAX_WIDTH = 4, 16, 25
# For each width that the fields may have. All fields are tried if their spacing and modulus are plain.
TRIES, MAX_FIELDS = 16, 1024


class Try(NamedTuple):
    """`modulus` is added to the number whose lowest bit is `low`, with ct read as one integer."""

    exchange: Exchange
    order: Order
    low: int
    width: int
    modulus: int

    def changed(self) -> bytes:
        ct = self.exchange.ct
        total = int.from_bytes(ct, self.order) + (self.modulus << self.low)
        return (total % (1 << 8 * len(ct))).to_bytes(len(ct), self.order)


def check(trial: Trial) -> Covered:
    with trial.start() as worker:
        honest = _honest(trial, worker)
        tries = [one for order in ("little", "big") for one in _tries(honest, order)]
        done = 0
        for batch in trial.batches(worker, tries, TRIES_SECONDS):
            _require_rejected(worker, trial.sample.sk, batch)
            done += len(batch)
    reached = f"{done:,} of {len(tries):,} changes" if done < len(tries) else ""
    if len(honest) < LEAST_HONEST:
        reached = f"{len(honest)} of {LEAST_HONEST} ciphertexts"
    found = (
        f"{done:,} with a modulus added to a field are rejected"
        if tries
        else "none has a field with a modulus"
    )
    return Covered(f"of {len(honest):,} ciphertexts, {found}", reached)


def _require_rejected(worker: Worker, sk: bytes, tries: list[Try]) -> None:
    # Each is a change to a blank ciphertext, so that one request serves them all.
    blank = Exchange(*(bytes(len(part)) for part in tries[0].exchange))
    results = byte_changes.decapsulate(worker, blank, sk, [Change(0, one.changed()) for one in tries])
    for one, result in zip(tries, results, strict=True):
        if result == (False, one.exchange.ss):
            where = Change(0, Change(0, one.changed()).of(one.exchange.ct))
            raise Fault(
                f"claims IND-CCA, but dec gives the same ss when the modulus {one.modulus} is added to a "
                f"field of ct ({one.width} bits, in {where})"
            )


def _honest(trial: Trial, worker: Worker) -> list[Exchange]:
    ct, ss = map(len, trial.sample.exchanges[0])
    seeds = range(FIRST_SEED, FIRST_SEED + min(MOST_HONEST, max(LEAST_HONEST, HONEST_BYTES // ct)))
    found = []
    for batch in trial.batches(worker, seeds, HONEST_SECONDS, LEAST_HONEST, LONG_HONEST_SECONDS):
        [reply] = worker.request("encapsulations", trial.sample.pk, batch[0], len(batch))
        found += [
            Exchange(reply[at : at + ct], reply[at + ct : at + ct + ss])
            for at in range(0, len(reply), ct + ss)
        ]
    return found


def _tries(honest: list[Exchange], order: Order) -> Iterator[Try]:
    """Yields changes that would be second encodings if the fields are packed in this byte order."""
    cts = np.frombuffer(b"".join(ct for ct, _ in honest), np.uint8).reshape(len(honest), -1)
    padded = np.pad(cts if order == "little" else cts[:, ::-1], ((0, 0), (3, 0)))
    # For each byte of each ct, the 32 bits that end with it.
    words = np.ndarray(cts.shape, "<u4", padded.data, strides=(padded.shape[1], 1)).copy()
    # For each bit, the largest number that has it as its top bit.
    peaks = np.stack([(words << np.uint32(7 - bit)).max(axis=0) for bit in range(8)], axis=1).ravel()
    for tops in islice(_alike(peaks, len(honest)), MAX_MODULI):
        spacing = Counter(b - a for a, b in pairwise(tops)).most_common(1)[0][0]
        for width in range(MIN_WIDTH, max(USUAL_WIDTH, min(spacing, MAX_WIDTH)) + 1):
            moduli = _moduli(int(peaks[tops].max()) >> 32 - width, len(tops) * len(honest), width == spacing)
            fields = [top for top in tops if top + 1 >= width]
            if not moduli or not fields:
                continue
            count = MAX_FIELDS if width == spacing and len(moduli) == 1 else math.ceil(TRIES / len(moduli))
            for index in byte_changes.spread(len(fields))[:count]:
                top = fields[index]
                # The ciphertext with the smallest value there has most room for the sum.
                smallest = honest[int((words[:, top // 8] << np.uint32(7 - top % 8)).argmin())]
                yield from (Try(smallest, order, top + 1 - width, width, modulus) for modulus in moduli)


def _alike(peaks: NDArray[np.uint32], samples: int) -> Iterator[list[int]]:
    """Yields the top bits of fields that seem to share a modulus, the largest group first."""
    near = CHANCE ** (1 / samples)
    left = np.flatnonzero((peaks < near * 2**32) & (peaks >= 2**31))
    groups = []
    while len(left):
        close = peaks[left] >= near * peaks[left].max()
        groups.append(left[close].tolist())
        left = left[~close]
    return (group for group in sorted(groups, key=len, reverse=True) if len(group) >= MIN_FIELDS)


def _moduli(largest: int, samples: int, likely: bool) -> list[int]:
    """Returns the primes that could bound these samples. At a likely width, the least bound counts too."""
    bounds = range(largest + 1, largest + 2 + int(-math.log(CHANCE) * largest / samples))
    prime = (q for q in bounds if all(q % factor for factor in range(2, math.isqrt(q) + 1)))
    return list(dict.fromkeys([*islice(prime, TRIES), *([largest + 1] if likely else [])]))
