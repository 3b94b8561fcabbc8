"""Recovers the noise from a key pair of ML-KEM's form, where a slip in the sampler leaves no other trace."""

import hashlib
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kembench_harness.check.gates import hard_inputs
from kembench_harness.check.gates.hard_inputs import POLY_BYTES, SEED_BYTES, N, Q
from kembench_harness.check.trial import Trial
from kembench_harness.worker import Fault

Polys = NDArray[np.int64]
# The roots of FIPS 203, section 4.3: the NTT holds a polynomial modulo each X^2 - root.
ROOTS = np.array([pow(17, 2 * int(f"{index:07b}"[::-1], 2) + 1, Q) for index in range(N // 2)])
# Anything larger is no noise, so the key only looks like ML-KEM's.
LARGEST = 64
# ML-KEM's mean is 0 and its variance at least 1. Over two keys of rank 2, these are 6 standard errors off.
MAX_MEAN, MIN_VARIANCE = 0.25, 0.75
XOF_BYTES = 1008
# The roots of unity of the specifications, and the degree of the NTT's factors.
NTT = {3329: (17, 2), 7681: (62, 1)}


def secrets(keys: Sequence[bytes], q: int, rank: int) -> Polys | None:
    """Returns a row of centred coefficients for each sk, or None if they are too short."""
    if len(keys[0]) < (size := N * rank * q.bit_length() // 8):
        return None
    return _coefficients(_fields(b"".join(key[:size] for key in keys), q), q).reshape(len(keys), -1)


def check(trial: Trial) -> str:
    """Returns a note if the noise is narrower than ML-KEM's or lopsided. Raises `Fault` if it repeats."""
    rank = hard_inputs.rank(trial.sample.pk)
    if not rank or len(trial.sample.sk) < rank * POLY_BYTES or not trial.other_pair:
        return ""
    first, second = (_noise(rank, *pair) for pair in ((trial.sample.pk, trial.sample.sk), trial.other_pair))
    seen: dict[bytes, str] = {}
    notes = []
    for name, where in (("s", "secret in sk"), ("e", "error in pk")):
        both = np.concatenate([first[name], second[name]])
        if np.abs(both).max() > LARGEST:
            break
        for index, poly in enumerate(both):
            own = f"{name}[{index % rank}] of {'one' if index < rank else 'another'} key"
            if (earlier := seen.setdefault(poly.tobytes(), own)) != own:
                raise Fault(f"parts of the secret key repeat: the noise {earlier} equals {own}")
        if abs(both.mean()) > MAX_MEAN or both.var() < MIN_VARIANCE:
            notes.append(
                f"The {where} does not have ML-KEM's noise distribution: its coefficients run from "
                f"{both.min()} to {both.max()}, with mean {both.mean():.1f} and variance {both.var():.2f}."
            )
    return next(iter(notes), "")


def _noise(rank: int, pk: bytes, sk: bytes) -> dict[str, Polys]:
    """Returns s, and e = t - A s for the matrix of FIPS 203."""
    s, t = (_fields(key[: rank * POLY_BYTES]).reshape(rank, -1, 2) for key in (sk, pk))
    rho = pk[-SEED_BYTES:]
    a = np.array([[_uniform(rho + bytes([j, i])) for j in range(rank)] for i in range(rank)])
    even = a[..., 0] * s[..., 0] + a[..., 1] * s[..., 1] * ROOTS
    odd = a[..., 0] * s[..., 1] + a[..., 1] * s[..., 0]
    return {"s": _coefficients(s, Q), "e": _coefficients(t - np.stack([even, odd], -1).sum(axis=1) % Q, Q)}


def _fields(data: bytes, q: int = Q) -> Polys:
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    return bits.reshape(-1, q.bit_length()) @ (1 << np.arange(q.bit_length()))


def _uniform(seed: bytes) -> Polys:
    candidates = _fields(hashlib.shake_128(seed).digest(XOF_BYTES))
    return candidates[candidates < Q][:N].reshape(-1, 2)


def _coefficients(transformed: Polys, q: int) -> Polys:
    """Returns the centred coefficients of polynomials in the NTT domain, a row for each."""
    degree = NTT[q][1]
    # Doubles hold these sums exactly, and multiply faster than integers.
    product = _inverse_ntt(q) @ transformed.reshape(-1, N // degree, degree).astype(float)
    return np.reshape((product.astype(np.int64) + q // 2) % q - q // 2, (-1, N))


@cache
def _inverse_ntt(q: int) -> NDArray[np.float64]:
    root, degree = NTT[q]
    count = N // degree
    exponents = np.array([2 * int(f"{i:0{count.bit_length() - 1}b}"[::-1], 2) + 1 for i in range(count)])
    scaled_powers = np.array([pow(root, -i, q) * pow(count, -1, q) % q for i in range(2 * count)], float)
    return scaled_powers[np.outer(np.arange(count), exponents) % (2 * count)]
