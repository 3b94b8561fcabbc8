"""Our own MACs and X25519 beside independent ones, at the edges of their arithmetic."""

import random
import runpy
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import cmac
from cryptography.hazmat.primitives.ciphers import aead, algorithms

from kembench_harness.host import machine
from kembench_harness.worker.randomness import Script
from support import backends
from support.hybrid_model import BASE, x25519
from support.lattice import both_ways, call

PRIME = 2**130 - 5
CLAMP = 0x0FFFFFFC0FFFFFFC0FFFFFFC0FFFFFFF
P = 2**255 - 19
ORDER_8 = (
    0x00B8495F16056286FDB1329CEB8D09DA6AC49FF1FAE35616AEB8413B7C7AEBE0,
    0x57119FD0DD4E22D8868E1C58C45C44045BEF839C55B1D0B1248C50A3BC959C5F,
)
# A back end, with the optional features to hide.
X86 = ["avx2", "avx512", "avx512 avx512ifma"]
GMAC = ["avx2", "avx2 vpclmulqdq", "avx512", "avx512 vpclmulqdq"]


@pytest.fixture
def start(monkeypatch):
    def start(variant, build, sanitize=False):
        backend, _, hidden = build.partition(" ")
        if not hidden:
            return backends.built(variant, backend, sanitize).start()
        if hidden not in machine.features():
            pytest.skip(f"this CPU lacks {hidden}")
        monkeypatch.setenv("KEMBENCH_WITHOUT", hidden)
        return backends.built.__wrapped__(variant, backend, sanitize).start()

    return start


def poly1305(key, message):
    r, total = int.from_bytes(key[:16], "little") & CLAMP, 0
    for at in range(0, len(message), 16):
        total = (total + int.from_bytes(message[at : at + 16] + b"\1", "little")) * r % PRIME
    return ((total + int.from_bytes(key[16:], "little")) % 2**128).to_bytes(16, "little")


def gmac(key, message):
    return aead.AESGCM(key).encrypt(bytes(12), b"", message)


def aes_cmac(key, message):
    state = cmac.CMAC(algorithms.AES(key))
    state.update(message)
    return state.finalize()


# With a key, message and tag from RFC 8439, the GCM specification and SP 800-38B.
MACS = {
    "poly1305": (
        poly1305,
        "85d6be7857556d337f4452fe42d506a80103808afb0db2fd4abff6af4149f51b",
        b"Cryptographic Forum Research Group".hex(),
        "a8061dc1305136c6c22b8baf0c0127a9",
    ),
    "gmac": (gmac, "00" * 32, "", "530f8afbc74536b9a963b4f1c4cb738b"),
    "cmac": (
        aes_cmac,
        "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4",
        "6bc1bee22e409f96e93d7e117393172a",
        "28a7023f452e8f82bd4bf28d8c37c35c",
    ),
}


@both_ways
@pytest.mark.parametrize(
    ("mac", "build"), [*(("poly1305", b) for b in X86), *(("gmac", b) for b in GMAC), ("cmac", "avx2")]
)
def test_a_mac_at_every_length(start, mac, build, sanitize):
    (model, *published), draw = MACS[mac], random.Random(mac)
    key, message, tag = map(bytes.fromhex, published)
    with start(f"mac-{mac}", build, sanitize) as worker:
        assert call(worker, "mac", key, message) == tag
        for length in (*range(420), 1088, 1568, 5000):
            key, message = draw.randbytes(32), draw.randbytes(length)
            assert call(worker, "mac", key, message) == model(key, message), length


@both_ways
@pytest.mark.parametrize("build", X86)
def test_poly1305_carries_and_reduces_fully(start, build, sanitize):
    ones = b"\xff" * 16
    # With r = 1, three blocks sum to each of the numbers around the prime.
    cases = [(b"\1".ljust(32, b"\0"), (2**128 - n).to_bytes(16, "little") + bytes(32)) for n in range(1, 12)]
    cases += [(b"\1".ljust(16, b"\0") + ones, ones * count) for count in range(12)]
    cases += [(ones * 2, b"\xff" * length) for length in (*range(140), 1088, 1568, 5000)]
    with start("mac-poly1305", build, sanitize) as worker:
        for key, message in cases:
            assert call(worker, "mac", key, message) == poly1305(key, message)


@both_ways
@pytest.mark.parametrize("build", ["ref", *X86])
def test_multiples_of_the_base_point(start, build, sanitize):
    draw = random.Random(25519)
    scalars = [bytes([byte]) * 32 for byte in (0, 0x08, 0x77, 0x78, 0x80, 0x87, 0x88, 0xF8, 0xFF)]
    scalars += [draw.randbytes(32) for _ in range(300)]
    with start("x25519-dh", build, sanitize) as worker:
        for scalar in scalars:
            worker.use(Script(scalar))
            assert worker.keypair() == (0, x25519(scalar, BASE), scalar)


@both_ways
@pytest.mark.parametrize("build", X86)
def test_multiples_of_other_points(start, build, sanitize):
    draw = random.Random(7748)
    # Numbers beyond the prime, limbs that are all ones or all zeros, and points of the twist.
    edges = [*range(2, 12), *range(P - 6, P - 1), *range(P + 2, 2**255)]
    edges += [2**bits - less for bits in (26, 51, 77, 102, 128, 153, 204, 230, 254) for less in (0, 1)]
    points = [*edges, *(u + 2**255 for u in edges), *(draw.getrandbits(256) for _ in range(100))]
    with start("x25519-dh", build, sanitize) as worker:
        for u in points:
            scalar = draw.choice([bytes(32), b"\xff" * 32, draw.randbytes(32), draw.randbytes(32)])
            point = u.to_bytes(32, "little")
            assert worker.dec(point, scalar) == (0, x25519(scalar, point)), u


@pytest.mark.parametrize("build", ["ref", *X86])
def test_points_of_low_order_are_refused(start, build):
    with start("x25519-dh", build) as worker:
        for u in (0, 1, P - 1, P, P + 1, *ORDER_8):
            for top in (0, 2**255):
                assert worker.dec((u + top).to_bytes(32, "little"), bytes(range(32))) == (-2, bytes(32))


@pytest.mark.parametrize("build", ["ref", "openssl", *X86])
def test_the_vectors_of_rfc_7748(start, build):
    with start("x25519-dh", build) as worker:
        worker.use(Script(bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")))
        assert worker.keypair()[1].hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
        scalar = bytes.fromhex("4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d")
        point = bytes.fromhex("e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493")
        shared = worker.dec(point, scalar)[1]
        assert shared.hex() == "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957"
        scalar = point = BASE
        for _ in range(1000):
            scalar, point = worker.dec(point, scalar)[1], scalar
        assert scalar.hex() == "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"


def test_the_table_of_multiples_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "x25519_table.py"))
    assert generator["HEADER"].read_text() == generator["text"](), "run scripts/x25519_table.py"
