"""The key checks of FIPS 203, and NIST's ACVP cases."""

import json

import pytest

import kembench
from kembench_harness.check import kat
from kembench_harness.worker.randomness import Script
from support import lattice_model as model
from support.lattice import call, each_build, start
from support.tools import shared

VALID, INVALID = (0, b""), (1, b"")
each_size = pytest.mark.parametrize("size", [512, 768, 1024])


@each_size
@each_build
def test_the_checked_operations_refuse_bad_keys_and_otherwise_agree(size, backend, sanitize):
    scheme = model.Scheme(f"ml-kem-{size}")
    pk, sk = scheme.keypair(bytes(32), bytes(range(32)))
    ct, ss = scheme.encapsulate(pk, bytes(32))
    with start(f"ml-kem-{size}", backend, sanitize) as worker:
        worker.use(Script(bytes(32)))
        assert call(worker, "encaps-checked", pk) == ct + ss
        assert call(worker, "decaps-checked", sk, ct) == ss
        assert call(worker, "decaps-checked", sk, ct[::-1]) == scheme.rejection_key(sk[-32:], ct[::-1])
        for place in (0, 300, len(pk) - 35):
            assert worker.call("encaps-checked", pk[:place] + b"\xff\xff" + pk[place + 2 :]) == INVALID
        for place in (len(sk) - 64 - len(pk), len(sk) - 65, len(sk) - 33):
            assert worker.call("decaps-checked", kat.flip(sk, place) + ct) == INVALID


def test_the_checked_operations_are_timed_on_request():
    run = kembench.run("ml-kem-512/ref", operations=["*-checked"], effort="quick", budget=2)
    assert {row.operation: row.failure for row in run.rows} == {
        "encaps-checked": None,
        "decaps-checked": None,
    }


def acvp_cases(size):
    for name in ("keyGen", "encapDecap"):
        path = shared(f"vectors/acvp/ML-KEM-{name}-FIPS203.json")
        for group in json.loads(path.read_text())["testGroups"]:
            if group["parameterSet"] == f"ML-KEM-{size}":
                yield from ((group.get("function", name), case) for case in group["tests"])


@each_size
@each_build
def test_acvp(size, backend, sanitize):
    computed = {
        "keyGen": ("keygen-internal", ("d", "z"), ("ek", "dk")),
        "encapsulation": ("encaps-internal", ("ek", "m"), ("c", "k")),
        "decapsulation": ("decaps-internal", ("dk", "c"), ("k",)),
    }
    checked = {"encapsulationKeyCheck": ("check-pk", "ek"), "decapsulationKeyCheck": ("check-sk", "dk")}
    cases = list(acvp_cases(size))
    assert len(cases) == 80
    with start(f"ml-kem-{size}", backend, sanitize) as worker:
        for kind, case in cases:
            if kind in computed:
                function, given, wanted = computed[kind]
                got = call(worker, function, *(bytes.fromhex(case[name]) for name in given))
                assert got.hex().upper() == "".join(case[name] for name in wanted), case["tcId"]
            else:
                function, name = checked[kind]
                verdict = worker.call(function, bytes.fromhex(case[name]))
                assert verdict == (VALID if case["testPassed"] else INVALID), case["tcId"]


@each_size
@each_build
def test_key_checks(size, backend, sanitize):
    pk, sk = model.Scheme(f"ml-kem-{size}").keypair(bytes(32), bytes(32))
    fields = model.decode(pk[:-32], 12)
    pk_start = len(sk) - 64 - len(pk)
    with start(f"ml-kem-{size}", backend, sanitize) as worker:
        assert call(worker, "keygen-internal", bytes(64)) == pk + sk
        for place in (*range(0, len(fields), 17), len(fields) - 1):
            for value, verdict in ((3328, VALID), (3329, INVALID), (4095, INVALID)):
                changed = fields.copy()
                changed[place] = value
                assert worker.call("check-pk", model.encode(changed, 12) + b"\xff" * 32) == verdict
        # Only pk and its hash are covered, not s or z.
        for place in (0, pk_start - 1, -32, -1):
            assert worker.call("check-sk", kat.flip(sk, place)) == VALID
        for place in (pk_start, -65, -64, -33):
            assert worker.call("check-sk", kat.flip(sk, place)) == INVALID
        for function, data in (("check-pk", pk), ("check-sk", sk)):
            assert worker.call(function, data) == VALID
            for wrong in (b"", data[:-1], data + b"\0"):
                assert worker.call(function, wrong) == INVALID
        for function in ("keygen-internal", "encaps-internal", "decaps-internal"):
            assert worker.call(function, bytes(63)) == INVALID
