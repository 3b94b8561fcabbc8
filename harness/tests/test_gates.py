"""The gates that need a second build or Valgrind, each with a fault to catch."""

import re

import pytest

from kembench_harness import pipeline
from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_results.format import runfile
from support.cli import kembench
from support.planted import check_of, checked
from support.tools import need
from support.toy import toy

RARE = "\n#ifdef RARE\nif (sk[0] < 32) pk[16] = 0;\n#endif\n"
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
    toy(tmp_path, "public", pk=17, dec=f"{SINK} if (ct[0] & 1) sink = 1;")
    found = checked(paths=(tmp_path,), constant_time=True)

    def place(name):
        source = tmp_path / name / "toy.c"
        return f"{source}:{source.read_text().partition('/* here */')[0].count(chr(10)) + 1}"

    assert (
        f"a branch depends on a secret at {place('branch')} in crypto_kem_dec" in found["branch/ref"].reason
    )
    assert f"an address depends on a secret at {place('address')}" in found["address/ref"].reason
    assert f"div at {place('division')}" in check_of(found["division/ref"].build, "divisions").detail
    assert {check_of(found["public/ref"].build, name).outcome for name in ("constant time", "divisions")} == {
        "passed"
    }


def test_constant_time_says_when_it_cannot_run(tmp_path):
    need("valgrind", "objdump")
    if "avx512f" not in machine.features():
        pytest.skip("needs a CPU with AVX-512")
    home = toy(tmp_path, dec='__asm__ volatile("vpxord %zmm1, %zmm1, %zmm1");')
    check = check_of(checked(paths=(home,), constant_time=True)["toy/ref"].build, "constant time")
    assert check.outcome == "skipped" and "AVX-512" in check.detail


@pytest.mark.parametrize(
    "selector",
    [
        "ml-kem-768/ref",
        *(pytest.param(name, marks=pytest.mark.full) for name in ("mac-kmac", "mceliece-348864/avx2")),
    ],
)
def test_the_tree_is_constant_time(selector):
    need("valgrind", "objdump")
    for one in checked(selector, constant_time=True).values():
        assert one.status == "unsupported" or check_of(one.build, "constant time").outcome == "passed"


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
