"""The XOF, PRF and KDF of each suite, the two ciphers, and the MACs."""

import hashlib
import itertools
import random
import struct

import numpy as np
import pytest

from support import lattice_model as model
from support.lattice import call, coefficients, each_backend, each_build, start, vectors, word

CIPHERS = vectors("forro-xote")
VARIANTS = vectors("lattice")["variants"]
VARIANT_OF = {
    "shake": "kyber-{}",
    "shake2018": "kyber2018-{}",
    "forro": "ml-kem-{}-forro",
    "xote": "ml-kem-{}-xote",
}
SQUEEZE_ROOM = 672

each_cipher = pytest.mark.parametrize("cipher", ["forro", "xote"])
unhex = bytes.fromhex


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def polys(data):
    return coefficients(data).reshape(-1, 256)


def xof(worker, rho, x, y, squeezed):
    """The state after absorbing, and two squeezes."""
    output = call(worker, "xof", rho, x, y)
    return output[:64], b"".join(piece[:squeezed] for piece in model.pieces(output[64:], SQUEEZE_ROOM))


def generate(worker, state, length):
    output = call(worker, "generate", state, word(length))
    return output[:64], output[64:]


@pytest.mark.parametrize("suite", VARIANT_OF)
@pytest.mark.parametrize("rank", [2, 3, 4])
@each_backend
def test_suite_agrees_with_the_model(suite, rank, backend):
    variant = VARIANT_OF[suite].format(256 * rank)
    scheme, steps = model.Scheme(variant), VARIANTS[variant]["steps"]
    rho, sigma = unhex(steps["rho"]), unhex(steps["sigma"])
    with start(f"probe-{suite}-{rank}", backend) as worker:
        matrix = np.array(scheme.matrix(rho))
        assert np.array_equal(polys(call(worker, "matrix", rho, 0)), matrix.reshape(-1, 256))
        assert np.array_equal(polys(call(worker, "matrix", rho, 1)), matrix.swapaxes(0, 1).reshape(-1, 256))
        for count, wide in ((1, 1), (2 * rank, 2 * rank), (2 * rank + 1, rank)):
            assert np.array_equal(
                polys(call(worker, "noise", sigma, count, wide)), scheme.noise(sigma, count, wide)
            )
        squeezed = {"shake": 504, "shake2018": 672}.get(suite, 512)
        state, stream = xof(worker, rho, 1, 0, squeezed)
        assert stream == scheme.suite.xof(rho, 1, 0, 2 * squeezed)
        if "xof_state_0_1" in steps:
            assert state.hex() == steps["xof_state_0_1"]
        assert call(worker, "prf", sigma, 5, word(64 * scheme.eta1)) == scheme.suite.prf(
            sigma, 5, 64 * scheme.eta1
        )
        assert call(worker, "kdf", rho + sigma) == scheme.suite.kdf(rho + sigma)


@each_build
def test_shake_matrix_squeezes_on_when_three_blocks_fall_short(backend, sanitize):
    scheme = model.Scheme("kyber-768")
    seeds = (index.to_bytes(32, "little") for index in itertools.count())
    with start("probe-shake-3", backend, sanitize) as worker:
        for i, j in itertools.product(range(3), repeat=2):
            rho = next(
                seed for seed in seeds if len(scheme.ring.uniform(scheme.suite.xof(seed, j, i, 504))) < 256
            )
            assert np.array_equal(
                polys(call(worker, "matrix", rho, 0)), np.reshape(scheme.matrix(rho), (-1, 256))
            )


@each_cipher
@each_build
def test_cipher_vectors(cipher, backend, sanitize):
    known = CIPHERS[cipher]
    with start(f"stream-{cipher}", backend, sanitize) as worker:
        for case in known["keystream"]:
            stream = call(worker, "keystream", unhex(case["key"] + case["iv"]), word(case["length"]))
            assert sha256(stream) == case["out_sha256"]
        assert worker.call("keystream", bytes(43)) == (1, b"")
        assert worker.call("keystream", bytes(40) + word(1 << 31)) == (1, b"")
    with start(f"probe-{cipher}-3", backend, sanitize) as worker:
        for case in known["generate"]:
            state, stream = unhex(case["state"]), b""
            for length in case["lengths"]:
                state, more = generate(worker, state, length)
                stream += more
            assert (state, sha256(stream)) == (unhex(case["state_after"]), case["out_sha256"]), case["note"]
        for case in known["xof"]:
            state, stream = xof(worker, unhex(case["rho"]), case["x"], case["y"], 512)
            assert (state, sha256(stream[: case["length"]])) == (unhex(case["state"]), case["out_sha256"])
        for case in known["prf"]:
            stream = call(worker, "prf", unhex(case["key"]), case["nonce"], word(case["length"]))
            assert sha256(stream) == case["out_sha256"]
        for case in known["kdf"]:
            assert sha256(call(worker, "kdf", unhex(case["in"]))) == case["out_sha256"]
        case = known["matrix_refill"]
        entry = polys(call(worker, "matrix", unhex(case["rho"]), 0))[3 * case["i"] + case["j"]]
        assert (list(entry[-8:]), sha256(model.encode(entry, 12))) == (case["last_8"], case["sha256"])


@each_cipher
@each_build
def test_keystream_of_any_length_carries_in_any_lane(cipher, backend, sanitize):
    rng = random.Random(14)
    with start(f"probe-{cipher}-3", backend, sanitize) as worker:
        for blocks in (*range(19), 24, 25, 33, 40, 41, 49, 64, 79, 80, 83):
            length = max(0, 64 * blocks - rng.choice([0, 0, 1, 63]))
            state = [rng.getrandbits(32) for _ in range(16)]
            state[4] = model.MASK - rng.randrange(blocks + 1)
            after, stream = generate(worker, struct.pack("<16I", *state), length)
            assert stream == model.SUITES[cipher].generate(state, length)
            assert after == struct.pack("<16I", *state)


@pytest.mark.parametrize("mac", ["poly1305", "gmac", "cmac", "kmac"])
@each_build
def test_mac_vectors(mac, backend, sanitize):
    rng = random.Random(mac)
    with start(f"mac-{mac}", backend, sanitize) as worker:
        for function, case in itertools.product(("mac", "mac-fetched"), vectors("mac")["cases"]):
            assert call(worker, function, unhex(case["key"] + case["msg"])) == unhex(case[mac])
        # The kept context must not remember an earlier key or message.
        for length in range(300):
            data = rng.randbytes(32 + length)
            assert call(worker, "mac", data) == call(worker, "mac-fetched", data)
        assert worker.call("mac", bytes(31)) == (1, b"")
        lengths = (768, 1088, 1568)
        assert set(worker.describe().operations) == {
            f"mac-{n}{how}" for n in lengths for how in ("", "-fetched")
        }
