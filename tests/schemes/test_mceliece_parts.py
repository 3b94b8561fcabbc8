"""McEliece's building blocks, on the vectors' inner values and on inputs too rare for any seed."""

import json
import random
import struct
from hashlib import sha256, shake_256
from pathlib import Path

import pytest

from support import backends
from support.mceliece_model import SETS, Model, pack, unpack

HERE = Path(__file__).parent
VECTORS = json.loads((HERE / "data" / "mceliece.json").read_text())
QUICK = ("348864", "6960119")


def sets(names=SETS):
    parameters = [
        pytest.param(
            (name, backend),
            id=f"{name}/{backend}",
            marks=backends.marks(backend) if name in QUICK else [pytest.mark.full],
        )
        for name in names
        for backend in ("ref", "avx2", "avx512", "neon")
        if name in QUICK or not backends.emulated(backend)
    ]
    return pytest.mark.parametrize("build", parameters, indirect=True)


@pytest.fixture
def build(request):
    return request.param


@pytest.fixture
def call(build):
    name, backend = build
    with backends.built(
        f"mceliece-parts-{name}", backend, paths=(HERE / "mceliece_parts",)
    ).start() as worker:
        yield worker.call


@pytest.fixture
def model(build):
    return Model(build[0])


@sets()
def test_inner_values_of_the_first_record(build, call, model):
    steps = VECTORS[f"mceliece-{build[0]}"]["steps"]
    ordering, beta, _ = model.expand(bytes.fromhex(steps["attempt_deltas"][-1]))
    found, g = call("minimal-polynomial", pack(beta))
    assert (found, sha256(g).hexdigest()) == (1, steps["g_sha256"])

    pi = sorted(range(model.q), key=ordering.__getitem__)
    assert sha256(call("control-bits", pack(pi))[1]).hexdigest() == steps["controlbits_sha256"]

    weights = [0] * model.q
    for j in steps["error_positions"]:
        weights[pi[j]] = model.mul(1, model.evaluate_monic(unpack(g), model.point(pi[j])), -2)
    _, syndromes = call("power-sums", pack(weights))
    assert sha256(syndromes).hexdigest() == steps["syndromes_sha256"]

    found, sigma = call("recurrence", syndromes)
    assert (found, sha256(sigma + pack([1])).hexdigest()) == (1, steps["sigma_sha256"])


@sets()
def test_recurrences_whose_length_jumps(call, model):
    t, rng = model.t, random.Random(1)

    def noise(count):
        return [rng.randrange(1, model.q) for _ in range(count)]

    sequences = [[0] * zeros + noise(2 * t - zeros) for zeros in (0, 1, t // 2, t - 1, t, 2 * t - 1, 2 * t)]
    sequences += [noise(count) + [0] * (2 * t - count) for count in (1, t - 1, t, t + 1)]
    sequences += [[rng.randrange(2) for _ in range(2 * t)] for _ in range(6)]
    outcomes = set()
    for terms in sequences:
        expected = model.recurrence(terms)
        found, poly = call("recurrence", pack(terms))
        assert found == (len(expected) == t)
        if len(expected) <= t:
            assert unpack(poly) == [0] * (t - len(expected)) + expected
        outcomes.add(found)
    assert outcomes == {0, 1}


@sets()
def test_a_constant_has_no_goppa_polynomial(call, model):
    for constant in (0, 1, model.q - 1):
        assert call("minimal-polynomial", pack([constant] + [0] * (model.t - 1)))[0] == 0


@sets(["6960119"])
def test_nor_has_an_element_of_a_subfield(call, model):
    """F(y) = y^119 + y^8 + 1 is binary, so a trace from 2^119 elements to 2^17 has degree 17."""
    power, trace = random.Random(1).getrandbits(119), 0
    for step in range(119):
        trace ^= power if step % 17 == 0 else 0
        power = int("0".join(f"{power:b}"), 2)
        while high := power >> 119:
            power = power % 2**119 ^ high << 8 ^ high
    assert trace > 1
    assert call("minimal-polynomial", pack([trace >> i & 1 for i in range(119)]))[0] == 0
    assert call("minimal-polynomial", pack([0, 1] + [0] * 117)) == (1, pack([1] + [0] * 7 + [1] + [0] * 110))


@sets(QUICK)
def test_control_bits_of_orderly_permutations(call, model):
    """A rotation has the longest cycle that there can be."""
    items = list(range(model.q))
    for pi in (items, items[::-1], items[1:] + items[:1], [model.point(i) for i in items]):
        assert model.permutation(call("control-bits", pack(pi))[1]) == pi


@sets()
def test_elimination_finds_distant_pivots_and_singular_matrices(call, model):
    size, rng = -(-model.rows // 64) * 64, random.Random(1)

    def matrix(rows):
        return b"".join(row.to_bytes(size // 8, "little") for row in rows)

    identity = [1 << i for i in range(size)]
    triangular = [(rng.getrandbits(size) << 1 | 1) << i & 2**size - 1 for i in range(size)]
    for rows in (identity[::-1], triangular[::-1], rng.sample(triangular, size)):
        assert call("eliminate", matrix(rows)) == (1, matrix(identity))
    for lost in (0, 63, 64, size - 1):
        rows = [*triangular[:lost], triangular[1] ^ triangular[70], *triangular[lost + 1 :]]
        assert call("eliminate", matrix(rng.sample(rows, size)))[0] == 0


@sets()
def test_encoding_any_vector_while_hashing_any_length(call, model):
    rng, columns = random.Random(1), model.n - model.rows
    pk = b"".join(rng.getrandbits(columns).to_bytes(model.row_bytes, "little") for _ in range(model.rows))
    for length in (0, 135, 136, 137, 4 * 136, 2000):
        positions, message = rng.sample(range(model.n), model.n // 2), rng.randbytes(length)
        answer = call("encode", pk + model.vector(positions) + message)
        assert answer == (1, model.encode(pk, positions) + shake_256(message).digest(32))
    assert call("encode-anywhere", pk + model.vector(positions)) == (1, 64 * model.encode(pk, positions))
    for row in (0, 63, model.rows // 2, model.rows - 1) if columns % 8 else ():
        padded = bytearray(pk)
        padded[(row + 1) * model.row_bytes - 1] |= 0x80
        assert call("encode", bytes(padded) + bytes(model.n // 8 + 300))[0] == 0


@sets(["348864"])
@pytest.mark.parametrize(("kind", "code"), [("int32", "i"), ("uint32", "I"), ("int64", "q"), ("uint64", "Q")])
def test_sorting_any_length(call, kind, code):
    rng, values = random.Random(kind), 2 ** (8 * struct.calcsize(code))
    least = 0 if kind.startswith("u") else -values // 2
    extremes = [least + offset for offset in (0, 1, values // 2 - 1, values // 2, values - 1)]
    for length in [*range(140), 255, 256, 257, 761, 1277, 4095]:
        for items in (
            [least + rng.randrange(values) for _ in range(length)],
            rng.choices(extremes, k=length),
        ):
            layout = struct.Struct(f"<{length + 1}{code}")
            _, output = call(f"sort-{kind}", layout.pack(*items, least))
            assert list(layout.unpack(output)) == [*sorted(items), least]
