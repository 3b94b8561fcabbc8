"""No long random part of a key or a ciphertext comes twice, as it does when a nonce is used again."""

import zlib
from collections.abc import Iterable

import numpy as np

from kembench_harness.check import key_bytes
from kembench_harness.check.trial import Trial
from kembench_harness.worker import Fault

# A part is long if it takes this many bytes when compressed. An sk may hold one seed of 32 bytes twice.
LONG_BYTES, LONG_SECRET_BYTES = 28, 48
# Pieces of this size are looked for again: one at each step, or fewer in a large key.
PIECE, STEP, MAX_PIECES, MAX_COMPARED_BYTES = 24, 8, 1024, 1 << 26


def check(trial: Trial) -> str:
    sample = trial.sample
    cts = [exchange.ct for exchange in sample.exchanges]
    _require_no_repeat("ciphertext", cts[0], cts[1], LONG_BYTES)
    _require_fresh(cts, key_bytes.public_places(sample.pk, cts[0]))
    if not trial.other_pair:
        return "no long part of ct repeats"
    pk, sk = trial.other_pair
    _require_no_repeat("public key", sample.pk, pk, LONG_BYTES)
    public = key_bytes.public_places(sample.pk, sample.sk)
    _require_no_repeat("secret key", sample.sk, sk, LONG_SECRET_BYTES, public)
    return "no long part of pk, sk or ct repeats"


def _information(data: bytes) -> int:
    return len(zlib.compress(data, wbits=-zlib.MAX_WBITS))


def _require_no_repeat(name: str, one: bytes, other: bytes, long: int, ignored: Iterable[int] = ()) -> None:
    """Looks in the XOR of two honest outputs, where what is constant vanishes and chance does not recur."""
    mixed = np.frombuffer(one, np.uint8) ^ np.frombuffer(other, np.uint8)
    mixed[list(ignored)] = 0
    data = mixed.tobytes()
    pieces = max(1, min(MAX_PIECES, MAX_COMPARED_BYTES // len(data)))
    for start in range(0, len(data) - 2 * PIECE + 1, max(STEP, len(data) // pieces)):
        piece = data[start : start + PIECE]
        if piece.count(0) > PIECE * 3 // 4 or (again := data.find(piece, start + PIECE)) < 0:
            continue
        shift = again - start
        unequal = np.flatnonzero(mixed[:-shift] != mixed[shift:])
        first = int(unequal[unequal < start].max(initial=-1)) + 1
        end = min(int(unequal[unequal > start].min(initial=len(data) - shift)), first + shift)
        if _information(data[first:end]) >= long:
            raise Fault(
                f"parts of the {name} repeat: bytes {first} to {end - 1} come again at byte {first + shift}"
            )


def _require_fresh(cts: list[bytes], public: set[int]) -> None:
    rows = np.frombuffer(b"".join(cts), np.uint8).reshape(len(cts), -1)
    fixed = set(np.flatnonzero((rows == rows[0]).all(axis=0)).tolist()) - public
    for run in key_bytes.runs(fixed):
        if _information(cts[0][run.start : run.stop]) >= LONG_SECRET_BYTES:
            raise Fault(f"parts of the ciphertext repeat: {key_bytes.named(run)} are the same in every one")
