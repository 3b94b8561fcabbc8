"""Our own MACs and X25519 beside independent ones, at the edges of their arithmetic."""

import random
import runpy
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import x25519

from kembench_harness.worker.randomness import Script
from support import backends
from support.lattice import both_ways, call, start

PRIME = 2**130 - 5
CLAMP = 0x0FFFFFFC0FFFFFFC0FFFFFFC0FFFFFFF


def poly1305(key, message):
    r, total = int.from_bytes(key[:16], "little") & CLAMP, 0
    for at in range(0, len(message), 16):
        total = (total + int.from_bytes(message[at : at + 16] + b"\1", "little")) * r % PRIME
    return ((total + int.from_bytes(key[16:], "little")) % 2**128).to_bytes(16, "little")


@both_ways
def test_poly1305_carries_and_reduces_fully(sanitize):
    ones = b"\xff" * 16
    # With r = 1, three blocks sum to each of the numbers around the prime.
    cases = [(b"\1".ljust(32, b"\0"), (2**128 - n).to_bytes(16, "little") + bytes(32)) for n in range(1, 12)]
    cases += [(b"\1".ljust(16, b"\0") + ones, ones * count) for count in range(12)]
    cases += [(ones * 2, b"\xff" * length) for length in (*range(140), 1088, 1568, 5000)]
    with start("mac-poly1305", "avx2", sanitize) as worker:
        for key, message in cases:
            assert call(worker, "mac", key, message) == poly1305(key, message)


@both_ways
def test_multiples_of_the_base_point(sanitize):
    draw = random.Random(25519)
    scalars = [bytes([byte]) * 32 for byte in (0, 0x08, 0x77, 0x78, 0x80, 0x87, 0x88, 0xF8, 0xFF)]
    scalars += [draw.randbytes(32) for _ in range(300)]
    with backends.built("x25519-dh", "ref", sanitize).start() as worker:
        for scalar in scalars:
            worker.use(Script(scalar))
            point = x25519.X25519PrivateKey.from_private_bytes(scalar).public_key().public_bytes_raw()
            assert worker.keypair() == (0, point, scalar)


@pytest.mark.parametrize("backend", ["ref", "openssl"])
def test_alices_key_of_rfc_7748(backend):
    with backends.built("x25519-dh", backend).start() as worker:
        worker.use(Script(bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")))
        assert worker.keypair()[1].hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"


def test_the_table_of_multiples_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "x25519_table.py"))
    assert generator["HEADER"].read_text() == generator["text"](), "run scripts/x25519_table.py"
