"""The same machine code is timed once, and relinking changes nothing but the layout."""

import subprocess

import pytest

from kembench_harness import pipeline
from kembench_harness.job import Job
from kembench_harness.measure import linker
from kembench_harness.measure.relink import Layouts
from support.tools import need
from support.toy import rows, toy


def timed_as(folder, **fields):
    run = pipeline.measure(Job(paths=(folder,), effort="quick", budget=0.3, **fields))
    found = rows(run).items()
    return run, {key: run.builds[row.timed_as].variant for key, row in found if row.timed_as is not None}


def test_only_the_operations_with_the_same_code_share_their_samples(tmp_path):
    table = "const volatile char table[] = {%d};"
    reads = "extern const volatile char table[]; (void)table[0];"
    toy(tmp_path, "a", enc=reads, more=table % 1)
    toy(tmp_path, "b-copy", enc=reads, more=table % 1)
    toy(tmp_path, "c-dec", enc=reads, dec="spin(50);", more=table % 1)
    toy(tmp_path, "d-table", enc=reads, more=table % 2)
    toy(tmp_path, "e-keypair", enc=reads, keypair="spin(50);", more=table % 1)
    run, shared = timed_as(tmp_path)
    expected = {
        "b-copy": ("keygen", "encaps", "decaps"),
        "c-dec": ("keygen", "encaps"),
        "d-table": ("keygen",),
    }
    assert shared == {(name, operation): "a" for name, own in expected.items() for operation in own}
    assert rows(run)["c-dec", "encaps"].samples.tolist() == rows(run)["a", "encaps"].samples.tolist()
    assert timed_as(tmp_path, time_identical=True)[1] == {}


def test_a_wrong_build_does_not_fail_one_that_shares_its_key_generation(tmp_path):
    timed = "const int timed = !memcmp(ss, (char[16]){0}, 16);"
    toy(tmp_path, "a-wrong", before_dec=timed, dec="ss[0] ^= timed;")
    toy(tmp_path, "b-right")
    run, shared = timed_as(tmp_path)
    assert ("b-right", "keygen") in shared
    assert {key[0] for key, row in rows(run).items() if row.failure} == {"a-wrong"}
    assert all(row.failure for key, row in rows(run).items() if key[0] == "a-wrong")


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_the_quick_link_asks_for_the_same_symbols_of_the_same_libraries(tmp_path, cc):
    need(cc, "readelf")
    code = "static __thread char kept[16]; volatile size_t n = 16;"
    code += "memcpy(kept, ss, n); fwrite(kept, 0, n, stderr);"
    [built] = pipeline.build(Job(paths=(toy(tmp_path, enc=code),), compilers=({"cc": cc},)))
    layouts = Layouts()
    layouts.make([built], [0])
    quick = tmp_path / "quick.so"
    subprocess.run([*linker.direct(built.link).command, "-o", quick], check=True)

    def imports(path):
        text = subprocess.run(["readelf", "-dW", "--dyn-syms", path], capture_output=True, text=True).stdout
        lines = (line for line in text.splitlines() if "NEEDED" in line or " UND " in line)
        return {line.partition("UND")[2].partition(" (")[0] or line for line in lines}

    assert imports(quick) == imports(built.binary.path)
    assert any("stderr" in line for line in imports(quick))
