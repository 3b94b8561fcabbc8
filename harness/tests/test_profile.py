"""`kembench profile`. How exact the shares are is a matter for benchmarks/known_split.py."""

import csv
import io
import platform
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness.profile.parts import classify
from kembench_harness.profile.symbols import Function
from kembench_results.analysis import shares
from kembench_results.format.model import Build, Compilation, Sampled
from support.cli import kembench
from support.tools import need
from support.toy import toy

SPLIT = Path(__file__).parents[2] / "benchmarks" / "workloads" / "known-split"
QUICKLY = ("--effort", "quick", "--budget", 0.2)


def profile(*arguments):
    need("addr2line")
    done = kembench("profile", *arguments, "--format", "csv")
    return list(csv.DictReader(io.StringIO(done.stdout)))


def total(records, key):
    found = Counter()
    for record in records:
        found[record[key]] += float(record["share"])
    return found


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_functions_inlined_or_not_get_their_parts(cc):
    need(cc)
    records = profile("--path", SPLIT, "--cc", cc, *QUICKLY)
    assert list(records[0])[:6] == ["variant", "backend", "operation", "part", "function", "share"]
    assert {(record["function"], record["part"]) for record in records[:4]} == {
        ("keccak_like", "hashing"),
        ("inlined_product", "arithmetic"),
        ("helper", "packing"),
        ("run", "other"),
    }
    assert total(records, "operation") == {"split": pytest.approx(1, abs=1e-3)}
    assert all(0 < float(record["error"]) <= 1 for record in records)
    assert "No run is stored" in kembench("runs").stderr


def test_a_mac_keeps_what_it_calls_in_openssl_and_a_run_keeps_its_profile():
    need("addr2line")
    kembench("run", "ml-kem-plus-768-gmac/ref", "--operation", "decaps", "--profile", *QUICKLY)
    [run] = kembench("runs").stdout.splitlines()[1:]
    records = profile("--run", run.split()[0])
    assert {record["part"] for record in records if record["function"].startswith("[libcrypto")} == {"mac"}
    assert {"hashing", "arithmetic", "packing", "mac"} <= set(total(records, "part"))
    assert "Where the cycles go" in kembench("profile", "--run", run.split()[0]).stdout


def test_a_function_is_also_given_with_its_callees(tmp_path):
    more = """
    __attribute__((noinline)) void leaf(void) { spin(20000); }
    __attribute__((noinline)) void middle(void) { leaf(); leaf(); leaf(); __asm__ volatile(""); }
    """
    home = toy(tmp_path, enc="void middle(void), leaf(void); middle(); leaf();", more=more)
    records = profile("--path", home, "--operation", "encaps", *QUICKLY)
    whole = {record["function"]: float(record["share_with_callees"]) for record in records}
    assert total(records, "function")["middle"] < 0.1
    assert 0.5 < whole["middle"] < 0.95 < whole["crypto_kem_enc"]
    assert whole.get("command_profile", 0) < 0.05


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")
def test_assembly_that_misleads_the_unwinder_costs_only_its_callers(tmp_path):
    lying = r"""
    __asm__(".text; .type liar, @function; liar: .cfi_startproc; .cfi_def_cfa %rax, 8; xor %eax, %eax;"
            "mov $30000, %ecx; 1: dec %ecx; jnz 1b; ret; .cfi_endproc; .size liar, . - liar");
    """
    home = toy(tmp_path, enc="void liar(void); liar();", more=lying)
    assert profile("--path", home, "--operation", "encaps", *QUICKLY)[0]["function"] == "liar"


def test_a_build_that_fails_its_checks_gets_no_profile(tmp_path):
    done = kembench("profile", "--path", toy(tmp_path, dec="ss[0] ^= 1;"), *QUICKLY, status=1)
    assert not done.stdout and "another ss" in done.stderr


@pytest.mark.parametrize(
    ("stack", "part"),
    [
        ("KeccakF1600_StatePermute pqcrystals_kyber768_ref_gen_matrix", "hashing"),
        ("load64 sha3_256 crypto_kem_enc", "hashing"),
        ("sha256_compress", "hashing"),
        ("PQCLEAN_MLKEM768_CLEAN_poly_compress", "packing"),
        ("PQCLEAN_MLKEM768_CLEAN_invntt", "arithmetic"),
        ("rej_uniform_avx", "sampling"),
        ("PQCLEAN_FRODOKEM640SHAKE_OPT_mul_add_as_plus_e", "other"),
        ("shared_secret machine_word", "other"),
        ("KeccakP1600_Permute kmac256", "mac"),
        ("memcpy unpack_pk", "packing"),
    ],
)
def test_the_usual_names(stack, part):
    assert classify(map(Function, stack.split()), {}) == part


def test_a_manifest_maps_functions_before_files_before_usual_names():
    mapped = {"field/*.c": "arithmetic", "draw*": "sampling"}
    assert classify([Function("draw_one", "src/field/a.c")], mapped) == "sampling"
    assert classify([Function("hash_to_field", "src/field/a.c")], mapped) == "arithmetic"


@given(
    st.lists(
        st.tuples(st.sampled_from(shares.PARTS), st.lists(st.integers(1, 999), min_size=3, max_size=3)),
        min_size=1,
    )
)
def test_shares_add_up(lines):
    sampled = [Sampled(operation="x", part=p, function=f"f{i}", samples=n) for i, (p, n) in enumerate(lines)]
    build = Build(variant="v", backend="b", toolchain=Compilation(name="cc"), profile=sampled)
    for found in shares.by_part(build, "x"), shares.by_function(build, "x"):
        assert sum(share.value for share in found) == pytest.approx(1)
        assert all(0 < share.error <= 1 for share in found)
    hashing = sum(sum(counts) for part, counts in lines if part == "hashing")
    assert shares.by_part(build, "x")[0].value == pytest.approx(hashing / sum(sum(n) for _, n in lines))
