import os
import platform
import subprocess

import pytest

from kembench_harness import pipeline
from kembench_harness.build import toolchain
from kembench_harness.build.planner import JOINED, Planner
from kembench_harness.check import stage
from kembench_harness.job import Compiler, Job, Selection
from kembench_results.errors import UsageError
from support.cli import kembench
from support.tools import need
from support.toy import toy

CROSS = Compiler(cc="aarch64-linux-gnu-gcc", cflags="-O2")
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


def built(folder, **fields):
    [subject] = pipeline.build(Job(paths=(folder,), **fields))
    assert not subject.failure, subject.log
    return subject


def test_the_cache_follows_headers_and_flags_but_not_comments(tmp_path):
    home = toy(tmp_path / "a folder, with $igns", more='#include "extra.h"\n', enc="spin(3);")
    header = home / "extra.h"
    header.write_text('const kb_fact kb_facts[] = {{"n", 1}, {0}};')
    first = built(home)
    written = first.binary.path.stat().st_mtime_ns
    assert built(home).binary.path.stat().st_mtime_ns == written

    header.write_text('/* a remark */\nconst kb_fact kb_facts[] = {{"n", 1}, {0}};')
    commented = built(home)
    assert commented.source_digest != first.source_digest
    assert commented.binary_digest == first.binary_digest

    header.write_text('const kb_fact kb_facts[] = {{"n", 2}, {0}};')
    changed = built(home)
    assert changed.binary_digest != first.binary_digest
    with changed.start() as worker:
        assert worker.describe().facts == {"n": 2}
    assert built(home, compilers=(Compiler(cflags="-O0"),)).binary_digest != changed.binary_digest


def test_a_build_exports_only_its_descriptor():
    need("nm")
    binary = pipeline.build_one("ml-kem-512/ref", Job()).binary.path
    symbols = subprocess.run(
        ["nm", "-D", "--defined-only", "-j", binary], capture_output=True, text=True, check=True
    )
    assert symbols.stdout.split() == ["kembench_describe"]


@x86
def test_avx2_never_reaches_portable_code():
    need("objdump")

    def wide(subject):
        listing = subprocess.run(
            ["objdump", "-d", subject.binary.path], capture_output=True, text=True, check=True
        )
        return "%ymm" in listing.stdout

    portable, fast = pipeline.build(
        Job(selections=(Selection(selectors=("ml-kem-512/ref", "ml-kem-512/avx2")),))
    )
    assert not wide(portable)
    assert fast.failure == "unsupported" or wide(fast)


def test_a_missing_compiler_is_a_wrong_call():
    assert "not found" in kembench("check", "ml-kem-512", "--cc", "no-such-cc", status=2).stderr


def test_a_build_does_not_see_the_users_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_TOKEN", "secret")
    with built(toy(tmp_path, keypair='if (getenv("KEMBENCH_TOKEN")) return 1;')).start() as worker:
        assert worker.keypair()[0] == 0


# Without the variants whose slow key generation is already here in another form.
PORTABLE = ("ml-kem-*/ref", "kyber*/ref", "mceliece-[0-9]*/ref", "keccak-f1600", "stream-*", "ml-kem-768")


@x86
@pytest.mark.parametrize("selectors", [("ml-kem-768/neon",), pytest.param(PORTABLE, marks=pytest.mark.full)])
def test_known_answers_on_aarch64(selectors, monkeypatch):
    need(CROSS.cc, "qemu-aarch64")
    if selectors == PORTABLE:
        # Emulated, the other gates take minutes on C code that they check natively.
        names = ("stored keys", "descriptor", "function answers", "operations", "known answers")
        monkeypatch.setattr(stage, "GATES", [gate for gate in stage.GATES if gate.name in names])
    report = pipeline.check(
        Job(selections=(Selection(selectors=selectors),), compilers=(CROSS,), timeout=600)
    )
    assert any(outcome.status == "ok" for outcome in report.outcomes)
    for outcome in report.outcomes:
        if outcome.status != "ok":
            assert outcome.status == "unsupported", outcome.reason
            assert "OpenSSL 3 for aarch64" in outcome.reason
        else:
            passed = {check.name for check in outcome.build.checks if check.outcome == "passed"}
            assert passed & {"known answers", "function answers"}, outcome.build


@x86
def test_the_aarch64_timer_and_probes_run_but_are_not_used_for_timing():
    need(CROSS.cc, "qemu-aarch64")
    from kembench_harness.host import cores
    from kembench_harness.measure import counters

    job = Job(selections=(Selection(selectors=("ml-kem-768/ref",)),), compilers=(CROSS,))
    with pipeline.build_one("ml-kem-768/ref", job).start() as worker:
        assert counters.examine(worker, "timer", cores.core(0)).counter.name == "cntvct_el0"
    with pytest.raises(UsageError, match="emulated"):
        pipeline.measure(job)


def test_a_cache_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    done = kembench("check", "ml-kem-512/ref", env={"KEMBENCH_CACHE": os.fspath(tmp_path / "file")}, status=1)
    assert "set KEMBENCH_CACHE" in done.stderr


@pytest.mark.parametrize(
    ("defines", "code"),
    [
        ("NDEBUG = 1", "#include <assert.h>\nvoid never(void) { assert(no_such_name); }"),
        ("_GNU_SOURCE = 1", "void *(*const finder)(const void *, int, size_t) = memrchr;"),
        ("SIZE_A = 1", "#define GLUE(a, b) a##b\nint pasted = GLUE(SIZE, _A);"),
    ],
)
def test_a_define_arrives_though_no_source_spells_it(tmp_path, defines, code):
    home = toy(tmp_path, manifest=f"defines = {{ {defines} }}", more=code)
    assert built(home).binary


def test_the_workers_files_that_are_compiled_together_share_no_variable_by_accident():
    steps = Planner().worker(toolchain.resolve(Compiler(cc="gcc"))).inputs
    driver, kem = (step.command for step in steps if JOINED in step.command)
    for command in (driver, kem):
        subprocess.run([*command, "-fsyntax-only", "-Werror=redundant-decls"], check=True)
