"""The constant-time check of code that Valgrind cannot run."""

import pytest

from kembench_harness.check import stepping
from kembench_harness.host import machine
from support.planted import check_of, checked, lattice, refused_for
from support.tools import need
from support.toy import toy

# By CPU feature, an instruction that Valgrind lacks.
UNKNOWN = {"avx512f": "vpxord %%zmm1, %%zmm1, %%zmm1", "sha_ni": "sha256msg1 %%xmm1, %%xmm1"}
STATE = "static volatile unsigned sink, table[256]; (void)table;"
GATHER = "sink = _mm256_extract_epi32(_mm256_i32gather_epi32((int *)table, _mm256_slli_epi64({}, 32), 4), 1);"
# The secret is in the highest lane alone.
WIDE_GATHER = """__m512i at = _mm512_maskz_set1_epi32(0x8000, sk[0]);
sink = _mm512_reduce_add_epi32(_mm512_i32gather_epi32(at, (int *)table, 4));"""
LEAKS = {
    "branch": ("avx2", "if (sk[0] & 1) sink = 1;", "a branch depends on a secret at"),
    "address": ("avx2", "sink = table[sk[3]];", "an address depends on a secret at"),
    "division": ("avx2", "sink = sk[0] / (sink | 3);", "a division takes a secret: div at"),
    "gather": (
        "avx2",
        GATHER.format("_mm256_setr_epi64x(0, 0, 0, sk[0])"),
        "an address depends on a secret at",
    ),
    "wide-gather": ("avx512f", WIDE_GATHER, "an address depends on a secret at"),
    "mask-branch": (
        "avx512f",
        "if (_mm512_test_epi32_mask(_mm512_set1_epi32(sk[0]), _mm512_set1_epi32(1))) sink = 1;",
        "a branch depends on a secret at",
    ),
}


@pytest.fixture
def unknown():
    need("valgrind", "objdump")
    for feature, instruction in UNKNOWN.items():
        if feature in machine.features():
            return f'__asm__ volatile("{instruction}" ::: "xmm1");'
    return pytest.skip("this CPU has no instruction that Valgrind lacks")


def vector_toy(folder, feature, **code):
    if feature not in machine.features():
        pytest.skip(f"this CPU lacks {feature}")
    manifest = f'features = ["{feature}"]\ncflags = ["-include", "immintrin.h"]'
    return toy(folder, manifest=manifest, pk=17, **code)


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_found_and_placed(tmp_path, unknown, name):
    feature, leak, cause = LEAKS[name]
    home = vector_toy(tmp_path, feature, keypair=unknown, dec=f"{STATE} {leak}")
    outcome = checked(paths=(home,), constant_time=True)["toy/ref"]
    refused_for(outcome, rf"{cause} {home}/toy.c:\d+ in crypto_kem_dec")


@pytest.mark.parametrize("leak", ["", LEAKS["branch"][1], LEAKS["address"][1]])
def test_openssl_is_not_stepped_but_what_follows_it_is(tmp_path, unknown, leak):
    # Hashing 2 MiB takes more than the 8 million steps that a build may take.
    hashing = (
        "static unsigned char text[1 << 21]; unsigned char sum[64]; SHA512(text, sizeof text >> shift, sum);"
    )
    once = f"static int shift; {hashing} shift = 21;"
    code = {"keypair": f"{unknown} {once}", "dec": f"{STATE} {once} {leak}"}
    manifest = 'libraries = ["crypto"]\ncflags = ["-include", "openssl/sha.h"]'
    outcome = checked(paths=(toy(tmp_path, manifest=manifest, pk=17, **code),), constant_time=True)["toy/ref"]
    if leak:
        refused_for(outcome, r"depends on a secret at .*toy.c:\d+ in crypto_kem_dec")
    else:
        assert check_of(outcome.build, "constant time").outcome == "passed"


def test_public_and_declassified_values_may_steer(tmp_path, unknown):
    declassify = "void crypto_declassify(const void *, unsigned long long); crypto_declassify(sk, 1);"
    keypair = f"{unknown} {declassify} spin(sk[0]);"
    home = vector_toy(tmp_path, "avx2", keypair=keypair, dec=f"{STATE} spin(ct[0]); sink = table[ct[1]];")
    check = check_of(checked(paths=(home,), constant_time=True)["toy/ref"].build, "constant time")
    assert check.outcome == "passed" and "by a comparison of its steps" in check.detail


@pytest.mark.full
def test_ml_kem_passes_unless_it_branches_on_its_comparison(tmp_path, unknown):
    start = {"uint8_t d_z[64];": f"uint8_t d_z[64]; {unknown}"}
    select = "kb_ct_select(ss, key_coins, rejection_key, 32, kb_ct_differ(ct, again, KPKE_CT_BYTES));"
    lattice(tmp_path, "sound", start)
    lattice(
        tmp_path,
        "leaky",
        start | {select: "memcpy(ss, memcmp(ct, again, 1088) ? rejection_key : key_coins, 32);"},
    )
    found = checked(paths=(tmp_path,), constant_time=True)
    assert check_of(found["sound/ref"].build, "constant time").outcome == "passed"
    refused_for(found["leaky/ref"], "a branch depends on a secret")


@pytest.mark.parametrize(
    ("text", "registers", "vector"),
    [
        ("vmovdqu64 0x40(%rsi,%r10,8),%zmm3{%k1}{z}", {"si", "r10"}, (0, 0)),
        ("vpgatherdd (%rax,%zmm17,4),%zmm2{%k1}", {"ax"}, (17, 3)),
        ("vpscatterqq %zmm1,0x8(,%ymm4,8){%k2}", set(), (4, 2)),
        ("vpermb %zmm1,%zmm2,%zmm3", set(), (0, 0)),
        ("vpaddw 0x10(%rip){1to16},%zmm0,%zmm0        # 2040 <q+0x10>", set(), (0, 0)),
        ("rep stos %rax,%es:(%rdi)", {"di"}, (0, 0)),
        ("lea    (%rax,%rbx,2),%rcx", set(), (0, 0)),
        ("data16 cs nopw 0x0(%rax,%rax,1)", set(), (0, 0)),
        ("idiv   %r8d", {"ax", "r8"}, (0, 0)),
    ],
)
def test_the_registers_that_an_instruction_exposes(text, registers, vector):
    parts = stepping.operand(text)
    assert {name for bit, name in enumerate(stepping.REGISTERS) if parts >> bit & 1} == registers
    assert (parts >> 16 & 31, parts >> 21) == vector
