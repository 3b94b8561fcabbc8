"""Each leaf against the model and against its twin in another back end, at the ends of its range too."""

import hashlib
import runpy
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from kembench_harness.host import machine
from support import backends
from support import lattice_model as model
from support.lattice import both_ways, call, coefficients, start, word

N = 256
WIDTHS = {3329: (1, 4, 5, 10, 11), 7681: (1, 3, 11)}
ETAS = {3329: (2, 3), 7681: (3, 4, 5)}
EVERY_INT16 = np.arange(-(1 << 15), 1 << 15).reshape(N, N)
# Back ends that reduce alike, and so agree value for value, each with the last feature that it needs.
TWINS = {
    "ref": {"avx2": "avx2", "avx512": "avx512bw", "skylake": "avx512bw"},
    "neon": {"neon-sha3": "sha3"},
}

each_ring = pytest.mark.parametrize("q", WIDTHS)


@pytest.fixture
def rng():
    return np.random.default_rng(203)


@pytest.fixture(params=[pytest.param(name, marks=backends.marks(name)) for name in TWINS])
def leaf(request, q, sanitize):
    """Calls a back end and those of its twins that can run, and gives the answer on which they must agree."""
    with ExitStack() as stack:
        names = [request.param] + [
            twin
            for twin, feature in TWINS[request.param].items()
            if backends.emulated(twin) or feature in machine.features()
        ]
        workers = [stack.enter_context(start(f"probe-leaves-{q}", name, sanitize)) for name in names]

        def agreed(function, *parts):
            first, *others = (call(worker, function, *parts) for worker in workers)
            assert all(other == first for other in others), f"the back ends differ in {function}"
            return first

        yield agreed


def extremes(rng, low, high):
    """Polynomials within [low, high], most of them made of its ends."""
    index = np.arange(N)
    for bit in range(9):
        yield np.where(index >> bit & 1, low, high)
        yield np.where(index >> bit & 1, high, low)
    for _ in range(40):
        yield rng.choice([low, high], N)
        yield rng.integers(low, high + 1, N)


def byte_strings(rng, length):
    return [bytes(length), b"\xff" * length, *(rng.bytes(length) for _ in range(60))]


@each_ring
@both_ways
def test_ntt(leaf, q, rng):
    for f in extremes(rng, -q, q):
        got = coefficients(leaf("ntt", f))
        assert np.array_equal(got % q, model.ring(q).ntt(f))
        assert abs(got).max() < 22000


@each_ring
@both_ways
def test_inverse_ntt(leaf, q, rng):
    # Equal coefficients make the sums grow fastest; the values near the ends scale to the largest.
    constants = (np.full(N, value) for value in (*range(32767, 29000, -7), *range(-32768, -29000, 7)))
    for f in (*extremes(rng, -32768, 32767), *constants):
        got = coefficients(leaf("intt", f))
        assert np.array_equal(got % q, model.ring(q).intt(f))
        assert abs(got).max() < 2 * q


@each_ring
@both_ways
def test_dot_product(leaf, q, rng):
    for a, b in zip(extremes(rng, -21999, 21999), extremes(rng, -32768, 32767), strict=True):
        for count in (1, 2, 3, 4):
            for left in ([a] * count, [rng.permutation(a) for _ in range(count)]):
                right = [np.roll(b, 2 * i) for i in range(count)]
                got = coefficients(leaf("dot", *(f for pair in zip(left, right, strict=True) for f in pair)))
                assert np.array_equal(got % q, model.ring(q).dot(left, right))
                assert abs(got).max() < 13000


@each_ring
@both_ways
def test_product_written_in_parts(leaf, q, rng):
    ring = model.ring(q)
    for ends in range(128, 256):
        a, b = rng.integers(0, q, (2, N))
        assert leaf("parts", ends, a, b) == model.encode(ring.dot([a], [b]), ring.bits)


@each_ring
@both_ways
def test_compression_and_encoding_of_every_value(leaf, q, rng):
    ring = model.ring(q)
    for f in rng.permutation(EVERY_INT16.ravel()).reshape(N, N):
        assert leaf("compress", ring.bits, f) == model.encode(f % q, ring.bits)
        for d in WIDTHS[q]:
            assert leaf("compress", d, f) == ring.compress(f, d)


@each_ring
@both_ways
def test_decompression_and_decoding_of_every_field(leaf, q, rng):
    ring = model.ring(q)
    for d in (*WIDTHS[q], ring.bits):
        every = model.pieces(model.encode(np.arange(max(N, 1 << d)) % (1 << d), d), 32 * d)
        for data in (*every, *byte_strings(rng, 32 * d)):
            expected = model.decode(data, d) if d == ring.bits else ring.decompress(data, d)
            assert np.array_equal(coefficients(leaf("decompress", d, data)), expected)


@each_ring
@both_ways
def test_noise_of_every_field(leaf, q, rng):
    for eta in ETAS[q]:
        every = model.pieces(model.encode(np.arange(1024) % 4**eta, 2 * eta), 64 * eta)
        for data in (*every, *byte_strings(rng, 64 * eta)):
            assert np.array_equal(coefficients(leaf("noise", eta, data)), model.noise(data, eta))


@each_ring
@both_ways
def test_rejection_sampling(leaf, q, rng):
    field = 12 if q == 3329 else 16
    every_pattern = np.where(model.decode(bytes(range(256)), 1), rng.integers(0, q, 2048), q)
    streams = [(0, piece) for piece in model.pieces(model.encode(every_pattern, field), 168)]
    for count in (0, 1, 143, 144, 145, 176, 177, 239, 240, 241, 255):
        for length in (0, 6, 18, 24, 30, 66, 162, 168, 174, 510, 672):
            streams += [(count, data) for data in (bytes(length), b"\xff" * length, rng.bytes(length))]
            streams.append((count, model.encode(rng.choice([q - 1, q], 8 * length // field), field)))
    for count, data in streams:
        expected = np.concatenate([np.zeros(count), model.ring(q).uniform(data)])[:N]
        assert np.array_equal(coefficients(leaf("uniform", count, data)), expected)


@pytest.mark.parametrize("q", [3329])
@both_ways
def test_sponge_in_pieces(leaf, rng):
    for length in range(345):
        data, piece = rng.bytes(length), int(rng.integers(1, 256))
        assert leaf("sponge", 168, 0x1F, piece, data) == hashlib.shake_128(data).digest(500)
        assert leaf("sponge", 136, 0x1F, piece, data) == hashlib.shake_256(data).digest(500)
        assert leaf("sponge", 72, 0x06, piece, data)[:64] == hashlib.sha3_512(data).digest()


@pytest.mark.parametrize("q", [3329])
@both_ways
def test_hashes_sharing_lanes(leaf, rng):
    functions = (
        lambda data: hashlib.sha3_256(data).digest(),
        lambda data: hashlib.sha3_512(data).digest(),
        lambda data: hashlib.shake_256(data).digest(32),
        lambda data: hashlib.shake_256(data).digest(96),
    )
    lengths = [0, 1, 71, 72, 73, 135, 136, 137, 272, 407, 408, 544, 1184, 1600]
    for count in [*range(1, 33)] * 3:
        jobs = [(int(rng.integers(4)), rng.bytes(rng.choice(lengths))) for _ in range(count)]
        got = leaf("hashes", *(part for kind, data in jobs for part in (kind, word(len(data)), data)))
        assert model.pieces(got, 96) == [functions[kind](data).ljust(96, b"\0") for kind, data in jobs]


def test_tables_are_what_their_generator_writes():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "lattice_tables.py"))
    for path, text in generator["headers"]().items():
        assert path.read_text() == text, "run scripts/lattice_tables.py"


def test_keccak_rounds_are_what_their_generator_writes():
    root = Path(__file__).parents[2]
    written = runpy.run_path(str(root / "scripts" / "keccak_avx512.py"))["header"]()
    assert (root / "implementations/common/keccak_avx512_rounds.h").read_text() == written
