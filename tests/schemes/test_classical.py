"""X25519 and RSA as KEMs, against the `cryptography` package."""

import hashlib

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa, x25519
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.check import kat
from kembench_harness.job import Job, Selection
from kembench_harness.worker.randomness import Script
from support.tools import need

OAEP = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
FAILURE = (-1, bytes(32))
BYTES = 384
# Every back end that the CPU may lack has its turn in test_own_primitives.py.
CLASSICAL = ("x25519-kem/ref", "rsa-kem-3072")
draws = st.binary(min_size=32, max_size=32)


@pytest.fixture(scope="module")
def curve():
    with pipeline.build_one("x25519-kem", Job(sanitize=True)).start() as worker:
        yield worker


@pytest.fixture(scope="module")
def kem():
    with pipeline.build_one("rsa-kem-3072", Job(sanitize=True)).start() as worker:
        yield worker


@pytest.fixture(scope="module")
def key():
    """A key made elsewhere, with its pk and sk in our format."""
    private = rsa.generate_private_key(65537, 8 * BYTES)
    x = private.private_numbers()
    sk = b"".join(part.to_bytes(BYTES // 2) for part in (x.p, x.q, x.dmp1, x.dmq1, x.iqmp))
    return private, x.public_numbers.n.to_bytes(BYTES), sk


def test_the_known_answers_pass():
    report = pipeline.check(Job(selections=(Selection(selectors=CLASSICAL),)))
    for outcome in report.outcomes:
        found = {check.name: check.outcome for check in outcome.build.checks}
        # RSA is too slow for the checks that have a budget to finish.
        assert found["known answers"] == "passed"
        assert set(found.values()) <= {"passed", "partial"}, outcome


@pytest.mark.full
def test_our_code_around_openssl_is_constant_time():
    need("valgrind")
    job = Job(selections=(Selection(selectors=CLASSICAL),), constant_time=True)
    for outcome in pipeline.check(job).outcomes:
        assert {check.name: check.outcome for check in outcome.build.checks}["constant time"] == "passed"


def test_the_slow_key_is_made_only_on_request():
    for selectors in ((), ("*",), ("*/ref",), ("rsa-*",), ("skem-*",), ("skem-*/avx2",)):
        chosen = Catalog().select(selectors)
        assert not any("15360" in name for found in chosen for name in (found.variant, *found.members))


@given(draws, draws)
def test_x25519_matches_the_model(curve, a, e):
    own, ephemeral = map(x25519.X25519PrivateKey.from_private_bytes, (a, e))
    pk, ct = (secret.public_key().public_bytes_raw() for secret in (own, ephemeral))
    ss = hashlib.sha3_256(ephemeral.exchange(own.public_key()) + ct + pk).digest()
    curve.use(Script(a + e))
    assert curve.keypair() == (0, pk, a + pk)
    assert curve.enc(pk) == (0, ct, ss)
    assert curve.dec(ct, a + pk) == (0, ss)


@pytest.mark.parametrize("u", [0, 1, 2**255 - 20, 2**255 - 19])
def test_x25519_refuses_points_of_small_order(curve, u):
    point = u.to_bytes(32, "little")
    curve.use(1)
    assert curve.dec(point, curve.keypair()[2]) == FAILURE
    assert curve.enc(point)[::2] == FAILURE


@given(draws, draws)
def test_rsa_is_oaep_in_both_directions(kem, key, secret, seed):
    private, pk, sk = key
    ss = hashlib.sha256(secret).digest()
    kem.use(Script(secret + seed))
    status, ct, got = kem.enc(pk)
    assert (status, got, private.decrypt(ct, OAEP)) == (0, ss, secret)
    assert kem.dec(private.public_key().encrypt(secret, OAEP), sk) == (0, ss)


def masked(data, seed):
    stream = b"".join(hashlib.sha256(seed + counter.to_bytes(4)).digest() for counter in range(12))
    return bytes(a ^ b for a, b in zip(data, stream, strict=False))


@pytest.mark.parametrize("place", [None, 0, 33, 64, 65, 200, BYTES - 34, BYTES - 33])
def test_rsa_checks_every_kind_of_fixed_byte(kem, key, place):
    _, pk, sk = key
    plain = bytes(33) + hashlib.sha256().digest() + bytes(BYTES - 98) + b"\1" + b"s" * 32
    if place is not None:
        plain = kat.flip(plain, place)
    block = masked(plain[33:], plain[1:33])
    encoded = plain[:1] + masked(plain[1:33], block) + block
    ct = pow(int.from_bytes(encoded), 65537, int.from_bytes(pk)).to_bytes(BYTES)
    assert kem.dec(ct, sk) == ((0, hashlib.sha256(b"s" * 32).digest()) if place is None else FAILURE)


def test_rsa_refuses_bad_inputs_and_then_works_again(kem, key):
    _, pk, sk = key
    kem.use(1)
    _, ct, ss = kem.enc(pk)
    for bad_ct in (pk, b"\xff" * BYTES, bytes(BYTES)):
        assert kem.dec(bad_ct, sk) == FAILURE
    for bad_sk in (bytes(len(sk)), b"\xff" * len(sk)):
        assert kem.dec(ct, bad_sk) == FAILURE
    for bad_pk in (bytes(BYTES), kat.flip(pk, -1), b"\0" + pk[1:]):
        assert kem.enc(bad_pk)[::2] == FAILURE
    assert kem.dec(ct, sk) == (0, ss)
    assert kem.enc(pk)[0] == 0
