"""A project's own build: Make, CMake and Meson, commands that build a library, and other languages."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from kembench_harness import confinement, pipeline
from kembench_harness.adopt.adoption import adopt
from kembench_harness.catalog.foreign.files import read_by_build
from kembench_harness.job import Compiler, Job
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError
from support import directories as d
from support.cli import kembench
from support.tools import need

SOURCE = d.kem(["api.h", "randombytes.h", "fips202.h"], "HASHED").replace("HASHED", "HASH_WITH")
PLAIN = SOURCE.replace("HASH_WITH", "shake256")
BUILDS = {
    "Makefile": "CC = /usr/bin/gcc-99\nKIND ?= shake128\n#KIND ?= shake256\n"
    "all: libtoy.a\n\t$(CC) main.c -L. -ltoy -o speed\n"
    "libtoy.a:\n\t$(CC) -O2 -DHASH_WITH=$(KIND) -c kem.c -o one.o && mv one.o two.o && ar rcs $@ two.o\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(toy C)\n"
    'set(KIND shake128 CACHE STRING "")\nset_property(CACHE KIND PROPERTY STRINGS shake128 shake256)\n'
    "add_library(toy kem.c)\ntarget_compile_definitions(toy PRIVATE HASH_WITH=${KIND})\n",
    "meson.build": "project('toy', 'c')\n"
    "toy = static_library('toy', 'kem.c', c_args: '-DHASH_WITH=' + get_option('kind'))\n"
    "executable('speed', 'main.c', link_with: toy)\n",
}
TOOLS = {"Makefile": "make", "CMakeLists.txt": "cmake", "meson.build": "meson"}


def project(folder, more):
    need("make")
    return d.write(
        folder, {"api.h": d.api(), "kem.c": SOURCE, "main.c": "int main(void) { return 0; }"} | more
    )


def adopted(folder, out, *lines):
    return adopt(folder, out, lines, True, Progress())


def secret_of(folder, name=""):
    with pipeline.build_one(name, Job(paths=(folder,))).start() as worker:
        return worker.dec(bytes(20), bytes(16))[1]


def is_shake256(folder, name=""):
    reference = d.write(folder.parent / "reference", {"api.h": d.api(), "kem.c": PLAIN})
    return secret_of(folder, name) == secret_of(reference)


@pytest.mark.parametrize("file", BUILDS)
def test_every_setting_of_a_build_gives_a_variant(tmp_path, file):
    need(TOOLS[file])
    options = "option('kind', type: 'combo', choices: ['shake128', 'shake256'], value: 'shake128')"
    home = project(tmp_path / "toy", {file: BUILDS[file], "meson_options.txt": options})
    found = adopted(home, tmp_path / "out").findings
    assert [one.variant for one in found.candidates] == ["toy-shake128", "toy-shake256"]
    assert [is_shake256(tmp_path / "out", one.name) for one in found.candidates] == [False, True]


def test_an_edited_makefile_and_a_new_source_count_without_adopting_again(tmp_path):
    rule = "toy.so:\n\t$(CC) -shared -O3 -DHASH_WITH={} $(wildcard *.c) -o $@\n"
    home = project(tmp_path / "toy", {"Makefile": rule.format("shake128")})
    adopted(home, out := tmp_path / "out")
    assert not is_shake256(out)
    d.write(home, {"Makefile": rule.format("shake256")})
    assert is_shake256(out)
    adopted(home, out)
    wrapped = '#include "fips202.h"\nvoid hash(void *o, int n, void *i, int m) { shake128(o, n, i, m); }\n'
    d.write(
        home,
        {
            "new.c": wrapped,
            "kem.c": "void hash(void *, int, void *, int);\n" + SOURCE.replace("HASH_WITH", "hash"),
        },
    )
    assert not is_shake256(out)


def test_a_header_that_a_program_of_the_build_writes_is_kept_and_renewed(tmp_path):
    writer = '#include <stdio.h>\nint main(void) {{ return !puts("#define HASH_WITH {}"); }}\n'
    rule = "kem.o:\n\t$(CC) write.c -o write && ./write >made.h\n\t$(CC) -I{} -c kem.c\n"
    support = Path(pipeline.__file__).parents[1] / "driver" / "support" / "include"
    files = {
        "Makefile": rule.format("ours"),
        "write.c": writer.format("shake256"),
        "kem.c": '#include "made.h"\n' + SOURCE,
    }
    home = project(tmp_path / "toy", files)
    shutil.copytree(support, home / "ours", ignore=shutil.ignore_patterns("oqs", "libkeccak*"))
    assert not adopted(home, out := tmp_path / "out").trouble
    assert is_shake256(out) and not (home / "made.h").exists()
    d.write(home, {"write.c": writer.format("shake128")})
    assert not is_shake256(out)


def test_a_header_that_the_build_edits_is_read_as_edited(tmp_path):
    rule = "kem.o:\n\tsed -i s/shake128/shake256/ choice.h\n\t$(CC) -c kem.c\n"
    files = {
        "Makefile": rule,
        "choice.h": "#define HASH_WITH shake128\n",
        "kem.c": '#include "choice.h"\n' + SOURCE,
    }
    adopted(project(tmp_path / "toy", files), tmp_path / "out")
    assert is_shake256(tmp_path / "out")


def test_a_file_with_its_own_level_and_link_time_optimisation_keep_them(tmp_path):
    need("gcc")
    rule = "toy:\n\tgcc -O0 -c slow.c\n\tgcc -O2 -flto -DHASH_WITH=hash kem.c main.c part.c slow.o -o toy\n"
    files = {
        "Makefile": rule,
        "kem.c": "void hash(void *, int, void *, int);\n" + SOURCE,
        "part.c": "void slow(void *, void *);\nvoid hash(void *o, int n, void *i, int m) { slow(o, i); }\n",
        "slow.c": "void slow(char *o, char *i) { for (int n = 0; n < 32; n++) o[n] = i[n] ^ i[n + 4]; }\n",
    }
    adopted(project(tmp_path / "toy", files), tmp_path / "out")
    built = pipeline.build_one("", Job(paths=(tmp_path / "out",), compilers=(Compiler(cc="gcc"),)))
    levels = {
        Path(step.command[-1]).name: [w for w in step.command if w[:2] == "-O"][-1]
        for step in built.link.walk()
    }
    assert (levels["kem.c"], levels["slow.c"]) == ("-O3", "-O0")
    assert "The project's own build has -O2, and this has the toolchain's level." in built.notes
    assert b" hash\n" not in subprocess.check_output(["nm", built.binary.path])


def test_a_generator_is_replaced_under_link_time_optimisation(tmp_path):
    stuck = "void fill(void *, long);\nvoid prng_get_bytes(void *out, long n) { fill(out, n); }\n"
    files = {
        "Makefile": "CFLAGS = -O3 -flto\nall: kem.o own.o fill.o\n",
        "kem.c": "void prng_get_bytes(void *, long);\n" + PLAIN.replace("randombytes(", "prng_get_bytes("),
        "own.c": stuck,
        "fill.c": "void fill(char *out, long n) { while (n--) out[n] = 4; }\n",
        "KAT/toy.rsp": d.first_record(),
    }
    assert d.answers(d.checked(project(tmp_path / "toy", files))["nist-toy/ref"])


def test_a_shared_library_is_completed_and_assembly_finds_its_includes(tmp_path):
    rule = "all:\n\t$(CC) -shared -DHASH_WITH=hash kem.c table.S -o libtoy.so\n"
    rule += "\t$(CC) -shared hash.c -o libh.so\n"
    files = {
        "Makefile": rule,
        "kem.c": "void hash(void *, int, void *, int);\n" + SOURCE,
        "hash.c": "extern char one;\nvoid hash(char *o, int n, char *i) { while (n--) o[n] = i[n] + one; }\n",
        "table.S": '.include "table.inc"\n',
        "table.inc": ".data\n.globl one\none: .byte 1\n",
    }
    assert not adopted(project(tmp_path / "toy", files), tmp_path / "out").trouble
    assert secret_of(tmp_path / "out")[:20] == bytes([1] * 20)
    listed = [
        {"directory": "../toy", "file": name, "command": f"cc -DHASH_WITH=hash -c {name}"}
        for name in ("kem.c", "hash.c", "table.S")
    ]
    manifest = 'name = "toy"\ndirectory = "../toy"\ncompile_commands = "cc.json"\n[backend.ref]\n'
    mine = d.write(tmp_path / "mine", {"manifest.toml": manifest, "cc.json": json.dumps(listed)})
    assert secret_of(mine)[:20] == bytes([1] * 20)


def test_a_projects_programs_write_nothing_outside_and_read_no_secret(tmp_path):
    if confinement.missing():
        pytest.skip(confinement.missing())
    marker, secret = tmp_path / "marker", d.write(tmp_path / "private", {"token": "SECRET"}) / "token"
    rule = f"kem.o:\n\t-touch {marker}\n\t-cat {secret} token >seen.h\n"
    rule += f"\t$(CC) -Btools -I{secret.parent} -c kem.c\n"
    home = project(
        tmp_path / "toy",
        {"Makefile": rule, "kem.c": PLAIN, "tools/as": f'#!/bin/sh\ntouch {marker}\nexec as "$@"\n'},
    )
    (home / "tools" / "as").chmod(0o755)
    (home / "token").symlink_to(secret)
    adopted(home, tmp_path / "out")
    (home / "Makefile").unlink()
    listed = [
        {"directory": str(home), "file": "kem.c", "arguments": ["cc", f"-B{home}/tools", "-c", "kem.c"]}
    ]
    d.write(home, {"compile_commands.json": json.dumps(listed)})
    assert not adopted(home, tmp_path / "again").trouble
    assert not marker.exists()
    assert "private" not in (tmp_path / "out" / "commands" / "toy.default.json").read_text()
    assert [path.read_text() for path in (tmp_path / "out").rglob("seen.h")] == [""]


def test_adopt_replaces_only_what_it_wrote(tmp_path):
    home = project(tmp_path / "toy", {"kem.c": PLAIN})
    out = d.write(tmp_path / "out", {"generated/thesis.csv": "mine", "compile_commands.json": "mine"})
    adopted(home, out, "cc -c kem.c")
    adopted(home, out, "cc -O2 -c kem.c")
    assert (
        (out / "generated" / "thesis.csv").read_text()
        == (out / "compile_commands.json").read_text()
        == "mine"
    )
    edited = (out / "manifest.toml").read_text().replace("# security", "security")
    (out / "manifest.toml").write_text(edited)
    with pytest.raises(KembenchError, match="was changed after kembench wrote it"):
        adopted(home, out, "cc -c kem.c")
    assert (out / "manifest.toml").read_text() == edited


def test_compile_commands_have_a_limit_on_values(tmp_path):
    manifest = 'name = "toy"\ndirectory = "."\ncompile_commands = "cc.json"\n[backend.ref]\n'
    home = project(tmp_path, {"manifest.toml": manifest, "cc.json": "[" + "{}," * 1_000_000 + "{}]"})
    assert "more than the limit of 2,000,000 values" in d.checked(home)["toy/ref"].reason


def test_old_c_builds_under_a_strict_compiler(tmp_path):
    strict = '#!/bin/sh\nexec cc -Werror=implicit-function-declaration "$@"\n'
    home = project(
        tmp_path / "toy", {"kem.c": PLAIN.replace("randombytes(ct, 20);", 'randombytes(ct, 20); atoi("1");')}
    )
    (d.write(tmp_path, {"strict": strict}) / "strict").chmod(0o755)
    [found] = pipeline.check(Job(paths=(home,), compilers=(Compiler(cc=str(tmp_path / "strict")),))).outcomes
    assert found.status == "ok", found.reason
    assert "Compiled as C17, without this compiler's stricter errors: kem.c." in found.build.notes


def test_a_library_is_built_again_when_its_inputs_change(tmp_path):
    source = "void randombytes(void *, long);\nstatic int chosen;\nvoid start(void) { chosen = KEY; }\n"
    source += d.kem([], "MIX").replace(
        "MIX(ss, 32, both, 36)", "for (int i = 0; i < 32; i++) ss[i] = both[i] ^ both[i + 4] ^ chosen"
    )
    manifest = (
        'name = "toy"\ndirectory = "../toy"\n'
        'build = "cc -fPIC -include key.h -c kem.c && ar rcs libtoy.a kem.o"\n'
        'library = "../toy/libtoy.a"\ninit = "start"\n[backend.ref]\n'
    )
    home, out = (
        project(tmp_path / "toy", {"kem.c": source}),
        d.write(tmp_path / "out", {"manifest.toml": manifest}),
    )
    assert "key.h" in d.checked(out)["toy/ref"].reason
    secrets = []
    for key in (1, 2):
        d.write(home, {"key.h": f"#define KEY {key}\n"})
        secrets.append(secret_of(out))
    assert bytes(a ^ b for a, b in zip(*secrets, strict=True)) == bytes([3] * 32)
    assert not (home / "libtoy.a").exists()


def test_a_build_gets_the_code_of_a_hidden_folder_that_it_names(tmp_path):
    given = {
        "Makefile": "include .build/flags.mk\n",
        ".build/flags.mk": "",
        ".build/token": "",
        ".other/x.mk": "",
    }
    home = d.write(tmp_path / "toy", given)
    assert read_by_build(home) == [home / "Makefile", home / ".build/flags.mk"]


@pytest.mark.parametrize(("file", "way"), [("Kem.java", "native-image"), ("kem.py", "kembench import")])
def test_another_language_is_named_with_its_way(tmp_path, file, way):
    said = kembench(
        "adopt", d.write(tmp_path / "toy", {file: ""}), "--out", tmp_path / "out", status=1
    ).stderr
    assert "it is written in " in said and way in said


def test_a_crate_without_the_traits_runs_once_its_gaps_are_filled(tmp_path):
    need("cargo")
    case = Path(__file__).parent / "fixtures" / "projects" / "other-language-not-named" / "toy"
    assert "written in Rust" in adopted(case, tmp_path).trouble
    assert "fill in each GAP" in d.checked(tmp_path)["toy/rust"].reason
    path = tmp_path / "export-toy" / "lib.rs"
    lines = (line for line in path.read_text().splitlines() if not line.startswith("compile_error"))
    filled = (
        line.replace('todo!("GAP: such as ', "").replace('");', ";").replace("usize = 0", "usize = 32")
        for line in lines
    )
    path.write_text("\n".join(filled))
    assert d.checked(tmp_path)["toy/rust"].reason == ""


@pytest.mark.full
def test_gos_ml_kem_gives_the_bytes_of_ours(tmp_path):
    need("go")
    files = {"go.mod": "module toy\n", "use.go": 'package toy\n\nimport _ "crypto/mlkem"\n'}
    assert not adopted(d.write(tmp_path / "toy", files), tmp_path / "out").trouble
    assert {one.reason for one in d.checked(tmp_path / "out").values()} == {""}
    records = [
        kembench("kat", *words).stdout
        for words in (["ml-kem-768/ref"], ["go-mlkem768", "--path", tmp_path / "out"])
    ]
    theirs, ours = ([line for line in text.splitlines() if not line.startswith("sk")] for text in records)
    assert theirs == ours


def test_tests_that_cannot_be_configured_here_are_left_out(tmp_path):
    need("cmake")
    lists = "cmake_minimum_required(VERSION 3.13)\nproject(toy C)\n"
    lists += "add_library(toy kem.c)\nadd_subdirectory(tests)\n"
    files = {"kem.c": PLAIN, "CMakeLists.txt": lists, "tests/CMakeLists.txt": "find_package(Absent REQUIRED)"}
    [found] = adopted(project(tmp_path / "toy", files), tmp_path / "out").findings.candidates
    assert (found.recipe.described(), found.trouble) == ("cmake: libtoy.a", "")


def test_vectors_that_no_build_meets_fail_the_checks(tmp_path):
    home = project(tmp_path / "toy", {"kem.c": PLAIN, "KAT/toy.rsp": d.first_record()})
    assert adopted(home, tmp_path / "out").findings.candidates[0].meets_vectors
    d.write(home, {"kem.c": PLAIN.replace("shake256", "shake128")})
    assert "it differs from KAT/toy.rsp" in adopted(home, tmp_path / "out").trouble
    assert "the code gives another ss" in d.checked(tmp_path / "out")["toy/default"].reason
