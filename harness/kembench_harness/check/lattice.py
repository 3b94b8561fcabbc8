"""The failure probability and the hardness that follow from a lattice KEM's parameters."""

import functools
import math
from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

N = 256
# Bits of work for each unit of the block size, by the best known sieves.
CLASSICAL_SIEVE, QUANTUM_SIEVE = 0.292, 0.265
# The tails that are kept, as powers of two: enough for most sets, and then all that a double can hold.
DEPTHS = (-300, -1000)
# What was cut off is this many bits below a result that counts.
MARGIN = 40

# The chances of the integers from -n to n.
Law = NDArray[np.float64]


class Parameters(NamedTuple):
    """A width of all the bits of q stands for no compression."""

    q: int
    rank: int
    eta1: int
    eta2: int
    du: int
    dv: int
    dt: int

    @classmethod
    def among(cls, facts: Mapping[str, int]) -> Self | None:
        """Returns the parameters that a build of the lattice core reports, or None for any other build."""
        values = [facts.get(f"lattice-{name}", 0) for name in cls._fields]
        plausible = values[0] in (3329, 7681) and all(1 <= value <= 13 for value in values[1:])
        return cls(*values) if plausible else None


@functools.cache
def estimates(parameters: Parameters) -> dict[str, float]:
    block = block_size(parameters)
    return {
        "failure_log2": round(failure_log2(parameters), 2),
        "core_svp_classical": math.floor(CLASSICAL_SIEVE * block),
        "core_svp_quantum": math.floor(QUANTUM_SIEVE * block),
    }


def failure_log2(parameters: Parameters) -> float:
    """Returns log2 of the bound on a failed decryption, by Theorem 1 of the Kyber paper, or -960 if less."""
    q, rank, eta1, eta2, du, dv, dt = parameters
    secret, noise = binomial(eta1), binomial(eta2)
    # One term each of (e + c_t) r and s (e1 + c_u).
    term = np.convolve(
        _product(np.convolve(secret, _rounding(q, dt)), secret),
        _product(secret, np.convolve(noise, _rounding(q, du))),
    )
    for depth in DEPTHS:
        error = np.convolve(_sum_of(N * rank, term, 2.0**depth, q), np.convolve(noise, _rounding(q, dv)))
        chance = N * float(error[np.abs(_values(error)) > q / 4].sum())
        if chance > 2.0 ** (depth + MARGIN):
            return math.log2(min(chance, 1))
    return DEPTHS[-1] + MARGIN


def block_size(parameters: Parameters) -> int:
    """Returns the least block size with which the primal attack finds the secret."""
    unknowns = N * parameters.rank
    samples = np.arange(1, unknowns + N + 1)
    dimension = unknowns + samples + 1

    def succeeds(block: int) -> bool:
        root_hermite = math.log((math.pi * block) ** (1 / block) * block / (2 * math.pi * math.e)) / (
            2 * block - 2
        )
        last_vector = (2 * block - dimension - 1) * root_hermite + samples / dimension * math.log(
            parameters.q
        )
        return bool(math.log(parameters.eta1 / 2 * block) / 2 <= last_vector.max())

    # The formula holds from a block size of about 50 on.
    return bisect_left(range(2 * unknowns), True, lo=50, key=succeeds)


def binomial(eta: int) -> Law:
    """Returns the centred binomial distribution."""
    return np.array([math.comb(2 * eta, ones) / 4**eta for ones in range(2 * eta + 1)])


def _values(law: Law) -> NDArray[np.int64]:
    return np.arange(len(law)) - len(law) // 2


def _law(values: NDArray[np.int64], chances: Law) -> Law:
    widest = int(np.abs(values).max())
    law: Law = np.bincount(values.ravel() + widest, chances.ravel(), 2 * widest + 1).astype(float)
    return law


def _rounding(q: int, width: int) -> Law:
    """The error of compressing a uniform residue and decompressing it."""
    if width >= q.bit_length():
        return np.ones(1)
    residues = np.arange(q)
    fields = ((residues << width) + q // 2) // q
    return _law((fields * q + (1 << width - 1) >> width) - residues, np.full(q, 1 / q))


def _product(first: Law, second: Law) -> Law:
    return _law(np.outer(_values(first), _values(second)), np.outer(first, second))


def _sum_of(count: int, law: Law, negligible: float, q: int) -> Law:
    """Convolves directly, since an FFT loses the tails. A sum beyond q has failed, and is counted at q."""
    if count == 1:
        return _law(_values(law).clip(-q, q), law)
    half = _sum_of(count // 2, law, negligible, q)
    whole = np.convolve(np.convolve(half, half), law) if count % 2 else np.convolve(half, half)
    kept = whole > negligible
    return _law(_values(whole)[kept].clip(-q, q), whole[kept])
