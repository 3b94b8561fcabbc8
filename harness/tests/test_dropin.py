"""Directories in other projects' layouts, through `--path`."""

import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.foreign import meta
from kembench_harness.check.foreign import references
from kembench_harness.job import Compiler, Job
from kembench_results.errors import KembenchError, UsageError
from support import directories as d
from support.cli import kembench
from support.directories import answers, checked
from support.tools import need

KECCAK = "libkeccak.a.headers/SimpleFIPS202.h"


def test_the_model_gives_supercops_published_value():
    expected = "fdf67b6f45959d953bcf5b4fb1a2c2440c9629a1c7018f84510a8fbfbb138f1c"
    assert d.absorbed(bytes(32), b"").hex() == expected


def test_the_checksum_of_ml_kem_768_is_the_published_one():
    with pipeline.build_one("ml-kem-768/ref", Job()).start() as worker:
        found = references.checksum(worker, 8)
    assert found == "32f6c8bba7c8836070ccee1f300d81ec7411eb0321a098c53207675a4062d75c"


def test_supercop(tmp_path):
    headers = ["crypto_kem.h", "randombytes.h", "crypto_xof_shake256.h", "crypto_int32.h", "crypto_uint8.h"]
    files = {
        "checksumsmall": d.checksumsmall().upper() + "\r\n",
        "ref/api.h": d.api(),
        "ref/kem.c": d.kem(headers, "crypto_xof_shake256"),
        "ref/unused.c": "int missing(void); int unused(void) { return missing(); }",
        "my-asm/name.S": '#include "crypto_asm_hidden.h"\n'
        "ASM_HIDDEN CRYPTO_NAMESPACE(x)\nCRYPTO_NAMESPACE(x):\n",
        "wrong/kem.c": d.kem([*headers, "crypto_xof_shake128.h"], "crypto_xof_shake128"),
        "lacking/kem.c": d.kem([*headers, "crypto_core_inv3sntrup761.h"], "crypto_xof_shake256"),
        "far/architectures": "s390x\n",
    }
    home = d.write(tmp_path / "a tree" / "crypto_kem" / "toy", files)
    (home / "my-asm" / "kem.c").symlink_to("../ref/kem.c")
    for name in ("my-asm", "wrong", "lacking", "far"):
        (home / name / "api.h").symlink_to("../ref/api.h")
    found = {name.removeprefix("supercop-toy/"): one for name, one in checked(tmp_path).items()}
    assert answers(found["ref"]) == answers(found["my-asm"]) == "SUPERCOP's checksumsmall"
    assert found["wrong"].status == "failed" and "checksumsmall is" in found["wrong"].reason
    assert found["lacking"].status == found["far"].status == "unsupported"
    assert found["lacking"].reason.startswith("needs crypto_core_inv3sntrup761.h")
    assert found["far"].reason == "needs s390x"


def pqclean(folder):
    prefix = "PQCLEAN_TOY_CLEAN_"
    source = d.kem(["api.h", "randombytes.h", "fips202.h"], "shake256", prefix + "crypto_kem_{}")
    files = {"META.yml": d.meta(), "clean/kem.c": source}
    return d.write(folder, files | {f"{name}/api.h": d.api(prefix) for name in ("clean", "other")})


def test_pqclean(tmp_path):
    home = pqclean(tmp_path / "toy")
    found = checked(home)
    assert answers(found["pqclean-toy/clean"]) == "1 record"
    assert found["pqclean-toy/other"].reason == "needs s390x"
    (home / "META.yml").write_text(re.sub("sha256: .*", "sha256: " + "0" * 64, d.meta()))
    assert checked(home / "clean")["pqclean-toy/clean"].reason.startswith("known answers:")


def test_names_never_collide(tmp_path):
    paths = [pqclean(tmp_path / copy / "ml-kem-768") for copy in "ab"]
    catalog = Catalog(paths=paths)
    assert {one.variant for one in catalog.select()} == {"pqclean-ml-kem-768", "pqclean-ml-kem-768-2"}
    assert {one.baseline for one in catalog.select()} == {""}
    assert not any(one.origin for one in catalog.select(["ml-kem-768"]))
    (tmp_path / "empty").mkdir()
    with pytest.raises(UsageError, match="holds no manifest"):
        Catalog(paths=[tmp_path / "empty"])


@pytest.mark.parametrize("suffix", ["c", "cpp"])
def test_nist(tmp_path, suffix):
    need("g++")
    files = {
        "api.h": d.api(),
        "rng.h": "int randombytes(unsigned char *x, unsigned long long xlen);\n",
        "rng.c": "int randombytes(unsigned char *x, unsigned long long n) { return x && n; }",
        "speed.c": "int main(void) { return 0; }",
        "stray.c": "this does not compile",
        f"src/kem.{suffix}": d.kem(["api.h", "rng.h", KECCAK], "SHAKE256"),
    }
    d.write(tmp_path / "Reference_Implementation" / "crypto_kem" / "My Toy", files)
    response = "KAT/My Toy/PQCkemKAT_16.rsp"
    d.write(tmp_path, {response: f"# Toy\n\n{d.first_record()}\n".replace("\n", "\r\n")})
    assert answers(checked(tmp_path)["nist-my-toy/ref"]) == "1 record of PQCkemKAT_16.rsp"
    d.write(tmp_path, {response: "# Toy\n\n" + d.first_record().replace("ct = ", "ct = 00")})
    assert "its ct has 21 bytes, not 20" in checked(tmp_path)["nist-my-toy/ref"].reason


def test_cxx_without_its_compiler_names_the_package(tmp_path):
    refusal = "gcc: fatal error: cannot execute 'cc1plus': execvp: No such file or directory"
    only_c = f'#!/bin/sh\ncase "$*" in *.cpp*|*"-x c++"*) echo "{refusal}" >&2; exit 1;; esac\nexec cc "$@"\n'
    source = d.kem(["api.h", "randombytes.h", "fips202.h"], "shake256")
    d.write(tmp_path, {"toy/api.h": d.api(), "toy/kem.cpp": source, "only-c": only_c})
    (tmp_path / "only-c").chmod(0o755)
    job = Job(paths=(tmp_path / "toy",), compilers=(Compiler(cc=str(tmp_path / "only-c")),))
    [found] = pipeline.check(job).outcomes
    assert found.reason.startswith("needs a C++ compiler: ")


def test_pq_crystals(tmp_path):
    files = {
        "api.h": "#define pqcrystals_kyber768_ref_BYTES 32\n",
        "params.h": "#ifndef KYBER_K\n#define KYBER_K 3\n#endif\n",
        "kem.h": '#include "params.h"\n' + d.api().replace("(2 * 8)", "(8 * KYBER_K)"),
        "kem.c": d.kem(["kem.h", "randombytes.h", "fips202.h"], "shake256", "pqcrystals_toy_ref_{}"),
    }
    job = Job(paths=(d.write(tmp_path / "kyber" / "ref", files),))
    for selector, size in (("pq-crystals-kyber512", 16), ("", 24), ("pq-crystals-kyber1024", 32)):
        with pipeline.build_one(selector, job).start() as worker:
            assert worker.describe().sizes["sk"] == size


def test_list_says_why_a_folder_has_no_sizes(tmp_path):
    files = {"api.h": d.api(), "kem.c": d.kem(["api.h", "randombytes.h", "fips202.h"], "shake256")}
    why = "known only once the code is built"
    assert why in kembench("list", "--path", d.write(tmp_path / "toy" / "ref", files)).stdout
    assert why not in kembench("list", "ml-kem-768").stdout


def test_a_manifest_can_name_a_directory(tmp_path):
    source = d.kem(["api.h", "randombytes.h", "fips202.h"], "CHOSEN")
    manifest = 'name = "mine"\ndirectory = "../theirs"\ndefines = { CHOSEN = "shake256" }\n[backend.ref]\n'
    d.write(tmp_path, {"theirs/api.h": d.api(), "theirs/kem.c": source, "mine/manifest.toml": manifest})
    assert {name: one.status for name, one in checked(tmp_path).items()} == {"mine/ref": "ok"}


@given(st.sampled_from(["\n", "\r\n", "\n\n", " \n"]), st.booleans(), st.booleans())
def test_meta_as_people_save_it(tmp_path_factory, ending, mark, upper):
    path = tmp_path_factory.mktemp("meta") / "META.yml"
    text = (d.meta().upper().replace("TOY", "Toy") if upper else d.meta()).replace("\n", ending)
    path.write_bytes(codecs.BOM_UTF8 * mark + text.encode())
    assert meta.read(path) == meta.parse(d.meta(), "clean")


@given(st.integers(0, len(d.meta())), st.text(" :-[]{}&*!\n\t\0a1", max_size=5))
def test_damaged_meta_is_read_or_refused_by_name(place, insertion):
    try:
        read = meta.parse(d.meta()[:place] + insertion + d.meta()[place:], "META.yml")
    except KembenchError as error:
        assert str(error).startswith("META.yml")
    else:
        assert len(read.nistkat_sha256) == 64


def test_bad_meta_names_its_line():
    with pytest.raises(KembenchError, match="length-ciphertext"):
        meta.parse(d.meta().replace("text: 20", "text: many"), "META.yml")


def test_meta_has_a_limit_on_nesting():
    with pytest.raises(KembenchError, match=r"line 2: .*32"):
        meta.parse("name: Toy\nlevels: " + "[" * 5000, "META.yml")
