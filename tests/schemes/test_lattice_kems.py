"""Every lattice KEM against its known answers and against the model."""

import hashlib
import random
from functools import cache

import pytest

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.check import kat
from kembench_harness.job import Job, Selection
from kembench_harness.worker.randomness import Script
from support import lattice_model as model
from support.cli import kembench
from support.lattice import BACKENDS, PROBES, each_backend, each_build, start, vectors
from support.tools import need

VARIANTS = vectors("lattice")["variants"]
REFILL = vectors("forro-xote")["refill_kat"]
each_variant = pytest.mark.parametrize("variant", VARIANTS)


@each_variant
@each_build
def test_known_answers(variant, backend, sanitize):
    known = VARIANTS[variant]
    with start(variant, backend, sanitize) as worker:
        assert worker.describe().sizes == known["sizes"]
        records = list(kat.records(worker, 3, tampered=True))
        if variant in REFILL["sha256"]:
            refilled = kat.records(worker, 1, bytes.fromhex(REFILL["entropy"]))
            assert kat.sha256(refilled, tampered=False) == REFILL["sha256"][variant]
    for name, expected in known["first"].items():
        data = records[0].fields[name.removesuffix("_sha256")]
        assert (hashlib.sha256(data).hexdigest() if name.endswith("_sha256") else data.hex()) == expected, (
            name
        )
    assert kat.sha256(records[:1], tampered=False) == known["kat1_sha256"]
    assert kat.sha256(records, tampered=True) == known["kat3_tampered_sha256"]


def test_manifests_carry_the_known_answers_and_their_caveats():
    catalog = Catalog()
    for variant, known in VARIANTS.items():
        for found in catalog.select([f"{variant}/{backend}" for backend in BACKENDS]):
            assert found.kat1_sha256 == known["kat1_sha256"]
            assert found.kat3_tampered_sha256 == known["kat3_tampered_sha256"]
            scheme = model.Scheme(variant)
            assert found.security.startswith("IND-CPA" if scheme.plus else "IND-CCA2")
            assert ("not IND-CCA secure when a key is reused" in found.caveat) == scheme.plus
            assert bool(found.caveat) == (scheme.plus or scheme.round3)


@each_variant
def test_the_model_takes_the_known_steps(variant):
    """So the C, which agrees with the model, goes through the same intermediate values."""
    scheme = model.Scheme(variant)
    base = VARIANTS[f"ml-kem-{256 * scheme.k}"]["steps"] if scheme.plus else {}
    steps = VARIANTS[variant]["steps"]
    known = {name: bytes.fromhex(x) if isinstance(x, str) else x for name, x in (base | steps).items()}
    pk, sk = scheme.keypair(known["d"], known["z"])
    assert hashlib.sha256(sk).hexdigest() == VARIANTS[variant]["first"]["sk_sha256"]
    m_h = known["m"] + model.sha3_256(pk)
    derived = model.pieces(hashlib.shake_256(m_h).digest(96), 32) if scheme.plus else model.sha3_512(m_h)
    u, v = scheme.uncompressed(pk, known["m"], derived[1])
    ct = scheme.encrypt(pk, known["m"], derived[1])
    s = scheme.noise(known["sigma"], 1, 1)[0]
    found = {"rho": pk[-32:], "h": m_h[32:], "kdf_in": derived[0] + model.sha3_256(ct)}
    found |= dict(zip(("kbar", "r", "mac_key"), derived, strict=False))
    polys = {
        "a_hat_0_1": scheme.matrix(pk[-32:])[0][1],
        "s_0": s,
        "s_hat_0": scheme.ring.ntt(s),
        "y_0": scheme.noise(derived[1], 1, 1)[0],
        "u_0": u[0],
        "v": v,
    }
    found |= {name: list(f[:8] % scheme.ring.q) for name, f in polys.items()}
    for name in steps.keys() & found.keys():
        assert found[name] == known[name], name
    ct += known.get("tag", b"")
    assert hashlib.sha256(ct).hexdigest() == VARIANTS[variant]["first"]["ct_sha256"]


@cache
def modelled(variant):
    """Key pairs and encapsulations, also to keys that no key generation makes."""
    scheme, rng = model.Scheme(variant), random.Random(variant)
    cases = []
    for index in range(3 if scheme.suite_name in ("forro", "xote") else 12):
        d_z, coins = rng.randbytes(64), rng.randbytes(32)
        pk, sk = scheme.keypair(d_z[:32], d_z[32:])
        target = (b"\xff" * len(pk), rng.randbytes(len(pk)), pk)[min(index, 2)]
        cases.append((d_z, pk, sk, coins, target, *scheme.encapsulate(target, coins)))
    return cases


@pytest.mark.parametrize("variant", [name for name in VARIANTS if "plus" not in name])
@each_backend
def test_agrees_with_the_model(variant, backend):
    with start(variant, backend) as worker:
        for d_z, pk, sk, coins, target, ct, ss in modelled(variant):
            worker.use(Script(d_z + coins))
            assert worker.keypair() == (0, pk, sk)
            assert worker.enc(target) == (0, ct, ss)
            if target == pk:
                assert worker.dec(ct, sk) == (0, ss)


@each_variant
@each_backend
def test_any_change_to_a_ciphertext_gives_the_rejection_key(variant, backend):
    scheme, rng = model.Scheme(variant), random.Random(variant)
    with start(variant, backend) as worker:
        worker.use(1)
        _, pk, sk = worker.keypair()
        _, ct, _ = worker.enc(pk)
        places = [*range(0, len(ct), 31), *range(len(ct) - 17, len(ct))]
        changed = [kat.flip(ct, place, rng.randrange(8)) for place in places]
        for bad in (*changed, bytes(len(ct)), b"\xff" * len(ct), rng.randbytes(len(ct))):
            assert worker.dec(bad, sk) == (0, scheme.rejection_key(sk[-32:], bad))


TEST_SPEED_ROWS = (
    *("basemul", "basemul-vector", "noise", "compress", "decompress", "compress-vector", "decompress-vector"),
    *("indcpa-keygen", "indcpa-encrypt", "indcpa-decrypt"),
)


@pytest.mark.parametrize(
    ("variant", "own"),
    [
        ("ml-kem-512", {"check-pk", "check-sk"}),
        ("kyber2018-768", {"kdf"}),
        ("ml-kem-plus-768-kmac", {"kdf"}),
        ("ml-kem-1024-xote", {"kdf"}),
    ],
)
@each_build
def test_parts_are_operations_that_are_off_by_default(variant, own, backend, sanitize):
    with start(variant, backend, sanitize) as worker:
        flags = worker.describe().operations
        for name in {"xof-absorb", "xof-squeeze", "prf", "ntt", "intt", "matrix", *TEST_SPEED_ROWS} | own:
            assert not flags[name] & 1
            worker.request("slice", name, 0, 0, 2, 1, 1)


def counted_calls(selector, paths=()):
    job = Job(selections=(Selection(selectors=(selector,)),), paths=paths)
    facts = pipeline.check(job).outcomes[0].build.facts
    return [
        tuple(facts[f"{operation}-{name}-calls"] for name in ("xof-absorb", "xof-squeeze", "prf", "kdf"))
        for operation in ("keygen", "encaps", "decaps")
    ]


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("ml-kem-1024", [(16, 16, 8, 0), (16, 16, 9, 0), (16, 16, 9, 0)]),
        ("kyber-512", [(4, 4, 4, 0), (4, 4, 5, 1), (4, 4, 5, 1)]),
        ("kyber2018-768", [(9, 9, 6, 0), (9, 9, 7, 1), (9, 9, 7, 1)]),
        ("ml-kem-768-xote", [(9, 9, 6, 0), (9, 9, 7, 1), (9, 9, 7, 1)]),
        ("ml-kem-plus-768-kmac", [(9, 9, 6, 0), (9, 9, 7, 1), (0, 0, 0, 1)]),
    ],
)
def test_call_counts_are_those_of_the_definition(variant, expected):
    assert counted_calls(f"{variant}/ref") == expected


def test_call_counts_follow_the_running_code():
    assert counted_calls("probe-generous/ref", PROBES) == [(9, 9, 6, 0), (9, 9, 7, 2), (9, 9, 7, 2)]


def test_a_suite_that_does_not_count_reports_nothing_rather_than_zeros():
    with start("probe-generous", "silent") as worker:
        worker.use(1)
        assert worker.call("count-calls") == (0, b"")


@pytest.mark.parametrize("variant", ["ml-kem-1024", "ml-kem-1024-forro"])
def test_a_further_squeeze_is_counted(variant):
    with start(variant, "ref") as worker:
        worker.use(1)
        reports = [worker.call("count-calls")[1].decode().split() for _ in range(200)]
    squeezes = [int(words[words.index("keygen-xof-squeeze-calls") + 1]) for words in reports]
    assert min(squeezes) == 16
    assert 0 < squeezes.count(17) < 50


@pytest.mark.full
@pytest.mark.parametrize(
    ("cc", "cflags"),
    [("clang", "-O3"), ("clang", "-Os"), ("gcc", "-O0"), ("gcc", "-Os"), ("gcc", "-O2 -march=native")],
)
def test_other_toolchains_give_the_same_answers(cc, cflags):
    need(cc)
    selectors = ("ml-kem-512", "kyber2018-512", "ml-kem-1024-xote")
    kembench("check", *selectors, "--cc", cc, f"--cflags={cflags} -std=c11 -Wall -Wextra -Werror")
