"""X-Wing, the TLS hybrid, a user's own hybrid, and public-key encryption over any KEM."""

import hashlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness import pipeline
from kembench_harness.build import extensions
from kembench_harness.catalog import Catalog
from kembench_harness.job import Job, Selection
from kembench_harness.progress import Progress
from kembench_harness.worker.randomness import Script
from support.hybrid_model import BASE, flip, x25519, x_wing_secret
from support.tools import need
from support.toy import rows, toy
from support.uses import measured, readied

HYBRIDS = ("x-wing", "x25519-ml-kem-768")
LOW_ORDER = bytes(32)
draws = st.binary(min_size=32, max_size=32)


def worker_of(name):
    @pytest.fixture(scope="module")
    def fixture():
        with pipeline.build_one(name, Job()).start() as worker:
            yield worker

    return fixture


ml_kem, x_wing, tls_hybrid = (worker_of(f"{name}/ref") for name in ("ml-kem-768", *HYBRIDS))


def passing(*selectors, **how):
    outcomes = pipeline.check(Job(selections=(Selection(selectors=selectors),), **how)).outcomes
    assert [(o.build.variant, o.reason) for o in outcomes if o.status == "failed"] == []
    return [{c.name: c.outcome for c in o.build.checks} for o in outcomes if o.status == "ok"]


def test_the_known_answers_pass():
    checks = passing(*HYBRIDS, "x25519-dh")
    assert len(checks) >= 3
    assert all(one["known answers"] == "passed" for one in checks)


@pytest.mark.full
def test_every_back_end_passes_also_under_the_sanitizers():
    checks = passing(*(f"{name}/*" for name in HYBRIDS), sanitize=True)
    assert len(checks) >= 2
    assert all(one["known answers"] == one["sanitizers"] == "passed" for one in checks)


@pytest.mark.full
def test_the_hybrids_are_constant_time():
    need("valgrind")
    checks = passing(*(f"{name}/ref" for name in HYBRIDS), constant_time=True)
    assert [one["constant time"] for one in checks] == ["passed", "passed"]


@pytest.mark.parametrize("name", HYBRIDS)
def test_a_hybrid_has_the_back_ends_of_ml_kem(name):
    catalog = Catalog()
    for find in (catalog.matching, lambda variant: catalog.select([variant])):
        assert [one.backend for one in find(name)] == [one.backend for one in find("ml-kem-768")]
    for hybrid in catalog.matching(name):
        has_curve = hybrid.backend in ("openssl", "aws-lc", "wolfssl", "avx2", "avx512")
        classical = f"x25519-dh/{hybrid.backend if has_curve else 'ref'}"
        assert [m.name for m in catalog.members(hybrid)] == [f"ml-kem-768/{hybrid.backend}", classical]


@given(seed=draws, m=draws, e=draws)
def test_x_wing_is_its_definition(x_wing, ml_kem, seed, m, e):
    coins = hashlib.shake_256(seed).digest(96)
    pk_m = ml_kem.call("keygen-internal", coins[:64])[1][:1184]
    sent = ml_kem.call("encaps-internal", pk_m + m)[1]
    pk, ct = pk_m + x25519(coins[64:], BASE), sent[:1088] + x25519(e, BASE)
    ss = x_wing_secret(sent[1088:], x25519(e, pk[-32:]), ct, pk)
    x_wing.use(Script(seed + m + e))
    assert x_wing.keypair() == (0, pk, seed)
    assert x_wing.enc(pk) == (0, ct, ss)
    assert x_wing.dec(ct, seed) == (0, ss)


def test_x_wing_goes_on_after_an_all_zero_x25519(x_wing, ml_kem):
    seed, m, e = bytes([1] * 32), bytes([2] * 32), bytes([3] * 32)
    x_wing.use(Script(seed + m + e))
    pk = x_wing.keypair()[1]
    sent = ml_kem.call("encaps-internal", pk[:1184] + m)[1]
    weak_pk, weak_ct = pk[:1184] + LOW_ORDER, sent[:1088] + LOW_ORDER
    status, ct, ss = x_wing.enc(weak_pk)
    assert (status, ss) == (0, x_wing_secret(sent[1088:], bytes(32), ct, weak_pk))
    assert x_wing.dec(weak_ct, seed) == (0, x_wing_secret(sent[1088:], bytes(32), weak_ct, pk))


def test_the_tls_hybrid_refuses_an_all_zero_x25519(tls_hybrid):
    tls_hybrid.use(1)
    _, pk, sk = tls_hybrid.keypair()
    assert tls_hybrid.enc(pk[:1184] + LOW_ORDER)[::2] == (-1, bytes(64))
    _, ct, ss = tls_hybrid.enc(pk)
    assert tls_hybrid.dec(ct[:1088] + LOW_ORDER, sk) == (-1, bytes(64))
    assert tls_hybrid.dec(ct, sk) == (0, ss)


@given(place=st.sampled_from([0, 1, 767]) | st.integers(0, 767), value=st.sampled_from([3328, 3329, 4095]))
def test_encapsulation_checks_the_ml_kem_key(x_wing, tls_hybrid, place, value):
    for worker in (x_wing, tls_hybrid):
        worker.use(1)
        pk = worker.keypair()[1]
        packed = int.from_bytes(pk[:1152], "little") & ~(4095 << 12 * place) | value << 12 * place
        status, _, ss = worker.enc(packed.to_bytes(1152, "little") + pk[1152:])
        assert (status, any(ss)) == ((0, True) if value < 3329 else (-1, False))


def hybrid_of(folder, members):
    (folder / "mine").mkdir()
    manifest = f'name = "mine"\ninclude = ["hybrid/concatenation.toml"]\nmembers = {members}\n'
    (folder / "mine" / "manifest.toml").write_text(manifest)


def test_a_hybrid_of_a_users_kem_takes_three_lines(tmp_path):
    toy(tmp_path)
    hybrid_of(tmp_path, ["toy", "x25519-dh"])
    run = measured("mine", "decaps", "pq-*", "classical-*", paths=(tmp_path,))
    assert run.variants["mine"].sizes.model_dump() == {"pk": 48, "sk": 48, "ct": 48, "ss": 48}
    assert [row.failure for row in run.rows] == [None] * 7
    with pipeline.build_one("mine", Job(paths=(tmp_path,))).start() as worker:
        key, a, secret, e = bytes([1] * 16), bytes([2] * 32), bytes([4] * 16), bytes([8] * 32)
        worker.use(Script(key + a + secret + e))
        _, pk, sk = worker.keypair()
        assert (pk, sk) == (key + x25519(a, BASE), key + a)
        assert worker.enc(pk) == (0, bytes([5] * 16) + x25519(e, BASE), secret + x25519(e, pk[16:]))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (["x25519-dh/ref"], "a hybrid has two KEMs as its members"),
        (["no-such-kem", "x25519-dh"], "a member is missing"),
        (["mine", "x25519-dh"], "go round in a circle"),
    ],
)
def test_wrong_members_are_named(tmp_path, members, cause):
    hybrid_of(tmp_path, members)
    [outcome] = pipeline.check(Job(paths=(tmp_path,))).outcomes
    assert cause in outcome.reason + outcome.build.log


def test_x_wing_times_its_halves_and_an_expanded_key():
    run = measured("x-wing/ref", "decaps-expanded", "pq-encaps", "classical-encaps")
    assert [row.failure for row in run.rows] == [None] * 3


SEALED = {
    (0, b""): "f05d76ae4ab99fe5a6f69b3148c2363d",
    (0, bytes(range(64, 96))): "4efdf79df169c5fa40e1e37e5461dfd6821204007cd43678d8c7e9d899a20309"
    "2ec12d089d427afb5e8d49f3a790b7fe",
    (1, b""): "10324f800a160bd9a1794255be7ec29d",
    (1, bytes(range(64, 96))): "58f90072e9a3e0965b28162ae30e0068a8e0a1a6b5f80d0bb4a1a64976682b03"
    "f5362665c94281c17c88a32375f9ebb6",
}


def kem_with_a_fixed_secret(folder):
    """Its secret is 00 01 .. 1f, and it refuses a ciphertext whose first bit is set."""
    secret = "for (int i = 0; i < 32; i++) ss[i] = i;"
    home = toy(folder, enc=f"{secret} ct[0] &= 254;", dec=f"{secret} if (ct[0] & 1) return -1;")
    manifest = home / "manifest.toml"
    manifest.write_text(manifest.read_text().replace("ss = 16", "ss = 32"))
    return home


@pytest.mark.parametrize("sanitize", [False, pytest.param(True, marks=pytest.mark.full)])
def test_the_known_answers_of_sealing(tmp_path, sanitize):
    built = pipeline.build_one("toy", Job(paths=(kem_with_a_fixed_secret(tmp_path),), sanitize=sanitize))
    extension = extensions.build("encryption", built.toolchain, Progress())
    with replace(built, binary=built.binary.loading(extension.binary.path)).start() as worker:
        worker.request("extend", str(extension.binary.path))
        worker.call("hybrid-keypair")
        for (cipher, message), expected in SEALED.items():
            which = bytes([cipher])
            status, sealed = worker.call("hybrid-encrypt", which + message)
            assert (status, sealed[16:].hex()) == (0, expected)
            assert worker.call("hybrid-decrypt", which + sealed) == (0, message)
            for at in (0, 16, -1):
                assert worker.call("hybrid-decrypt", which + flip(sealed, at)) == (-1, bytes(len(message)))
            assert worker.call("hybrid-decrypt", which + sealed[:31]) == (-1, b"")


@pytest.mark.full
def test_encryption_passes_its_check_on_every_back_end_under_the_sanitizers():
    for subject in readied("kyber2018-768", "hybrid-*", sanitize=True):
        assert subject.failure == "unsupported" or subject.checks[-1].name == "encryption"
        assert not subject.refusals


def test_encryption_is_timed_over_any_kem_with_a_32_byte_secret():
    run = measured("kyber2018-768/ref", "hybrid-*")
    assert [row.failure for row in run.rows] == [None] * 12
    assert run.builds[0].facts["hybrid-overhead"] == 1168


def test_another_length_of_secret_is_unsupported(tmp_path):
    found = rows(measured("toy", "encaps", "hybrid-aes256gcm-encrypt-32", paths=(toy(tmp_path),)))
    refused = found["toy", "hybrid-aes256gcm-encrypt-32"]
    assert (refused.failure, found["toy", "encaps"].failure) == ("unsupported", None)
    assert "its secret has 16 bytes" in refused.reason
