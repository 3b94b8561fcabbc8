"""The gates that need a second build or Valgrind, each with a fault to catch."""

import re

import pytest

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.job import Job
from kembench_results.format import runfile
from support.cli import kembench
from support.planted import check_of, checked, refused_for
from support.tools import need
from support.toy import toy

RARE = "\n#ifdef RARE\nif (sk[0] < 32) pk[16] = 0;\n#endif\n"
CALL = "void call(int x) { ns_sample(x); spin(1); }"
SINK = "static volatile unsigned sink, table[256]; (void)table;"


def test_a_back_end_that_differs_on_rare_seeds_is_refused(tmp_path):
    backends = "[backend.first]\n[backend.rare]\ndefines = { RARE = 1 }"
    paths = (toy(tmp_path, pk=17, keypair=RARE, manifest=backends),)
    found = checked(paths=paths)
    assert re.fullmatch(r"back ends agree: differs from first in pk of seed \d+", found["toy/rare"].reason)
    assert check_of(found["toy/ref"].build, "back ends agree").detail.startswith("as first on 64 key pairs")
    assert checked("toy/rare", paths=paths)["toy/rare"].status == "failed"


def test_constant_time_names_file_and_line(tmp_path):
    need("valgrind", "objdump")
    # With a longer pk, sk is not a copy of it and so stays secret.
    toy(tmp_path, "branch", pk=17, dec=f"{SINK} if (sk[0] & 1) sink = 1; /* here */")
    toy(tmp_path, "address", pk=17, enc=f"{SINK} sink = table[ss[0]]; /* here */")
    toy(tmp_path, "division", pk=17, dec=f"{SINK} sink = sk[0] / (sink | 3); /* here */")
    toy(tmp_path, "harmless", pk=17, dec=f"{SINK} sink = ct[0] / (sink | 3); /* here */")
    toy(tmp_path, "public", pk=17, dec=f"{SINK} if (ct[0] & 1) sink = 1;")
    found = checked(paths=(tmp_path,), constant_time=True)

    def place(name):
        source = tmp_path / name / "toy.c"
        return f"{source}:{source.read_text().partition('/* here */')[0].count(chr(10)) + 1}"

    assert (
        f"a branch depends on a secret at {place('branch')} in crypto_kem_dec" in found["branch/ref"].reason
    )
    assert f"an address depends on a secret at {place('address')}" in found["address/ref"].reason
    refused_for(found["division/ref"], f"a division takes a secret: div at {place('division')}")
    assert found["harmless/ref"].status == "ok"
    assert f"div at {place('harmless')} in crypto_kem_dec" in found["harmless/ref"].build.notes[0]
    assert {check_of(found["public/ref"].build, name).outcome for name in ("constant time", "divisions")} == {
        "passed"
    }


def test_public_values_can_be_declared_and_the_pass_says_so(tmp_path):
    need("valgrind", "objdump")
    sampler = "static __attribute__((noinline)) void ns_sample(int x) { if (x & 1) spin(1); }"
    code = {"pk": 17, "keypair": "void call(int); call(sk[0]);", "more": f"{sampler} {CALL}"}
    toy(tmp_path, "undeclared", **code)
    toy(tmp_path, "function", 'public_functions = ["sample"]', **code)
    toy(tmp_path, "keygen", "variable_time_keygen = true", **code)
    declassify = "void crypto_declassify(const void *, unsigned long long); crypto_declassify(sk, 1);"
    toy(tmp_path, "value", **code | {"keypair": declassify + code["keypair"]})
    found = checked(paths=(tmp_path,), constant_time=True)
    refused_for(found["undeclared/ref"], "all in key generation.*public_functions or variable_time_keygen")
    for name, exempt in (
        ("function", "the function sample"),
        ("keygen", "key generation"),
        ("value", f"crypto_declassify at {tmp_path}/value/toy.c:"),
    ):
        assert f"exempt: {exempt}" in check_of(found[f"{name}/ref"].build, "constant time").detail


def one_of_each_family():
    """Of each manifest in the tree, every back end of its first variant that is on by default."""
    families = {}
    for found in Catalog().select():
        families.setdefault((found.manifests[0], found.backend), found.name)
    return sorted(families.values())


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "ml-kem-512/avx2" else pytest.mark.full)
        for name in one_of_each_family()
    ],
)
def test_the_tree_is_constant_time(name):
    need("valgrind", "objdump")
    outcome = checked(name, constant_time=True)[name]
    if outcome.status == "unsupported":
        pytest.skip(outcome.reason)
    assert outcome.status == "ok", outcome.reason
    check = check_of(outcome.build, "constant time")
    assert check.outcome == "passed" or re.search("no randomness|too long to step", check.detail), (
        check.detail
    )


def test_run_stores_the_outcomes_and_times_the_plain_build(tmp_path):
    need("valgrind", "objdump")
    toy(tmp_path, "sound")
    toy(tmp_path, "overflow", dec="volatile int big = 0x7fffffff; big += 1 + ct[0];")
    toy(tmp_path, "heap", dec="char *volatile p = malloc(8); ss[0] ^= 0 * ((volatile char *)p)[8]; free(p);")
    out = tmp_path / "run.json.gz"
    options = ("--sanitize", "--constant-time", "--effort", "quick", "--budget", 0.2, "--out", out)
    kembench("run", "--path", tmp_path, *options, status=1)
    run = runfile.read(out).run
    builds = {build.variant: build for build in run.builds}
    assert "signed integer overflow" in check_of(builds["overflow"], "sanitizers").detail
    assert "heap-buffer-overflow" in check_of(builds["heap"], "sanitizers").detail
    assert {check_of(builds["sound"], name).outcome for name in ("sanitizers", "constant time")} == {"passed"}
    assert builds["sound"].binary_digest == pipeline.build_one("sound", Job(paths=(tmp_path,))).binary_digest
    assert {run.builds[row.build].variant for row in run.rows if not row.failure} == {"sound"}
