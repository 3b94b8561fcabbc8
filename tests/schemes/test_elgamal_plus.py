"""ElGamal+ has no outside vectors, so it is held to the model in support/elgamal_model.py."""

import random
from functools import cache
from hashlib import sha256, shake_256

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from kembench_harness import pipeline
from kembench_harness.check import kat
from kembench_harness.job import Job
from kembench_harness.worker.randomness import Script
from support import elgamal_model as model
from support.cli import kembench

X, S = 0x1234_5678 << 200, bytes(range(32))
PK, SK = model.encode(model.times(X)), X.to_bytes(32) + S
NOT_POINTS = [
    bytes(33),
    *(bytes([first]) + PK[1:] for first in (0, 1, 4, 6, 7, 0x82)),
    b"\2" + (1).to_bytes(32),  # not on the curve
    b"\2" + model.PRIME.to_bytes(32),  # would be, if it were reduced
    b"\3" + b"\xff" * 32,
]


@cache
def built(mac, sanitize=False):
    return pipeline.build_one(f"elgamal-plus-p256-{mac}/ref", Job(sanitize=sanitize))


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.full)], ids=["plain", "sanitized"])
def worker(request):
    with built("cmac", request.param).start() as started:
        yield started


def script(*scalars):
    return Script(b"".join(scalar.to_bytes(32) for scalar in scalars))


def rejection(ct):
    return shake_256(b"\0" + S + ct).digest(32)


def test_the_models_curve_is_p256():
    theirs = ec.derive_private_key(X, ec.SECP256R1()).public_key().public_numbers()
    assert model.decode(PK) == (theirs.x, theirs.y)
    assert model.add(model.times(model.ORDER - 1), model.BASE) is None
    assert not any(model.decode(data) for data in NOT_POINTS)


@pytest.mark.parametrize("mac", model.MACS)
def test_known_answers_are_the_models(mac):
    expected = model.kat(mac, 3, tampered=True)
    assert kembench("kat", f"elgamal-plus-p256-{mac}", "--count", 3, "--tampered").stdout == expected
    manifest = built(mac).implementation
    assert manifest.kat3_tampered_sha256 == sha256(expected.encode()).hexdigest()
    assert manifest.kat1_sha256 == sha256(model.kat(mac, 1).encode()).hexdigest()


@pytest.mark.parametrize("x", [1, 255, 2**248, model.ORDER - 1])
def test_scalars_out_of_range_are_drawn_again(worker, x):
    worker.use(script(0, model.ORDER, model.ORDER + 1, 2**256 - 1, x, 7))
    assert worker.keypair() == (0, *model.keygen(script(x, 7)))


def test_encapsulation_starts_again_at_infinity(worker):
    worker.use(script(-5 * X % model.ORDER, 5, 11, 13))
    assert worker.enc(PK) == (0, *model.encaps("cmac", PK, script(11, 13)))


@pytest.mark.parametrize("message", [5 * X, -2 * 5 * X], ids=["in encaps", "in decaps"])
def test_adding_a_point_to_itself(worker, message):
    ct, ss = model.encaps("cmac", PK, script(message % model.ORDER, 5))
    worker.use(script(message % model.ORDER, 5))
    assert worker.enc(PK) == (0, ct, ss)
    assert worker.dec(ct, SK) == (0, ss)


def test_public_keys_decompress_as_in_the_model(worker):
    """Runs of ones and zeros make the square root's carries travel."""
    edges = [edge + step for edge in (0, 2**64, 2**96, 2**192, 2**224, 2**255) for step in range(-2, 3)]
    rng, statuses = random.Random(1), set()
    for x in [*edges, *(rng.getrandbits(256) for _ in range(10))]:
        pk = bytes([rng.choice([2, 3])]) + (x % model.PRIME).to_bytes(32)
        expected = (
            (0, *model.encaps("cmac", pk, script(2, 3))) if model.decode(pk) else (-1, bytes(82), bytes(32))
        )
        worker.use(script(2, 3))
        assert worker.enc(pk) == expected
        statuses.add(expected[0])
    assert statuses == {0, -1}


def test_a_public_key_that_is_no_point_is_refused(worker):
    worker.use(script())
    for pk in NOT_POINTS:
        assert worker.enc(pk) == (-1, bytes(82), bytes(32))


def test_bad_points_and_infinity_are_rejected_whatever_the_tag(worker):
    infinity = model.encode(model.times(5)) + model.encode(model.times(5 * X))
    for body in [infinity, *(bad + PK for bad in NOT_POINTS), *(PK + bad for bad in NOT_POINTS)]:
        for guess in (bytes(33), b"\0"):
            ct = body + model.tag("cmac", guess, body)
            assert worker.dec(ct, SK) == (0, rejection(ct))


def test_a_change_to_any_byte_is_rejected(worker):
    ct, ss = model.encaps("cmac", PK, script(11, 13))
    for place in range(len(ct)):
        changed = kat.flip(ct, place, place % 8 if place % 33 else 0)
        assert worker.dec(changed, SK) == (0, rejection(changed))
    assert worker.dec(ct, SK) == (0, ss)
