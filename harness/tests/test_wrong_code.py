"""Faults of the kinds that have shipped in real KEMs, and right code that looks like them."""

import hashlib
import shutil
import uuid

import pytest

from kembench_harness import pipeline
from kembench_harness.check import kat, outcome_cache
from kembench_harness.check import stage as checking
from kembench_harness.check.gates import hard_inputs
from kembench_harness.job import Job
from kembench_results.settings import shipped
from support import lattice_model
from support.planted import FIXTURES, PORTABLE, SHARED, check_of, checked, lattice, refused_for
from support.toy import toy

COMPARISON = "kb_ct_differ(ct, again, KPKE_CT_BYTES)"
# Leaves out bytes 952 to 959, the tail of a wide loop over u.
GAP = {COMPARISON: "kb_ct_differ(ct, again, 952) | kb_ct_differ(ct + 960, again + 960, 128)"}
DECRYPT = "kpke_decrypt(m_h, ct, sk);"
SELECT = f"kb_ct_select(ss, key_coins, rejection_key, 32, {COMPARISON});"
ENC_START = "    uint8_t m[32];\n"
CHECK_PK = """for (int i = 0; i < 1152; i += 3)
    if ((pk[i] | (pk[i + 1] & 15) << 8) >= Q || (pk[i + 1] >> 4 | pk[i + 2] << 4) >= Q) return -1;
"""
CLAIM = "validates_inputs = true"


@pytest.mark.parametrize(
    ("transform", "edits", "cause"),
    [
        ("ml-kem", GAP, r"dec gives the same ss with byte 95[2-9] of ct changed"),
        ("kyber", GAP, r"a ciphertext with byte 95[2-9] changed is not rejected"),
        ("ml-kem", {"sk + SK_Z, 32": "sk + SK_Z - 32, 32"}, "rejection depends on nothing secret"),
        ("kyber", {"sk + SK_Z, 32": "key_coins, 32"}, "not rejected: the result does not depend on .* z"),
        ("ml-kem", {"memcpy(z_ct, sk + SK_Z, 32);": ""}, "uninitialised memory|nothing reads|nothing secret"),
        ("ml-kem", {SELECT: f"{SELECT} ss[31] = key_coins[31];"}, "keeps byte 31 of the true one"),
        ("ml-kem", {"randombytes(m, sizeof m)": "randombytes(m, sizeof m - 1)"}, "enc reads uninitialised"),
    ],
)
def test_a_new_variant_that_rejects_wrongly_is_refused(tmp_path, transform, edits, cause):
    refused_for(checked(paths=(lattice(tmp_path, "x", edits, transform),))["x/ref"], cause)


def test_two_wrong_back_ends_do_not_outvote_the_defining_one(tmp_path):
    """They differ from it on one message in 16, in a way that no other gate can call wrong."""
    for name in ("fork-c", "fork-opt"):
        lattice(tmp_path, f"ml-kem-768/{name}", {"sizeof m);": "sizeof m); m[1] ^= m[0] / 16 == 5;"})
    found = checked("ml-kem-768/ref", "ml-kem-768/fork-*", paths=(tmp_path,))
    assert found.pop("ml-kem-768/ref").status == "ok"
    assert len(found) == 2
    for outcome in found.values():
        refused_for(outcome, "back ends agree: differs from ref in ct with keypair seed")


def test_an_added_back_end_cannot_bring_answers_of_its_own(tmp_path):
    theirs = toy(tmp_path, enc="ss[0] ^= 1; ct[0] ^= 1;")
    with pipeline.build_one("toy", Job(paths=(theirs,))).start() as worker:
        digest = kat.sha256(kat.records(worker, 1), tampered=False)
    manifest = theirs / "manifest.toml"
    own = f'adds_backends = true\nkat1_sha256 = "{digest}"\n[backend.added]'
    manifest.write_text(manifest.read_text().replace("[backend.ref]", own))
    found = checked("toy/added", paths=(theirs, toy(tmp_path / "ours")))
    refused_for(found["toy/added"], "differs from ref in ct")


def test_a_dec_may_draw_randomness(tmp_path):
    lattice(tmp_path, "ml-kem-768/copy", {DECRYPT: f"randombytes(again, 32); {DECRYPT}"})
    [outcome] = checked("ml-kem-768/copy", paths=(tmp_path,)).values()
    assert check_of(outcome.build, "back ends agree").outcome == "passed"


@pytest.mark.parametrize("name", ["ml-kem-768/copy", "x/ref"])
def test_a_sampler_that_gives_up_is_refused(tmp_path, name):
    lattice(tmp_path, name.removesuffix("/ref"), suite=FIXTURES / "checks/suite_576_bytes.c")
    refused_for(checked(name, paths=(tmp_path,))[name], "hard inputs: .*matrix needs more XOF output")


@pytest.mark.parametrize("family", ["ml-kem", "kyber", "ml-kem-plus"])
@pytest.mark.parametrize("rank", [2, 3, 4])
def test_the_unlucky_answers_are_the_models(family, rank):
    scheme, message = lattice_model.Scheme(f"{family}-{256 * rank}"), bytes(range(32))

    def digest(rho):
        pk = hard_inputs.public_key(rank, rho)
        coins = hashlib.shake_256(message + hashlib.sha3_256(pk).digest()).digest(64)[32:]
        ct = scheme.encrypt(pk, message, coins) if scheme.plus else scheme.encapsulate(pk, message)[0]
        return hashlib.sha256(ct).hexdigest()[:16]

    assert hard_inputs.ANSWERS[digest(hard_inputs.ORDINARY)] == tuple(map(digest, hard_inputs.UNLUCKY))


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ("", "enc accepted a public key with a coefficient of q or more"),
        (CHECK_PK.replace("1152", "1149"), r"coefficient of q or more \(3329 at 766\)"),
        (CHECK_PK, "dec accepted a secret key whose hash of pk is wrong"),
    ],
    ids=["nothing", "most of pk", "pk alone"],
)
def test_a_claim_to_validate_keys_is_tested(tmp_path, check, cause):
    lattice(tmp_path, "ml-kem-768/copy", {ENC_START: ENC_START + check}, manifest=CLAIM)
    refused_for(checked("ml-kem-768/copy", paths=(tmp_path,))["ml-kem-768/copy"], cause)


def test_only_a_confirmed_claim_to_validate_keys_is_recorded(tmp_path):
    toy(tmp_path, "checks", CLAIM, pk=17, enc="if (pk[16] != 7) return -1;")
    toy(tmp_path, "accepts-all", CLAIM)
    found = {
        name: (one.status, one.build.validates_inputs) for name, one in checked(paths=(tmp_path,)).items()
    }
    assert found == {"checks/ref": ("ok", True), "accepts-all/ref": ("ok", False)}


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [("0", "enc accepted a public key with a coefficient"), ("unreduced(pk)", "dec accepted a secret key")],
)
def test_checked_operations_must_check(tmp_path, refusal, cause):
    source = lattice(tmp_path, "x") / "kem.c"
    source.write_text(f"""{source.read_text()}
        static int unreduced(const uint8_t *pk) {{
            for (int i = 0; i < 1152; i += 3)
                if ((pk[i] | (pk[i + 1] & 15) << 8) > 3328 || (pk[i + 1] >> 4 | pk[i + 2] << 4) > 3328)
                    return 1;
            return 0;
        }}
        int kb_enc_checked(uint8_t *c, uint8_t *s, const uint8_t *pk) {{
            return {refusal} || crypto_kem_enc(c, s, pk);
        }}
        int kb_dec_checked(uint8_t *s, const uint8_t *c, const uint8_t *sk) {{
            return crypto_kem_dec(s, c, sk);
        }}""")
    refused_for(checked(paths=(tmp_path,))["x/ref"], f"it offers checked operations, but their {cause}")


def drop_in(tmp_path, edits):
    """ML-KEM-768 in NIST's layout."""
    home = tmp_path / "theirs" / "ref"
    for name in ("lattice", "common"):
        shutil.copytree(
            shipped("implementations") / name,
            home / name,
            ignore=lambda _, names: [name for name in names if not name.endswith(".h") and name != "ref"],
        )
    names = [*SHARED, *PORTABLE, "lattice/suite_shake.c"]
    (home / "api.h").write_text(
        "".join(f"#define CRYPTO_{name}BYTES {size}\n" for name, size in SIZES.items())
    )
    own = lattice(tmp_path, "x", edits)
    for header in (own / "ml_kem.h", shipped("harness/driver/include/kembench.h")):
        shutil.copy(header, home)
    for source in [own / "kem.c", *(shipped("implementations") / name for name in names)]:
        head = '#include "api.h"\n#define LATTICE_Q 3329\n#define LATTICE_RANK 3\n'
        place = home / source.parent.name if source.parent.name in ("lattice", "common") else home
        (place / source.name).write_text(head + source.read_text())
    return home


SIZES = {"PUBLICKEY": 1184, "SECRETKEY": 2400, "CIPHERTEXT": 1088, "": 32}
SWAPPED = {"z_ct, sk + SK_Z": "z_ct + KPKE_CT_BYTES, sk + SK_Z", "z_ct + 32, ct": "z_ct, ct"}


@pytest.mark.parametrize("edits", [SWAPPED, GAP], ids=["ct before z", "gap"])
def test_a_drop_in_with_our_first_record_is_held_to_our_bytes(tmp_path, edits):
    [outcome] = checked(paths=(drop_in(tmp_path, edits),)).values()
    refused_for(outcome, "differs from ml-kem-768/ref in what dec gives for a changed ciphertext")


def test_a_directory_build_is_held_too_and_gets_its_baseline(tmp_path):
    home = drop_in(tmp_path, {})
    (home.parent / "manifest.toml").write_text('name = "theirs"\n[backend.ref]\ndirectory = "ref"')
    job = Job(paths=(home.parent,))
    [subject] = checking.check(job, pipeline.build(job), pipeline.SILENT)
    assert check_of(subject, "back ends agree").detail.startswith("as ml-kem-768/ref on ")
    assert subject.variant().baseline == "ml-kem-768"


SEEDS = r"with keypair seed \d+ and enc seed \d+"
POOLED = """static unsigned char pool[100]; static int left;
for (int i = 0; i < 16; i++) {
    if (!left) randombytes(pool, left = 100);
    ct[i] = (ss[i] = pool[--left]) ^ pk[i];
}"""
OWN_GENERATOR = "for (int i = 0; i < 16; i++) pk[i] = sk[i] = rand();"
RARELY = "ss[0] ^= ct[0] == 0x5c && ct[1] < 128;"
WRONG = {
    "rare-ct": ({"dec": RARELY}, f"rare failures: dec gave another ss than enc {SEEDS}"),
    "rare-key": ({"dec": "ss[7] ^= sk[9] == 0xff;"}, f"rare failures: dec gave another ss than enc {SEEDS}"),
    "rare-crash": ({"dec": "if (ct[0] == 0x5c && ct[1] < 64) abort();"}, f"crashed: Aborted .{SEEDS}"),
    "understated": ({"dec": RARELY, "manifest": "failure_rate = 1e-5"}, "too many for its failure_rate"),
    "key-unused": (
        {"enc": "memcpy(ss, ct, 16);", "dec": "memcpy(ss, ct, 16);"},
        "another key pair's sk gives",
    ),
    "own-generator": ({"keypair": OWN_GENERATOR}, "keys matter: keypair gave the same pk"),
    "few-keys": ({"keypair": "memset(sk + 2, 1, 14); memcpy(pk, sk, 16);"}, "keypair gave the same pk"),
    "few-secrets": ({"enc": "memset(ss + 2, 0, 14); memcpy(ct + 2, pk + 2, 14);"}, "enc gave the same ss"),
    "unwritten": ({"pk": 20}, r"keypair leaves bytes 16\.\.19 of pk unwritten"),
}


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    for name, (code, _) in WRONG.items():
        toy(folder, name, **code)
    source = folder / "unwritten/toy.c"
    source.write_text(source.read_text().replace("memset(pk + 16, 7, CRYPTO_PUBLICKEYBYTES - 16);", ""))
    toy(folder, "declared", "failure_rate = 0.002", dec=RARELY)
    toy(folder, "often", "failure_rate = 0.25", dec="ss[0] ^= ct[0] < 64;")
    toy(folder, "pooled", enc=POOLED)
    return checked(paths=(folder,))


@pytest.mark.xdist_group("toys")
class TestToys:
    @pytest.mark.parametrize("name", WRONG)
    def test_a_fault_is_refused_for_its_cause(self, toys, name):
        refused_for(toys[f"{name}/ref"], WRONG[name][1])

    def test_a_declared_failure_rate_is_allowed_and_noted(self, toys):
        assert toys["often/ref"].status == toys["declared/ref"].status == "ok"
        assert check_of(toys["declared/ref"].build, "rare failures").exemptions == (
            "a failure_rate of 0.002",
        )

    def test_randomness_may_be_kept_between_calls(self, toys):
        assert toys["pooled/ref"].status == "ok"


def test_only_passed_checks_of_an_unchanged_binary_are_not_repeated(tmp_path, monkeypatch):
    started, cached = [], outcome_cache.passed_before
    # The tests' cache outlives them, so the binary must be new.
    fresh = f'static const char *volatile name = "{uuid.uuid4()}"; (void)name;'

    def watched(subject, question, gate):
        return cached(subject, question, lambda: started.append(question) or gate())

    monkeypatch.setattr(outcome_cache, "passed_before", watched)

    def ran(status, **code):
        started.clear()
        assert checked(paths=(toy(tmp_path, keypair=fresh, **code),))["toy/ref"].status == status
        return bool(started)

    assert ran("ok")
    assert not ran("ok", more="/* only a remark */")
    assert ran("ok", enc="spin(1);")
    assert ran("failed", manifest='security = "IND-CCA2"')
    assert ran("failed", manifest='security = "IND-CCA2"')
