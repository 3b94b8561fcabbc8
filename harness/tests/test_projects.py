"""Projects with a build of their own: compile commands, libraries, and `kembench adopt`."""

import json
import subprocess

import pytest

from kembench_harness.catalog.foreign import commands
from support import directories as d
from support.cli import kembench
from support.tools import need

HEADER = "#define PK_BYTES 16\n#define SK_BYTES 16\n#define CT_BYTES 20\n#define SS_BYTES 32\n"
SOURCE = """#include "toy.h"
#include "made.h"
#if LEVEL != MADE
#error "LEVEL is not set"
#endif
void draw(void *context, unsigned char *out, int len);
static void mix(unsigned char *ss, const unsigned char *ct, const unsigned char *key)
{
    for (int i = 0; i < 32; i++)
        ss[i] = ct[i % 20] ^ key[i % 16];
}
void toy_keygen(unsigned char *pk, unsigned char *sk)
{
    DRAW(sk, 16);
    for (int i = 0; i < 16; i++)
        pk[i] = sk[i];
    __asm__ volatile("" ::"r"(672));
}
int toy_encaps(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    DRAW(ct, 20);
    mix(ss, ct, pk);
    return 0;
}
int toy_decaps(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    mix(ss, ct, sk);
    return 0;
}
"""
MAKEFILE = """all:
\tmkdir -p out && echo '#define MADE 3' >out/made.h
\tcc -Wall -Werror -O2 -fPIC -D LEVEL=3 -Iinclude -Iout -c src/toy.c -o out/toy.o
\tcc -fPIC -c src/draw.c -o out/draw.o
\tar rcs out/libtoy.a out/toy.o out/draw.o
\tcc -shared -Wl,-soname,libtoy.so.1 out/toy.o out/draw.o -o out/libtoy.so
"""
OWN_DRAW = "#define DRAW(out, len) draw(0, out, len)\n"
SYSTEM_DRAW = (
    "#include <sys/random.h>\n#define DRAW(out, len) if (getrandom(out, len, 0) != len) __builtin_trap()\n"
)
KEYS = """name = "theirs"
entries = { keypair = "toy_keygen", enc = "toy_encaps", dec = "toy_decaps" }
sizes = { pk = 16, sk = 16, ct = 20, ss = 32 }
randomness = "draw(_, out, len)"
"""


def project(folder, draw=OWN_DRAW):
    need("make")
    stuck = "void draw(void *context, unsigned char *out, int len) { while (len--) *out++ = 4; }\n"
    files = {"include/toy.h": HEADER, "src/toy.c": draw + SOURCE, "src/draw.c": stuck, "Makefile": MAKEFILE}
    return d.write(folder, files)


def outcome(folder, keys):
    [found] = d.checked(d.write(folder, {"manifest.toml": f"{keys}\n[backend.ref]\n"})).values()
    return found


def test_a_project_that_always_checks_keys_has_the_checked_operations(tmp_path):
    home = project(tmp_path / "toy")
    refusing = SOURCE.replace("DRAW(sk, 16);", "DRAW(sk, 16); sk[0] = 7;").replace(
        "DRAW(ct, 20);", "if (pk[0] != 7) { return 1; } DRAW(ct, 20);"
    )
    d.write(home, {"src/toy.c": OWN_DRAW + refusing})
    subprocess.run(["make", "-s"], cwd=home, check=True)
    keys = (
        f'{KEYS}void = "keypair"\nlibrary = "../toy/out/libtoy.a"\nvalidates_inputs = true\n[backend.ref]\n'
    )
    mine = d.write(tmp_path / "mine", {"manifest.toml": keys})
    asked = ("--path", mine, "--operation", "*-checked", "--effort", "quick", "--budget", 0.2)
    printed = kembench("run", "theirs", *asked).stdout
    assert "encaps-checked" in printed and "decaps-checked" in printed


@pytest.mark.parametrize("library", ["libtoy.a", "libtoy.so"])
def test_a_library_of_the_projects_own_build(tmp_path, library):
    keys = f'{KEYS}void = "keypair"\nlibrary = "../toy/out/{library}"'
    home = project(tmp_path / "toy")
    assert "run the project's build" in outcome(tmp_path / "mine", keys).reason
    subprocess.run(["make", "-s"], cwd=home, check=True)
    found = outcome(tmp_path / "mine", keys)
    assert found.status == "ok", found.reason
    assert found.build.notes == (
        f"The project's own build made {library}, with its compiler and flags.",
        "kembench's generator replaces draw.",
    )


def test_a_shared_library_in_c_needs_no_cxx_runtime(tmp_path):
    subprocess.run(["make", "-s"], cwd=project(tmp_path / "toy"), check=True)
    manifest = f'{KEYS}void = "keypair"\nlibrary = "../toy/out/libtoy.so"\n[backend.ref]\n'
    only_c = '#!/bin/sh\ncase "$*" in *-lstdc++*) exit 1;; esac\nexec cc "$@"\n'
    d.write(tmp_path, {"mine/manifest.toml": manifest, "only-c": only_c})
    (tmp_path / "only-c").chmod(0o755)
    assert "theirs" in kembench("check", "--path", tmp_path / "mine", "--cc", tmp_path / "only-c").stdout


def test_compile_commands_of_a_project_that_has_moved(tmp_path):
    home = d.write(project(tmp_path / "toy"), {"out/made.h": "#define MADE 3\n"})
    line = "ccache cc -Werror -MF x.d -I../include -I /gone/toy/out -DLEVEL={} -o x.o -c ../src/{}"
    listed = [
        {"directory": "/gone/toy/out", "file": f"../src/{name}", "command": line.format(level, name)}
        for level in (1, 3)
        for name in ("toy.c", "draw.c")
    ]
    d.write(home, {"out/compile_commands.json": json.dumps(listed)})
    first = commands.read(home / "out" / "compile_commands.json", home)[0]
    assert (first.folders, first.flags) == ((home / "include", home / "out"), ("-DLEVEL=1",))
    keys = f'{KEYS}compile_commands = "../toy/out/compile_commands.json"\ndefines = {{ LEVEL = 3 }}'
    assert outcome(tmp_path / "mine", keys).reason == ""
    unnamed = outcome(tmp_path / "mine", keys.replace("randomness", "# randomness"))
    assert "never calls randombytes" in unnamed.reason
    assert "defines no toy_keygen" in outcome(tmp_path / "mine", f'{keys}\nexclude = "toy.c"').reason
    d.write(home, {"out/compile_commands.json": json.dumps(listed)[:-9]})
    assert "compile_commands.json: Invalid JSON" in outcome(tmp_path / "mine", keys).reason


def test_adopt_runs_a_build_unasked_only_where_it_can_confine(tmp_path, monkeypatch):
    home = project(tmp_path / "toy", SYSTEM_DRAW)
    before = {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}
    with monkeypatch.context() as unconfined:
        unconfined.setenv("KEMBENCH_CONFINE", "0")
        refused = kembench("adopt", ".", status=1, cwd=home).stderr
    assert "needs made.h" in refused
    assert "--force --build 'make -k'" in refused
    out = tmp_path / "kembench-toy"
    assert kembench("adopt", ".", cwd=home).stdout.strip() == str(out)
    assert "--force replaces it" in kembench("adopt", ".", status=1, cwd=home).stderr
    assert {path: path.is_file() and path.read_bytes() for path in home.rglob("*")} == before
    [found] = d.checked(out).values()
    assert (found.build.variant, found.reason) == ("toy", "")
    assert found.build.notes[-1] == "kembench's generator replaces getrandom."


def test_adopt_offers_only_the_sets_that_the_build_made(tmp_path):
    files = {}
    for name in ("toy1", "toy2"):
        files[f"src/api_{name}.h"] = d.api()
        source = d.kem([f"api_{name}.h"], "hash", f"crypto_kem_{{}}_{name}")
        stubs = "void randombytes(void *, long);\n#define hash(ss, n, in, len) __builtin_memcpy(ss, in, n)\n"
        files[f"src/{name}.c"] = stubs + source
    home = d.write(tmp_path / "toy", files)
    kembench("adopt", ".", "--build", "cc -c src/toy2.c", cwd=home)
    manifest = (tmp_path / "kembench-toy" / "manifest.toml").read_text()
    assert "api_toy2.h" in manifest
    assert "toy1" not in manifest
