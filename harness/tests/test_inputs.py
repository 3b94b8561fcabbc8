"""A build follows all that the compiler, the assembler and the linker read, and reads nothing else."""

import shutil
import subprocess

import pytest

from kembench_harness import confinement, pipeline
from kembench_harness.build import selection, sources
from kembench_harness.build.planner import Planner
from kembench_harness.host import machine
from kembench_harness.job import Compiler, Job, Selection
from support.tools import need
from support.toy import toy

INCBIN = r"""__asm__(".pushsection .rodata\nblob: .incbin \"blob.bin\"\n.popsection");
extern const char blob[] __attribute__((visibility("hidden")));
int value(void) { return blob[0] - '0'; }"""


def variant(folder, code, manifest=""):
    """A toy whose key generation returns `value()`."""
    return toy(folder, manifest=manifest, keypair="int value(void); return value();", more=code)


def built(home, cc=None, **fields):
    [subject] = pipeline.build(Job(paths=(home,), compilers=(Compiler(cc=cc, cflags="-O1"),), **fields))
    return subject


def value(home, cc=None):
    subject = built(home, cc)
    assert not subject.failure, subject.log
    with subject.start() as worker:
        return worker.keypair()[0]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def library(path, number):
    write(source := path.with_name("f.c"), f"int value(void) {{ return {number}; }}")
    shared = path.suffix == ".so"
    subprocess.run(
        ["cc", "-fPIC", "-shared" if shared else "-c", source, "-o", path if shared else f"{source}.o"],
        check=True,
    )
    if not shared:
        path.unlink(missing_ok=True)
        subprocess.run(["ar", "rc", path, f"{source}.o"], check=True)


@pytest.fixture
def confined():
    if reason := confinement.missing():
        pytest.skip(reason)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_an_edit_counts_however_the_file_is_named(tmp_path, cc):
    need(cc)
    code = '#define BODY "a b#$.inc"\n#include BODY\nint value(void) { return N; }'
    home = variant(tmp_path / "a folder", code)
    for number in (1, 2, 1):
        write(home / "a b#$.inc", f"#define N {number}")
        assert value(home, cc) == number
    assert home / "a b#$.inc" in built(home, cc).files


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_what_the_assembler_reads_counts(tmp_path, cc):
    need(cc)
    home = variant(tmp_path, INCBIN, 'include_dirs = ["."]')
    for number in (1, 2):
        write(home / "blob.bin", str(number))
        assert value(home, cc) == number
    assert home / "blob.bin" in built(home, cc).files


def test_a_library_counts_and_so_does_one_that_takes_its_place(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second place"
    flags = f'"-L{first}", "-L{second}", "-Wl,-rpath,{first}"'
    home = variant(tmp_path, "", f'libraries = ["mine"]\ncflags = [{flags}]')
    digests = set()
    paths = [second / "libmine.a", second / "libmine.a", first / "libmine.a", *[first / "libmine.so"] * 2]
    for number, path in enumerate(paths):
        library(path, number)
        assert value(home) == number
        assert path in built(home).files
        digests.add(built(home).binary_digest)
    assert len(digests) == len(paths)


def test_the_environment_counts(tmp_path, monkeypatch):
    home = variant(tmp_path, "#include <n.h>\nint value(void) { return N; }")
    for number, name in enumerate(("one", "one", "two")):
        write(tmp_path / name / "n.h", f"#define N {number}")
        monkeypatch.setenv("CPATH", str(tmp_path / name))
        assert value(home) == number


def test_a_new_header_that_takes_the_place_of_another_counts(tmp_path):
    code = '#include "sub/n.h"\n#include <iso646.h>\nint value(void) { return N + M; }'
    home = variant(tmp_path, f"#define M 0\n{code}", 'include_dirs = ["early", "late"]')
    for number, folder in enumerate(("late", "early", ".")):
        write(home / folder / "sub" / "n.h", f"#define N {number}")
        assert value(home) == number
    write(home / "late" / "iso646.h", "#undef M\n#define M 10")
    assert value(home) == 12


def test_a_header_that_was_only_looked_for_counts(tmp_path):
    home = variant(
        tmp_path,
        '#if __has_include("n.h")\n#define N 1\n#else\n#define N 0\n#endif\nint value(void) { return N; }',
    )
    assert value(home) == 0
    write(home / "n.h", "")
    assert value(home) == 1


def test_a_file_of_flags_and_the_compiler_itself_count(tmp_path):
    home = variant(tmp_path, "int value(void) { return N + M; }", f'cflags = ["@{tmp_path}/flags"]')
    wrapper = tmp_path / "cc"
    for flag, wrapped in ((1, 10), (2, 10), (2, 100)):
        write(tmp_path / "flags", f"-DN={flag}")
        write(wrapper, f'#!/bin/sh\nexec cc -DM={wrapped} "$@"\n')
        wrapper.chmod(0o755)
        assert value(home, str(wrapper)) == flag + wrapped


@pytest.mark.parametrize(
    ("defines", "code"),
    [
        ("N_7 = {}, SET = 7", "#define GLUE(a, b) a##b\n#define OF(a, b) GLUE(a, b)\n#define N OF(N_, SET)"),
        ('N = "OTHER", OTHER = {}', ""),
        ("LONG_NAME = {}", "#define N LONG_\\\nNAME"),
    ],
)
def test_a_define_counts_though_no_source_spells_it(tmp_path, defines, code):
    for number in (1, 2):
        manifest = f"defines = {{ {defines.format(number)} }}"
        assert value(variant(tmp_path, f"{code}\nint value(void) {{ return N; }}", manifest)) == number


def test_checkouts_share_objects_and_digests_but_not_failures(tmp_path):
    home = variant(tmp_path / "one", '#include "n.h"\nint value(void) { return __FILE__[N]; }')
    write(home / "n.h", "#define N 0")
    copy = shutil.copytree(home, tmp_path / "another" / "toy")
    first, second = built(home), built(copy)
    assert (first.binary.path, first.source_digest) == (second.binary.path, second.source_digest)
    assert copy / "n.h" in second.files
    write(copy / "n.h", "#error broken")
    assert built(copy).failure and not built(home).failure


def test_variants_share_the_objects_that_their_defines_do_not_reach():
    job = Job(selections=(Selection(selectors=("ml-kem-512/ref", "ml-kem-768/ref")),))
    small, large = (
        {s.command[-1].rpartition("/")[2]: s.output for s in b.link.inputs} for b in pipeline.build(job)
    )
    assert small["keccak.c"] == large["keccak.c"] and small["kpke.c"] != large["kpke.c"]


def test_the_files_of_code_for_another_cpu_are_known(tmp_path):
    code = '#ifdef __aarch64__\n#include <arm_neon.h>\n#include "arm.h"\n#else\n#include "x86.h"\n#endif'
    for name, feature in (("arm.h", "sve2"), ("x86.h", "avx512_vbmi2")):
        home = toy(tmp_path / name, manifest=f'features = ["{feature}"]', more=code)
        write(home / "arm.h", ""), write(home / "x86.h", "")
        [subject] = selection.select(Job(paths=(home,)))
        [(_, files)] = sources.sources(subject, Planner(), print).files
        assert {path.name for path in files if path.parent == home} == {"toy.c", name}


def test_optional_features_are_used_and_named_where_the_cpu_has_them(tmp_path, monkeypatch):
    if "popcnt" not in machine.features():
        pytest.skip("needs x86-64")
    code = '#ifdef __POPCNT__\n#include "with.h"\n#else\n#include "without.h"\n#endif'
    optional = 'optional_features = ["popcnt", "sse4a", "avx512vbmi", "sha3"]\n'
    home = variant(tmp_path / "vector", code, optional + 'features = ["sse2"]')
    portable = variant(tmp_path / "portable", code, optional)
    for folder in (home, portable):
        write(folder / "with.h", "int value(void) { return 1; }")
        write(folder / "without.h", "int value(void) { return 2; }")

    monkeypatch.setenv("KEMBENCH_WITHOUT", "sse4a")
    rich = built(home)
    assert (value(home), rich.notes) == (1, ("Optional CPU features: built with popcnt and without sse4a.",))
    assert value(portable) == 2 and not any("Optional" in note for note in built(portable).notes)

    [refused] = pipeline.build(Job(paths=(home,), compilers=(Compiler(cflags="-O1 -mno-popcnt"),)))
    assert refused.notes[0] == "Optional CPU features: built without popcnt, sse4a."

    monkeypatch.setenv("KEMBENCH_WITHOUT", "sse4a,popcnt")
    poor = built(home)
    assert (value(home), poor.notes) == (2, ("Optional CPU features: built without popcnt, sse4a.",))
    assert (poor.source_digest, poor.files) == (rich.source_digest, rich.files)


@pytest.mark.usefixtures("confined")
def test_a_compiler_reads_only_what_the_job_names(tmp_path, monkeypatch):
    write(outside := tmp_path / "private" / "n.h", "#define N 3")
    home = variant(tmp_path, f'#include "{outside}"\nint value(void) {{ return N; }}')
    reason = built(home).reason
    assert f"denied it reading {outside}" in reason and "KEMBENCH_ALLOW" in reason
    monkeypatch.setenv("KEMBENCH_ALLOW", str(outside))
    assert value(home) == 3


@pytest.mark.usefixtures("confined")
def test_a_strangers_manifest_grants_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "private" / "n.h", "#define N 3")
    code = f'#include "n.h" /* {tmp_path} */\nint value(void) {{ return N; }}'
    home = variant(tmp_path, code, 'include_dirs = ["../private"]')
    assert "Permission denied" in built(home, untrusted=True).reason
    assert value(home) == 3


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_sources_reach_other_sources_through_parents_and_links(tmp_path, cc):
    need(cc)
    write(tmp_path / "common" / "n.h", '#include "deeper/three.h"')
    write(tmp_path / "common" / "deeper" / "three.h", "#define N 3")
    write(tmp_path / "elsewhere" / "m.h", "#define M 4")
    home = variant(
        tmp_path, '#include "../common/n.h"\n#include "linked/m.h"\nint value(void) { return N + M; }'
    )
    (home / "linked").symlink_to(tmp_path / "elsewhere")
    assert value(home, cc) == 7


@pytest.mark.usefixtures("confined")
def test_sources_reach_nothing_else_that_way(tmp_path):
    write(tmp_path / "token", "3")
    for name, included in (("parent", "../token"), ("link", "n.h")):
        home = toy(tmp_path, name, more=f'int n =\n#include "{included}"\n;')
        (home / "n.h").symlink_to(tmp_path / "token")
        assert "Permission denied" in built(home).reason
