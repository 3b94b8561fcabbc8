"""What back ends have in common: falling back to C, asserted ranges, and running on their architecture."""

import subprocess

import pytest

from kembench_harness import pipeline
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.check import kat
from kembench_harness.host import machine
from kembench_harness.job import Compiler, Job, Selection
from kembench_harness.worker import Fault
from support import backends
from support.lattice import PROBES, vectors
from support.tools import need

KNOWN = vectors("lattice")["variants"]
ON_ARM = ["ref", "neon", "neon-sha3"]


def answers(subject):
    with subject.start() as worker:
        return kat.sha256(kat.records(worker, 3, tampered=True), tampered=True)


def one_leaf(backend, cflags):
    job = Job(paths=PROBES, compilers=(Compiler(cflags=cflags),))
    return pipeline.build_one(f"probe-one-leaf/{backend}", job)


def test_a_back_end_of_one_leaf_gets_the_others_from_c():
    assert answers(one_leaf("exact", "-O1 -DKB_DEBUG")) == KNOWN["ml-kem-768"]["kat3_tampered_sha256"]


def test_a_debug_build_names_the_leaf_that_leaves_its_range():
    with pytest.raises(Fault) as raised:
        answers(one_leaf("unreduced", "-O1 -DKB_DEBUG"))
    assert "the output of poly_decompress is out of range" in f"{raised.value} {raised.value.log}"


@pytest.mark.full
def test_sanitizing_asserts_the_ranges_that_no_answer_shows():
    def outcome(sanitize):
        selection = Selection(selectors=("probe-one-leaf/unreduced",))
        return pipeline.check(Job(selections=(selection,), paths=PROBES, sanitize=sanitize)).outcomes[0]

    assert outcome(sanitize=False).status == "ok"
    sanitized = outcome(sanitize=True)
    assert sanitized.status == "failed"
    assert "poly_decompress is out of range" in sanitized.reason + sanitized.build.log


QUICK = [("ml-kem-768", "neon"), ("ml-kem-768", "neon-sha3"), ("ml-kem-768-xote", "neon")]
REST = [(variant, "neon-sha3") for variant in KNOWN if variant != "ml-kem-768"]


@pytest.mark.parametrize(
    ("variant", "backend"), [*QUICK, *(pytest.param(*build, marks=pytest.mark.full) for build in REST)]
)
def test_known_answers_with_neon(variant, backend):
    assert answers(backends.built(variant, backend)) == KNOWN[variant]["kat3_tampered_sha256"]


@pytest.mark.full
@pytest.mark.parametrize("variant", ["ml-kem-512", "kyber2018-512", "ml-kem-512-forro"])
def test_neon_keeps_its_ranges_in_a_whole_kem(variant):
    assert answers(backends.built(variant, "neon", sanitize=True)) == KNOWN[variant]["kat3_tampered_sha256"]


@pytest.mark.parametrize("backend", ["neon", "neon-sha3"])
def test_a_combiner_takes_its_members_neon(backend):
    catalog = Catalog()
    members = catalog.members(*catalog.select([f"skem-basic-cpa/{backend}"]))
    assert [member.name for member in members[-2:]] == [f"ml-kem-512/{backend}", "mceliece-348864/neon"]


@pytest.mark.skipif(not backends.emulated("neon"), reason="needs qemu to take the extension away")
def test_neon_sha3_does_use_the_extension():
    with pytest.raises(Fault, match="Illegal instruction"):
        answers(backends.on_cpu(backends.built("ml-kem-768", "neon-sha3"), backends.EMULATED_CPUS["neon"]))


@pytest.mark.parametrize(
    ("selector", "targets", "expected"),
    [
        ("ml-kem-768", ["x86_64"], ["ref", "avx2", "avx512"]),
        ("ml-kem-768", ["aarch64"], ON_ARM),
        ("ml-kem-768", ["riscv64"], ["ref"]),
        ("ml-kem-768", ["x86_64", "aarch64"], ["ref", "avx2", "avx512", "neon", "neon-sha3"]),
        ("ml-kem-768/neon*", ["x86_64"], ["neon", "neon-sha3"]),
        ("ml-kem-768/avx2", ["aarch64"], ["avx2"]),
        ("ml-kem-plus-512-gmac", ["aarch64"], ON_ARM),
        ("ml-kem-1024-forro", ["aarch64"], ON_ARM),
        ("kyber2018-512", ["aarch64"], ON_ARM),
        ("mceliece-plus-348864-kmac", ["aarch64"], ["ref", "neon"]),
    ],
)
def test_back_ends_of_another_architecture_show_only_when_named(selector, targets, expected):
    assert [found.backend for found in Catalog().select([selector], targets)] == expected


@pytest.mark.parametrize(
    ("target", "features", "flags"),
    [
        ("aarch64", ("asimd",), ()),
        ("aarch64", ("asimd", "sha3"), ("-march=armv8.2-a+sha3",)),
        ("aarch64", ("pmull", "aes", "crc32"), ("-march=armv8-a+aes+crc",)),
        ("aarch64", ("sha512", "asimddp"), ("-march=armv8.2-a+dotprod+sha3",)),
        ("x86_64", ("avx2", "bmi1", "aes"), ("-mavx2", "-mbmi", "-maes")),
    ],
)
def test_features_become_flags(target, features, flags):
    assert Toolchain("cc", ("cc",), (), "", f"{target}-linux-gnu").feature_flags(features) == flags


@pytest.mark.skipif(machine.architecture() != "x86_64", reason="needs an x86-64 compiler")
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_all_intrinsics_can_follow_the_short_header(cc):
    need(cc)
    source = """
        #include "common/avx2.h"
        __m256i twice(__m256i x) { return _mm256_add_epi16(x, x); }
        #include <immintrin.h>
        __m128i round_of(__m128i x) { return _mm_aesenc_si128(x, _mm_cvtsi32_si128(_pext_u32(7, 5))); }
    """
    flags = ["-mavx2", "-maes", "-mbmi2", "-Wall", "-Werror", f"-I{Catalog().root}"]
    done = subprocess.run(
        [cc, *flags, "-fsyntax-only", "-xc", "-"], input=source, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
