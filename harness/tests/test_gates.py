"""The gates that need a second build or Valgrind, each with a fault to catch."""

import re

from kembench_harness import pipeline
from kembench_harness.job import Job
from kembench_results.format import runfile
from support.cli import kembench
from support.planted import check_of, checked
from support.tools import need
from support.toy import toy

RARE = "\n#ifdef RARE\nif (sk[0] < 32) pk[16] = 0;\n#endif\n"


def test_a_back_end_that_differs_on_rare_seeds_is_refused(tmp_path):
    backends = "[backend.first]\n[backend.rare]\ndefines = { RARE = 1 }"
    paths = (toy(tmp_path, pk=17, keypair=RARE, manifest=backends),)
    found = checked(paths=paths)
    assert re.match(
        r"back ends agree: differs from first in pk with keypair seed \d+", found["toy/rare"].reason
    )
    assert check_of(found["toy/ref"].build, "back ends agree").detail.startswith(
        "as first on 3,328 round trips"
    )
    assert checked("toy/rare", paths=paths)["toy/rare"].status == "failed"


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
