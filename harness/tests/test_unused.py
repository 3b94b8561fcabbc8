"""An edit without effect is named."""

from kembench_harness import pipeline
from kembench_harness.job import Compiler, Job
from support.cli import kembench
from support.toy import toy


def notes(home, cflags="-O1"):
    found = pipeline.build(Job(paths=(home,), compilers=(Compiler(cflags=cflags),)))
    assert not found[0].failure, found[0].log
    return list(found[0].notes)


def test_a_define_that_nothing_reads(tmp_path):
    home = toy(tmp_path, manifest="defines = { ROUNDS = 1, RUONDS = 2 }", enc="spin(ROUNDS); /* RUONDS */")
    assert notes(home, "-O1 -DNDEBUG -DTYPO") == ["No source reads the define RUONDS, TYPO."]
    assert "RUONDS" in kembench("check", "--path", home).stdout


def test_a_define_that_the_source_overrides(tmp_path):
    home = toy(tmp_path, manifest="defines = { ROUNDS = 1 }", enc="\n#define ROUNDS 2\nspin(ROUNDS);")
    expected = ["The sources define ROUNDS again, and their value is the one that counts."]
    assert notes(home) == expected
    assert notes(home) == expected


def test_files_that_no_back_end_uses(tmp_path):
    home = toy(
        tmp_path, more='#ifdef __ARM_NEON\n#include "arm.h"\n#elif defined WIDE\n#include "wide.h"\n#endif'
    )
    with (home / "manifest.toml").open("a") as file:
        file.write(
            '[backend.wide]\ndefines = { WIDE = 1 }\nsources = ["wide.c"]\n'
            '[backend.neon]\nfeatures = ["asimd"]\n'
        )
    for name in ("arm.h", "wide.h", "wide.c", "test_kem.c"):
        (home / name).write_text("")
    assert notes(home) == []
    (home / "params.h").write_text("#define K 5")
    (home / "ntt.c").write_text("")
    assert notes(home) == ["The build did not use ntt.c, params.h."]


def test_a_source_that_nothing_calls(tmp_path):
    home = toy(tmp_path, enc="void ntt(void); ntt();", more="__attribute__((weak)) void ntt(void) {}")
    manifest = home / "manifest.toml"
    manifest.write_text(manifest.read_text().replace('"toy.c"', '"toy.c", "fast.c"'))
    (home / "fast.c").write_text("void nnt(void) {}")
    assert notes(home) == ["Nothing calls the code of fast.c."]
    (home / "fast.c").write_text("void ntt(void) {}")
    assert notes(home) == []


def test_a_source_that_gives_no_object_fails_the_build(tmp_path):
    home = toy(tmp_path)
    manifest = home / "manifest.toml"
    manifest.write_text(manifest.read_text().replace('"toy.c"', '"toy.c", "fast.asm"'))
    (home / "fast.asm").write_text("ret")
    [built] = pipeline.build(Job(paths=(home,)))
    assert built.failure == "failed" and "fast.asm" in built.reason
