"""Faults in randomness, secrets and encodings that leave every round trip intact, and look-alikes."""

import shutil

import pytest

from support.planted import FIXTURES, check_of, checked, edited, lattice, refused_for, transformed_toy

CASES = FIXTURES / "checks"


@pytest.mark.parametrize(
    ("case", "build", "cause"),
    [
        ("short-seed", "mine/ref", "keypair and enc draw only 4 bytes each, but level 3 needs 24 bytes"),
        ("public-secret", "toy/ref", "dec needs nothing secret: an sk that keeps only its public bytes"),
        ("repeated-nonce", "mine/ref", "parts of the secret key repeat: bytes 0 to 383 .* at byte 384"),
        ("second-encoding", "toy/ref", "same ss when the modulus 3457 is added to a field of ct"),
        ("uninit-heap", "ml-kem-768/mine", "enc reads uninitialised memory"),
        ("rare-mismatch", "ml-kem-768/mine", r"differs from ref in [ps]k with keypair seed \d+"),
    ],
)
def test_a_fault_that_has_been_published_is_refused(case, build, cause):
    refused_for(checked(build, paths=(CASES / case,))[build], cause)


def test_noise_that_is_not_ml_kems_is_named_beside_the_figures():
    [note] = checked("mine", paths=(CASES / "weak-noise",))["mine/ref"].build.notes
    assert note.startswith("The secret in sk does not have ML-KEM's noise distribution")
    assert "from 0 to 1, with mean 0.5 and variance 0.25" in note


def test_an_error_that_equals_the_secret_is_refused(tmp_path):
    """No bytes repeat: only t - A s shows it."""
    suite = tmp_path / "suite.c"
    each_half = (
        "for (unsigned n = 0; n < count; n++)\n        numbered_noise(b, noise + n, 1, n < wide, seed);"
    )
    restart = "numbered_noise(b, noise, count == 6 ? 3 : count, wide, seed);\n"
    restart += "if (count == 6) numbered_noise(b, noise + 3, 3, wide, seed);"
    suite.write_text(edited((CASES / "repeated-nonce/suite.c").read_text(), {each_half: restart}))
    outcome = checked(paths=(lattice(tmp_path, "x", suite=suite),))["x/ref"]
    refused_for(outcome, r"the noise s\[0\] of one key equals e\[0\] of one key")


DRAW_S, DRAW_M = "randombytes(sk + S, 32);", "randombytes(m, 16);"
FOLDED = "for (int i = 8; i < 32; i++) sk[i % 8] ^= sk[i]; hash(sk, 32, sk, 8, sk, 0);"
OPEN = "pk[i] = ~sk[S + i];"
ENCRYPT = "    encrypt(ct, m, pk);"
SELECT = "memcpy(ss, differ ? bad : good, 32);"
COMPARE = "differ |= ct[i] ^ again[i];"


def with_tail(made):
    """Appends 64 bytes to ct, which enc and dec both make with this statement."""
    tail = f"uint8_t tail[64]; {made}"
    return {
        ENCRYPT: f"{ENCRYPT} {tail} memcpy(ct + CT, tail, 64);",
        SELECT: f"{tail} differ |= !!memcmp(ct + CT, tail, 64); {SELECT}",
    }


def from_heap(size):
    return f"uint8_t *volatile p = __builtin_malloc({size}); ss[0] ^= p[20]; p[20] = 0; __builtin_free(p);"


WRONG = {
    "half-used": ({DRAW_M: f"{DRAW_M} memset(m, 0, 8);"}, {}, "only 64 bits of the 16 bytes that enc draws"),
    "masked": ({DRAW_M: f"{DRAW_M} for (int i = 0; i < 16; i++) m[i] &= 7;"}, {}, "only 48 bits"),
    "folded": ({DRAW_S: f"{DRAW_S} {FOLDED}"}, {}, "only 64 bits of the 64 bytes that keypair draws"),
    "only-z-is-long": ({DRAW_S: "randombytes(sk, 6); hash(sk, 32, sk, 6, sk, 0);"}, {}, "only 48 bits"),
    "level-5": ({}, {"manifest": "level = 5"}, "enc draws only 16 bytes, but level 5 needs 32 bytes"),
    "seed-in-pk": (
        {"pk[i] = sk[PK + i] = ~sk[S + i];": "pk[i] = sk[PK + i] = sk[S + i], sk[i] = ~sk[i];"},
        {},
        "only 0 bits of the 64 bytes that keypair draws reach pk and stay secret",
    ),
    "opens-with-pk": ({OPEN: "pk[i] = sk[PK + i];"}, {}, "dec needs nothing secret"),
    "few-secret-bytes": (
        {OPEN: "pk[i] = i < 6 ? ~sk[S + i] : sk[PK + i];"},
        {},
        "dec needs fewer than 16 secret bytes",
    ),
    "ct-repeats": (
        with_tail("hash(tail, 32, m, 17, pk, 32); memcpy(tail + 32, tail, 32);"),
        {"ct": 128},
        "parts of the ciphertext repeat: bytes 64 to 95 come again at byte 96",
    ),
    "fixed-coins": (
        with_tail("hash(tail, 64, pk, 31, pk, 2);"),
        {"ct": 128},
        "parts of the ciphertext repeat: bytes 64 to 127 are the same in every one",
    ),
    "small-block": ({SELECT: f"{SELECT} {from_heap(32)}"}, {}, "dec reads uninitialised memory"),
    "large-block": ({SELECT: f"{SELECT} {from_heap(1 << 20)}"}, {}, "dec reads uninitialised memory"),
}
RIGHT = {
    "clamped": ({DRAW_M: f"{DRAW_M} m[0] &= 248; m[15] |= 64;"}, {}),
    "by-rejection": (
        {DRAW_M: "for (int i = 0; i < 18; i++) do randombytes(m + i % 16, 1); while (m[i % 16] > 250);"},
        {},
    ),
    "pooled": (
        {
            DRAW_M: "static uint8_t pool[64]; static int left; if (!left) randombytes(pool, left = 64);"
            "memcpy(m, pool + (left -= 16), 16);"
        },
        {},
    ),
    "padded": (with_tail("memset(tail, 0x36, 64);"), {"ct": 128}),
    "names-its-key": (with_tail("memcpy(tail, pk, 32); kb_sha3_256(tail + 32, pk, 32);"), {"ct": 128}),
    "seed-twice": ({DRAW_S: f"{DRAW_S} memcpy(sk + 96, sk, 32);"}, {"sk": 128}),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    for name, (edits, keys, *_) in (WRONG | RIGHT).items():
        transformed_toy(folder, name, edits, **keys)
    return checked(paths=(folder,))


@pytest.mark.xdist_group("secrets")
class TestToys:
    @pytest.mark.parametrize("name", WRONG)
    def test_a_fault_is_refused_for_its_cause(self, outcomes, name):
        refused_for(outcomes[f"{name}/ref"], WRONG[name][2])

    @pytest.mark.parametrize("name", RIGHT)
    def test_right_code_passes(self, outcomes, name):
        outcome = outcomes[f"{name}/ref"]
        assert outcome.status == "ok", outcome.reason
        for gate in ("randomness", "repeated parts", "secret key"):
            assert check_of(outcome.build, gate).outcome == "passed"


FIELDS = "Q = 3457, BITS = 12"
BIG_ENDIAN = {"<< at % 8);": "<< (7 - at % 8));", ">> at % 8 & 1": ">> (7 - at % 8) & 1"}
BIG_ENDIAN |= {">> at % BITS": ">> (BITS - 1 - at % BITS)", "<< at % BITS": "<< (BITS - 1 - at % BITS)"}
ENCODINGS = {
    "q-7681": ({FIELDS: "Q = 7681, BITS = 13"}, 136, 7681),
    "in-words": ({FIELDS: "Q = 3329, BITS = 16"}, 160, 3329),
    "in-bytes": ({FIELDS: "Q = 251, BITS = 8"}, 96, 251),
    "big-endian": (BIG_ENDIAN, 128, 3457),
    "one-field": ({"given[i] % Q": "i == 37 ? given[i] % Q : given[i]"}, 128, 3457),
    "strict": ({"given[i] % Q": "given[i]"}, 128, None),
}


def test_a_second_encoding_is_found_however_the_fields_are_packed(tmp_path):
    for name, (edits, ct, _) in ENCODINGS.items():
        home = shutil.copytree(CASES / "second-encoding", tmp_path / name)
        keys = {'"toy"': f'"{name}"', "ct = 128": f"ct = {ct}"}
        for file, changes in ((home / "toy.c", edits), (home / "manifest.toml", keys)):
            file.write_text(edited(file.read_text(), changes))
    found = checked(paths=(tmp_path,))
    for name, (_, _, modulus) in ENCODINGS.items():
        if modulus:
            refused_for(found[f"{name}/ref"], f"when the modulus {modulus} is added")
    assert found["strict/ref"].status == "ok"
    assert "added to a field are rejected" in check_of(found["strict/ref"].build, "second encodings").detail
