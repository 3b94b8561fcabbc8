"""Each shape of other people's folders, as a toy under fixtures/layouts."""

import shutil
from pathlib import Path

import pytest

from kembench import listing
from kembench_harness import pipeline
from kembench_harness.adopt.adoption import adopt
from kembench_harness.build import selection
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.foreign import inputs
from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.errors import UsageError
from support import directories as d
from support.planted import check_of

CASES = Path(__file__).parent / "fixtures" / "layouts"
SUMMED = (
    *("buffered-randomness", "dec-draws-randomness", "hardcoded-namespace", "include-in-other-suffix"),
    *("libkeccak-hash", "libkeccak-snp", "libkeccak-sp800-185", "size-without-parentheses"),
    "subroutine-in-tree",
)


@pytest.mark.parametrize("case", SUMMED)
def test_supercops_checksum_is_met(case):
    assert d.answers(d.checked(CASES / case)["supercop-toy/ref"]) == "SUPERCOP's checksumsmall"


@pytest.mark.parametrize(("case", "feature"), [("feature-fma", "fma"), ("feature-vpclmulqdq", "avx512f")])
def test_code_gets_the_features_of_the_cpu(case, feature):
    [outcome] = d.checked(CASES / case).values()
    if {feature, "vpclmulqdq" if "vpclmul" in case else feature} <= set(machine.features()):
        assert d.answers(outcome) == "SUPERCOP's checksumsmall"
    else:
        assert outcome.status == "unsupported"


@pytest.mark.parametrize(
    ("case", "names", "note"),
    [
        ("liboqs-headers", ["liboqs-toy/clean"], "oqs/sha3.h"),
        ("linked-subfolder", ["nist-toy/ref", "nist-toy/opt"], ""),
        ("own-generator", ["nist-toy/ref"], "replaces prng_get_bytes"),
        ("own-generator-hangs", ["nist-toy/ref"], "replaces shake_prng"),
        ("pqclean-common-header", ["pqclean-toy/clean"], "From its tree: common/sp800-185.c"),
        ("split-include-src", ["nist-toykem/ref"], ""),
        ("src-and-lib", ["nist-toy-128/opt"], ""),
        ("void-keypair", ["nist-toy/ref"], ""),
    ],
)
def test_a_bare_path_is_enough(case, names, note):
    found = d.checked(CASES / case)
    assert {name: (one.status, one.reason) for name, one in found.items()} == dict.fromkeys(names, ("ok", ""))
    notes = " ".join(found[names[0]].build.notes)
    assert note in notes
    assert ("kembench supplies" in notes) == (case == "liboqs-headers")


@pytest.mark.parametrize(
    ("case", "name", "cause"),
    [
        ("dec-leaves-ss-unwritten", "supercop-toy/ref", "writes no ss"),
        ("dec-leaves-ss-unwritten-nosum", "supercop-toy/ref", "writes no ss"),
        ("output-partly-unwritten", "supercop-toy/ref", "keypair leaves bytes 32..47 of sk unwritten"),
        ("kat-not-found", "nist-toy/ref", "PQCkemKAT_32.rsp, line 5: the code gives another pk"),
        ("api-h-per-set", "nist-toy-1/ref", "`kembench adopt "),
    ],
)
def test_a_refusal_names_its_cause(case, name, cause):
    outcome = d.checked(CASES / case)[name]
    assert outcome.status == "failed"
    assert cause in outcome.reason


@pytest.mark.parametrize(
    ("case", "sets"),
    [
        ("api-h-per-set", ["toy-1"]),
        ("api-h-renamed", ["toy640"]),
        ("no-api-h", ["toy768"]),
        ("sizes-with-other-prefix", ["toy1", "toy3"]),
    ],
)
def test_adopt_finds_what_a_bare_path_does_not(tmp_path, case, sets):
    if case != "api-h-per-set":
        with pytest.raises(UsageError, match="`kembench adopt "):
            Catalog(paths=[CASES / case])
    assert not adopt(CASES / case, tmp_path, (), False, Progress()).trouble
    found = {name: one.reason for name, one in d.checked(tmp_path).items()}
    assert {name.partition("/")[0]: reason for name, reason in found.items()} == {
        f"{case}-{name}": "" for name in sets
    }


def test_what_the_list_says():
    cases = ("baseline-by-name-only", "cortex-m-folder", "supercop-with-rng-h")
    named, arm, with_rng = (listing.entries((), [CASES / case])[0] for case in cases)
    assert (named["variant"], named["baseline"]) == ("supercop-hqc128", None)
    assert (arm["variant"], arm["available"], arm["reason"][:9]) == ("pqm4-toy", False, "needs Arm")
    assert (with_rng["variant"], with_rng["security"]) == ("supercop-toy", "IND-CCA2")


def test_the_fastest_right_subroutine_of_the_tree_is_linked(tmp_path):
    tree = Path(shutil.copytree(CASES / "subroutine-in-tree", tmp_path / "tree"))
    home = tree / "crypto_encode" / "toy32"
    api, quick = ((home / "ref" / name).read_text() for name in ("api.h", "encode.c"))
    slow = quick.replace("{ for", "{ for (volatile int n = 0; n < 100000; n++); for", 1)
    sources = {
        "ref": slow,
        "quick": quick.replace("{ for", "{ for (volatile int n = 0; n < 100; n++); for", 1),
        "broken": "this does not compile",
        "crashes": quick.replace("{ for", "{ __builtin_trap(); for", 1),
        "wrong": quick.replace("31 - i", "i"),
    }
    for name, source in sources.items():
        d.write(home / name, {"api.h": api, "encode.c": source})
    outcome = d.checked(tree / "crypto_kem" / "toy" / "ref")["supercop-toy/ref"]
    assert d.answers(outcome) == "SUPERCOP's checksumsmall"
    assert outcome.build.notes == ("From its tree: crypto_core/toyturn/ref, crypto_encode/toy32/quick.",)
    assert "-march=native" in outcome.build.toolchain.flags


def test_system_headers_of_a_subroutine_stay_out_of_its_callers(tmp_path):
    tree = Path(shutil.copytree(CASES / "subroutine-in-tree", tmp_path / "tree"))
    for name, first in (
        ("crypto_core/toyturn/ref/api.h", "#include <time.h>"),
        ("crypto_kem/toy/ref/kem.c", "#define tm 1"),
    ):
        (tree / name).write_text(f"{first}\n{(tree / name).read_text()}")
    assert d.answers(d.checked(tree / "crypto_kem")["supercop-toy/ref"]) == "SUPERCOP's checksumsmall"


def test_what_a_folder_reaches_is_enough_to_build_it_elsewhere(tmp_path):
    case = CASES / "subroutine-in-tree"
    [subject] = Catalog(paths=[case / "crypto_kem" / "toy" / "ref"]).select()
    for path in (subject.origin.folder, *inputs.borrowed(subject), *inputs.descriptions(subject)):
        (tmp_path / path.relative_to(case)).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / path.relative_to(case))
    assert d.answers(d.checked(tmp_path)["supercop-toy/ref"]) == "SUPERCOP's checksumsmall"


def test_an_answer_file_that_is_not_used_is_named(tmp_path):
    record = d.first_record()
    files = {"api.h": d.api(), "kem.c": d.kem(["api.h", "randombytes.h", "fips202.h"], "shake256")}
    d.write(tmp_path, files | {"KAT/big.rsp": record.replace("pk = ", "pk = 00"), "KAT/small.RSP": record})
    [outcome] = d.checked(tmp_path).values()
    assert d.answers(outcome) == "1 record of small.RSP"
    assert check_of(outcome.build, "known answers").exemptions == (
        "not used: KAT/big.rsp (its pk has 17 bytes, not 16)",
    )


def test_members_by_scheme(tmp_path):
    [subject] = pipeline.check(Job(selections=({"selectors": ("skem-pqch1r2-cpa/ref",)},))).outcomes
    assert subject.status == "unsupported"
    assert "has its members frodokem640aes, ntruhps2048509, ntrulpr653" in subject.reason
    for release, digit in (("new", "1"), ("old", "2")):
        files = {"checksumsmall": digit * 64, "avx2/api.h": d.api(), "ref/api.h": d.api()}
        d.write(tmp_path / release / "crypto_kem" / "toy", files)
    members = 'members = ["scheme:toy@222", "scheme:absent | ml-kem-512/ref"]'
    d.write(tmp_path / "set", {"manifest.toml": f'name = "set"\n{members}\n[backend.ref]\n'})
    [both] = Catalog(paths=[tmp_path]).select(["set"])
    assert both.members == ("supercop-toy-2/ref", "ml-kem-512/ref")
    assert both.caveat == "ml-kem-512/ref stands in for absent."
    [newer] = Catalog(paths=[tmp_path / "set", tmp_path / "new"]).select(["set"])
    assert newer.caveat.startswith("supercop-toy/ref stands in for the version of toy with the digest 222.")


def test_a_member_that_breaks_its_claim_serves_only_as_ind_cpa(tmp_path):
    shutil.copytree(CASES / "dec-leaves-ss-unwritten-nosum", tmp_path / "tree")
    for name, member in (("strict", "scheme:toy"), ("lenient", "scheme:toy as IND-CPA")):
        text = f'name = "{name}"\ninclude = ["skem/parallel.toml"]\nmembers = ["{member}"]\n'
        d.write(tmp_path / name, {"manifest.toml": text})
    job = Job(paths=(tmp_path,), selections=({"selectors": ("strict/ref", "lenient/ref")},))
    strict, lenient = pipeline.check(job).outcomes
    assert strict.reason.startswith("member supercop-toy/ref: tampered ciphertext")
    assert lenient.status == "ok", lenient.reason
    assert "supercop-toy/ref-as-cpa" in str(lenient.build.members)


def test_a_combiner_gets_the_timeout_for_each_member():
    [combiner] = selection.select(Job(selections=({"selectors": ("skem-basic-cpa/ref",)},), timeout=10))
    assert [one.timeout for one in (combiner, *combiner.members)] == [40, 10, 10, 10, 10]


def test_what_dec_leaves_in_ss_beside_an_error_is_no_rejection_secret(tmp_path):
    source = d.kem(["api.h", "randombytes.h", "fips202.h", "string.h"], "shake256")
    for old, new in (
        ("randombytes(sk, 16);", "randombytes(sk, 48);"),
        ("randombytes(ct, 20);", "randombytes(ct, 16); shake256(ct + 16, 4, ct, 16);"),
        (
            "~sk[i];\n    secret(ss, ct, pk);",
            "~sk[i]; secret(ss, ct, pk); unsigned char tag[4]; shake256(tag, 4, ct, 16);"
            "if (memcmp(tag, ct + 16, 4)) { ss[0] ^= sk[20]; return -1; }",
        ),
    ):
        source = source.replace(old, new)
    files = {"goal-indcca2": "", "ref/api.h": d.api().replace("(2 * 8)", "48"), "ref/kem.c": source}
    [found] = d.checked(d.write(tmp_path / "crypto_kem" / "toy", files)).values()
    assert found.status == "ok", found.reason
    assert any(check.detail.endswith("dec returns an error") for check in found.build.checks)


def test_a_table_that_a_header_also_defines_keeps_its_values(tmp_path):
    source = d.kem(["api.h", "randombytes.h", "fips202.h", "table.h"], "shake256")
    files = {
        "api.h": d.api(),
        "kem.c": source.replace("randombytes(sk, 16)", "randombytes(sk, lengths[0] + unset + alone)"),
        "table.h": "const int lengths[1];\nint unset;\nextern int alone;\n",
        "table.c": '#include "table.h"\nconst int lengths[1] = {16};\n',
        "alone.c": "int alone;\n",
        "PQCkemKAT_16.rsp": d.first_record(),
    }
    [found] = d.checked(d.write(tmp_path / "toy", files)).values()
    assert d.answers(found) == "1 record of PQCkemKAT_16.rsp"
    assert not any("same function" in note for note in found.build.notes)


def test_many_builds_are_summed_up_by_cause():
    builds = [(f"k{n}/ref", "failed", f"keypair leaves bytes {n}..47 of sk unwritten") for n in range(4)]
    builds += [("far/ref", "unsupported", "needs aarch64"), *[("good/ref", "ok", "")] * 5]
    assert listing.by_cause(builds) == [
        "4 failed: keypair leaves bytes N..N of sk unwritten (k0/ref, k1/ref, k2/ref, ...).",
        "1 unsupported: needs aarch64 (far/ref).",
    ]
