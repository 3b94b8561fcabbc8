"""The constant-time check: planted leaks are found at their lines, and sound code is left alone."""

import re

import pytest

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.host import machine
from kembench_harness.job import Compiler, Job, Selection
from kembench_results.format import runfile
from kembench_results.settings import shipped
from support import directories
from support.cli import kembench
from support.planted import check_of, checked, edited, lattice, refused_for
from support.tools import need
from support.toy import toy

BRANCH, ADDRESS = "a branch depends on a secret", "an address depends on a secret"
MASK, DIVISION = "the mask of a load or store depends on a secret", "a division takes a secret"
STATE = "static volatile unsigned sink, table[256]; (void)table; (void)sink;"
DECLASSIFY = "\nvoid crypto_declassify(const void *, unsigned long long);\n"
SELECT = "kb_ct_select(ss, key_coins, rejection_key, 32, kb_ct_differ(ct, again, KPKE_CT_BYTES));"
MEMCMP = "memcpy(ss, memcmp(ct, again, KPKE_CT_BYTES) ? rejection_key : key_coins, 32); /* here */"
X86 = machine.architecture() == "x86_64"
# The secret is in the highest lane alone.
GATHER = "_mm256_i32gather_epi32((int *)table, _mm256_setr_epi32(0, 0, 0, 0, 0, 0, 0, sk[0]), 4)"
WIDE_GATHER = "_mm512_i32gather_epi32(_mm512_maskz_set1_epi32(0x8000, sk[0]), (int *)table, 4)"
MASKED_LOAD = (
    "_mm256_maskload_epi32((int *)table, _mm256_setr_epi32(0, 0, 0, 0, 0, 0, 0, (signed char)sk[0]))"
)
SECRET_MASK = "_mm512_test_epi32_mask(_mm512_set1_epi32(sk[0]), _mm512_set1_epi32(1))"
MASKED_GATHER = f"_mm512_mask_i32gather_epi32((__m512i){{0}}, {SECRET_MASK}, (__m512i){{0}}, (int *)table, 4)"
EITHER = "(size_t)abs ^ (-(size_t)(sk[0] & 1) & ((size_t)ffs ^ (size_t)abs))"
HAS_SHA = (
    '({ unsigned a = 7, b, c = 0; __asm__("cpuid" : "+a"(a), "=b"(b), "+c"(c) :: "edx"); b >> 29 & 1; })'
)

# By name: the code of dec, what it leaks, and the CPU feature that it needs.
LEAKS = {
    "branch": ("if (sk[0] & 1) sink = 1;", BRANCH, ""),
    "rare-branch": ("if (sk[5] == 77) sink = 1;", BRANCH, ""),
    "load": ("sink = table[sk[3]];", ADDRESS, ""),
    "store": ("table[sk[3] & 1] = 1;", ADDRESS, ""),
    "dividend": ("sink = sk[0] / (sink | 3);", DIVISION, ""),
    "divisor": ("table[0] = sk[0] | 1; sink = 1000 / table[0];", DIVISION, ""),
    "pointer": (f"int (*volatile f)(int) = (int (*)(int))({EITHER}); sink = f(1);", BRANCH, ""),
    "libc": ("sink = 200 * (sk[0] & 1); memset((void *)table, 0, sink);", f"{BRANCH} in libc, called", ""),
    "gather": (f"sink = _mm256_extract_epi32({GATHER}, 7);", ADDRESS, "avx2"),
    "wide-gather": (f"sink = _mm512_reduce_add_epi32({WIDE_GATHER});", ADDRESS, "avx512f"),
    "masked-load": (f"sink = _mm256_extract_epi32({MASKED_LOAD}, 7);", MASK, "avx2"),
    "wide-masked-load": (
        "sink = _mm512_maskz_loadu_epi32(sk[0] << 8, (int *)table + sink)[7];",
        MASK,
        "avx512f",
    ),
    "wide-masked-store": (
        "_mm512_mask_compressstoreu_epi32((int *)table, sk[0], _mm512_set1_epi32(1));",
        MASK,
        "avx512f",
    ),
    "wide-gather-mask": (f"sink = {MASKED_GATHER}[0];", MASK, "avx512f"),
    "wide-mask-branch": (f"if (_mm512_kortestz({SECRET_MASK}, 0)) sink = 1;", BRANCH, "avx512f"),
    # Valgrind hides these two features, and so runs other code than the timer does.
    "dispatch-avx512": ('if (__builtin_cpu_supports("avx512f") && sk[0] & 1) sink = 1;', BRANCH, "avx512f"),
    "dispatch-sha": (f"if ({HAS_SHA} && sk[0] & 1) sink = 1;", BRANCH, "sha_ni"),
}
SOUND = {
    "public": "spin(ct[0]); sink = table[ct[1]] + ct[2] / (sink | 3);",
    "declassified": f"{DECLASSIFY} unsigned char x = sk[0]; crypto_declassify(&x, 1); spin(x);",
    "counts-its-calls": "static unsigned calls; spin(calls++ % 7);",
    "keeps-memory": "char *volatile kept = malloc(16); memcpy(kept, sk, 16);",
    "floating-constants": "volatile double x = ct[0]; if (x * 2.5 + 0.125 < x) abort();",
}


def leaky(folder, name, code, manifest="", **more):
    """With a longer pk, sk is not a copy of it and so stays secret."""
    return toy(folder, name, manifest, pk=17, dec=f"{STATE} {code} /* here */", **more)


def marked(source):
    return source.read_text().partition("/* here */")[0].count("\n") + 1


def outcomes(build):
    return {found.operation: found.outcome for found in build.constant_time}


def plant(folder, names):
    for name in names:
        code, _, feature = LEAKS[name]
        vector = f'features = ["{feature}"]\ncflags = ["-include", "immintrin.h"]'
        leaky(folder, name, code, vector if "_mm" in code else "")
    for name, code in SOUND.items():
        leaky(folder, name, code)


def assert_placed(folder, outcome, name):
    found = outcome.build.constant_time_of("decaps")
    line = marked(folder / name / "toy.c")
    assert str(found) == f"decaps: {LEAKS[name][1]} at {name}/toy.c:{line} in crypto_kem_dec"
    assert outcomes(outcome.build) == {"keygen": "none found", "encaps": "none found", "decaps": "leak"}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    plant(folder, [name for name, (_, _, feature) in LEAKS.items() if feature in ("", *machine.features())])
    return folder, checked(paths=(folder,))


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_placed_by_default_and_the_build_is_kept(planted, name):
    folder, found = planted
    if f"{name}/ref" not in found:
        pytest.skip(f"this CPU lacks {LEAKS[name][2]}")
    assert_placed(folder, found[f"{name}/ref"], name)
    assert found[f"{name}/ref"].status == "ok"


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_has_no_leak(planted, name):
    build = planted[1][f"{name}/ref"].build
    assert set(outcomes(build).values()) == {"none found"}, build.constant_time
    # Whether all sets fit in the time depends on the machine, and the outcome must say so.
    finished = all(found.sets >= 1000 for found in build.constant_time)
    assert check_of(build, "constant time").outcome == ("passed" if finished else "partial")


@pytest.mark.full
@pytest.mark.parametrize(
    "compiler",
    [("aarch64-linux-gnu-gcc", "-O3"), ("aarch64-linux-gnu-gcc", "-O0"), ("clang", "-O2"), ("gcc", "-O0")],
)
def test_other_compilers_and_architectures(tmp_path, compiler):
    need(compiler[0], *(["qemu-aarch64"] if "aarch64" in compiler[0] else []))
    names = ["branch", "load", "store", "dividend", "divisor", "pointer"]
    plant(tmp_path, names)
    found = checked(paths=(tmp_path,), compilers=(Compiler(cc=compiler[0], cflags=compiler[1]),))
    for name in names:
        assert_placed(tmp_path, found[f"{name}/ref"], name)
    for name in SOUND:
        assert set(outcomes(found[f"{name}/ref"].build).values()) == {"none found"}


def test_the_table_names_the_line_that_leaks(tmp_path):
    home = lattice(tmp_path, "leaky", {SELECT: MEMCMP})
    out = tmp_path / "run.json.gz"
    printed = kembench("run", "--path", home, "--effort", "quick", "--budget", 0.2, "--out", out)
    assert f"leaky/kem.c:{marked(home / 'kem.c')}" in printed.stdout
    run = runfile.read(out).run
    assert not any(row.failure for row in run.rows)
    assert outcomes(run.builds[0]) == {"keygen": "none found", "encaps": "none found", "decaps": "leak"}


def test_a_function_that_the_linker_drops_takes_no_blame(tmp_path):
    home = leaky(tmp_path, "libc", LEAKS["libc"][0])
    (home / "dropped.c").write_text('void dropped(void)\n{\n    __asm__(".fill 65536");\n}\n')
    manifest = home / "manifest.toml"
    manifest.write_text(edited(manifest.read_text(), {'"toy.c"': '"dropped.c", "toy.c"'}))
    assert_placed(tmp_path, checked(paths=(home,))["libc/ref"], "libc")


def test_a_matrix_seed_needs_no_declaration(tmp_path):
    home = lattice(tmp_path, "plain")
    source = (shipped("implementations") / "lattice/kpke.c").read_text()
    (home / "own.c").write_text(re.sub(r"crypto_declassify\(.*;", "", source))
    manifest = home / "manifest.toml"
    manifest.write_text(edited(manifest.read_text(), {"lattice/kpke.c": "own.c"}))
    build = checked(paths=(home,))["plain/ref"].build
    assert set(outcomes(build).values()) == {"none found"}, build.constant_time
    assert "the seed at one end of pk, which is taken to be public" in map(str, build.exemptions)


@pytest.mark.skipif(not X86, reason="the assembly is for x86-64")
def test_a_leak_in_assembly_with_macros_and_intel_syntax(tmp_path):
    home = leaky(tmp_path, "hand", "void look(const void *); look(sk);")
    (home / "look.S").write_text(
        ".intel_syntax noprefix\n.macro fetch to\nmovzx \\to, byte ptr [rdi]\n.endm\n"
        ".text\n.globl look\n.type look, @function\nlook:\nfetch eax\njmp 1f\n.quad -1, 0x0f0b\n"
        "1: and eax, 7\nmov al, [rdi + rax] /* here */\nret\n.size look, . - look\n"
    )
    manifest = home / "manifest.toml"
    manifest.write_text(edited(manifest.read_text(), {'"toy.c"': '"toy.c", "look.S"'}))
    found = checked(paths=(home,))["hand/ref"].build.constant_time_of()
    assert str(found) == f"decaps: {ADDRESS} at hand/look.S:{marked(home / 'look.S')} in look"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (
            "struct timespec t; clock_gettime(CLOCK_REALTIME, &t); spin(t.tv_nsec % 99991);",
            "its path differs between two calls with the same secrets",
        ),
        ("pthread_t t; pthread_create(&t, 0, idle, 0); pthread_join(t, 0);", "it works in other threads"),
        pytest.param(
            '__asm__ volatile("enter $0, $0; leave");',
            r"the tracer does not know an instruction at odd/toy.c:\d+",
            marks=pytest.mark.skipif(not X86, reason="the instruction is x86's"),
        ),
    ],
)
def test_what_the_tracer_cannot_follow_is_neither_a_leak_nor_a_pass(tmp_path, code, reason):
    idle = "void *idle(void *unused) { spin(100000); return unused; }"
    manifest = (
        'cflags = ["-include", "pthread.h", "-mno-red-zone"]' if X86 else 'cflags = ["-includepthread.h"]'
    )
    home = leaky(tmp_path, "odd", f"void *idle(void *); {code}", manifest, more=idle)
    build = checked(paths=(home,))["odd/ref"].build
    assert outcomes(build) == {"keygen": "none found", "encaps": "none found", "decaps": "not checked"}
    assert re.match(reason, build.constant_time_of().reason)
    assert check_of(build, "constant time").outcome == "partial"


@pytest.mark.parametrize("code", ["spin(300000);", pytest.param("usleep(20000);", marks=pytest.mark.full)])
def test_a_build_that_runs_out_of_time_is_partial(tmp_path, code):
    build = checked(paths=(leaky(tmp_path, "slow", code),))["slow/ref"].build
    found, check = build.constant_time_of("decaps"), check_of(build, "constant time")
    assert found.outcome == "none found" and 3 <= found.sets < 1000
    assert (check.outcome, check.reached) == ("partial", f"{found.sets} sets of secrets in decaps")


def test_a_verdict_that_is_returned_may_steer(tmp_path):
    tag = "unsigned char d = 0; for (int i = 0; i < 16; i++) d |= ss[i] ^ ct[16 + i];"
    early = "for (volatile int i = 0; i < 16; i++) if ((ss[i] ^ ct[16 + i]) & 15) return -1;"
    for name, verdict in (("sound", f"{tag} if (d) {{ spin(9); return -1; }}"), ("early", early)):
        home = toy(tmp_path, name, pk=17, enc="memcpy(ct + 16, ss, 16);", dec=verdict)
        manifest = home / "manifest.toml"
        manifest.write_text(edited(manifest.read_text(), {"ct = 16": "ct = 32"}))
    found = checked(paths=(tmp_path,))
    assert found["sound/ref"].build.constant_time_of().outcome == "none found"
    assert found["early/ref"].build.constant_time_of().outcome == "leak"


def test_openssl_is_exempt_but_what_follows_it_is_not(tmp_path):
    hashing = "unsigned char sum[32]; SHA256(sk, 16, sum);"
    manifest = 'libraries = ["crypto"]\ncflags = ["-include", "openssl/sha.h"]'
    leaky(tmp_path, "sound", hashing, manifest)
    leaky(tmp_path, "after", f"{hashing} sink = table[sum[0]];", manifest)
    found = checked(paths=(tmp_path,))
    assert found["sound/ref"].build.constant_time_of().outcome == "none found"
    assert list(map(str, found["sound/ref"].build.exemptions)) == ["the insides of OpenSSL"]
    assert found["after/ref"].build.constant_time_of().reason == ADDRESS


def test_a_combiner_has_its_members_leak(tmp_path):
    leaky(tmp_path, "half", LEAKS["load"][0])
    home = tmp_path / "both"
    home.mkdir()
    (home / "manifest.toml").write_text(
        'name = "both"\ninclude = ["hybrid/concatenation.toml"]\n'
        'members = ["half", "x25519-dh"]\n[backend.ref]\n'
    )
    build = checked("both", paths=(tmp_path,))["both/ref"].build
    assert outcomes(build) == {"keygen": "none found", "encaps": "none found", "decaps": "leak"}
    assert build.constant_time_of("encaps").reason == "outside OpenSSL"
    assert f"in decaps of its member half/ref, {ADDRESS} at half/toy.c:" in str(build.constant_time_of())


def test_asking_for_constant_time_refuses_a_leak_and_adds_valgrind(tmp_path):
    need("valgrind", "objdump")
    names = [name for name in ("dispatch-avx512", "dispatch-sha") if LEAKS[name][2] in machine.features()]
    for name in ("dividend", *names):
        leaky(tmp_path, name, LEAKS[name][0])
    leaky(tmp_path, "one-in-billions", "unsigned x; memcpy(&x, sk, 4); if (x == 123456789) sink = 1;")
    leaky(tmp_path, "public", SOUND["public"])
    found = checked(paths=(tmp_path,), constant_time=True)
    for name in ("dividend", *names, "one-in-billions"):
        refused_for(found[f"{name}/ref"], rf"a secret at {name}/toy.c:{marked(tmp_path / name / 'toy.c')} in")
    [division] = found["public/ref"].build.exemptions
    assert found["public/ref"].status == "ok"
    assert (division.what[:10], division.place.line) == ("a division", marked(tmp_path / "public/toy.c"))


def test_public_values_can_be_declared_and_are_listed(tmp_path):
    need("valgrind", "objdump")
    sampler = "static __attribute__((noinline)) void ns_sample(int x) { if (x & 1) spin(1); }"
    more = f"{sampler} void call(int x) {{ ns_sample(x); spin(1); }}"
    code = {"pk": 17, "keypair": "void call(int); call(sk[0]);", "more": more}
    toy(tmp_path, "undeclared", **code)
    toy(tmp_path, "function", 'public_functions = ["sample"]', **code)
    toy(tmp_path, "keygen", "variable_time_keygen = true", **code)
    declared = f"{DECLASSIFY} crypto_declassify(sk, 1); /* here */ {code['keypair']}"
    line = marked(toy(tmp_path, "value", **code | {"keypair": declared}) / "toy.c")
    found = checked(paths=(tmp_path,), constant_time=True)
    refused_for(found["undeclared/ref"], "all in key generation.*public_functions or variable_time_keygen")
    for name, exempt in (
        ("function", "the function sample, as its manifest asks"),
        ("keygen", "key generation"),
        ("value", f"crypto_declassify at value/toy.c:{line} in crypto_kem_keypair"),
    ):
        build = found[f"{name}/ref"].build
        assert check_of(build, "constant time").outcome == "passed"
        assert list(map(str, build.exemptions)) == [exempt]


@pytest.mark.parametrize("on", [0, 1])
def test_a_project_lists_no_declaration_that_is_compiled_away(tmp_path, on):
    part = "\n#if ON\nvoid crypto_declassify(const void *, unsigned long long);\n"
    part += "#define PUBLIC crypto_declassify\n#else\n#define PUBLIC(data, length)\n#endif\n"
    source = directories.kem(["api.h", "randombytes.h", "fips202.h"], "shake256")
    source = part + source.replace("randombytes(ct, 20);", "randombytes(ct, 20); PUBLIC(ct, 20);")
    directories.write(tmp_path / "toy", {"api.h": directories.api(), "kem.c": source})
    manifest = f'name = "toy"\ndirectory = "../toy"\ndefines = {{ ON = {on} }}\n[backend.ref]\n'
    found = directories.checked(directories.write(tmp_path / "mine", {"manifest.toml": manifest}))["toy/ref"]
    assert found.status == "ok", found.reason
    assert any(one.what == "crypto_declassify" for one in found.build.exemptions) == on


@pytest.mark.parametrize(
    "features", ['["avx512f", "avx512_vp2intersect"]', '["sha3"]' if X86 else '["avx2"]']
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_declarations_are_listed_for_a_back_end_that_cannot_run(tmp_path, monkeypatch, features, newline):
    monkeypatch.setenv("KEMBENCH_WITHOUT", "avx512_vp2intersect")
    home = toy(tmp_path, "far", f"features = {features}", dec='\n#include "part.h"\n')
    lines = [
        '#include "crypto_declassify.h"',
        "/* Not crypto_declassify(a, 1),",
        '   nor */ puts("/*"); // crypto_declassify(b, 1)',
        "crypto_declassify(ss, 1);",
        "#define PUBLIC(x) \\",
        "    crypto_declassify(x, 1)",
        "PUBLIC(sk);",
    ]
    (home / "part.h").write_bytes(newline.join(lines).encode())
    outcome = checked("far/ref", paths=(home,), constant_time=True)["far/ref"]
    assert [(one.place.file, one.place.line) for one in outcome.build.exemptions] == [
        ("far/part.h", line) for line in (4, 6, 7)
    ]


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
    # RSA's search for primes is exempt, and that handshake is all OpenSSL's, with OpenSSL's randomness.
    excused = {"rsa-kem-3072/ref": {"keygen"}, "tls-x25519/ref": {"tls-client", "tls-server"}}.get(
        name, set()
    )
    found = outcomes(outcome.build)
    assert found and {operation for operation in found if found[operation] != "none found"} == excused, (
        outcome.build.constant_time
    )
    for one in outcome.build.exemptions:
        if one.what == "crypto_declassify":
            source = shipped("implementations").parent / one.place.file
            assert "crypto_declassify(" in source.read_text().splitlines()[one.place.line - 1]


def test_the_checked_operations_are_traced_when_they_are_timed():
    selection = Selection(selectors=("ml-kem-512/ref",), operations=("*-checked",))
    [outcome] = pipeline.check(Job(selections=(selection,))).outcomes
    assert outcome.build.constant_time_of("encaps-checked", "decaps-checked").outcome == "none found"
