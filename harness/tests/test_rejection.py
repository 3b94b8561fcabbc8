"""Ways to get rejection wrong, each refused for its cause, and right ways that differ from ML-KEM's."""

import pytest

from support.planted import check_of, checked, refused_for, transformed_toy

SELECT = "memcpy(ss, differ ? bad : good, 32);"
COMPARE = "differ |= ct[i] ^ again[i];"
DRAW_Z = "randombytes(sk + Z, 32);"
REJECT = "hash(bad, 32, sk + Z, 32, ct, CRYPTO_CIPHERTEXTBYTES);"
NOT_REJECTED = r"with bytes? .* changed is not rejected"
# A second part, for which every ciphertext is valid, with 32 bytes of ct and 32 of sk.
HYBRID = {
    DRAW_Z: f"{DRAW_Z} memcpy(sk + 96, sk, 32); sk[96] ^= 1;",
    "hash(ss, 32, m, 32, ct, CRYPTO_CIPHERTEXTBYTES);": (
        "randombytes(ct + CT, 32); hash(ss, 32, m, 32, ct, CRYPTO_CIPHERTEXTBYTES);"
        "hash(ss, 32, ss, 32, pk, 32);"
    ),
    SELECT: f"{SELECT} for (int i = 0; i < 32; i++) pk[i] = ~sk[96 + i] ^ !i; hash(ss, 32, ss, 32, pk, 32);",
}
# The true secret does not hash the ciphertext, as in ML-KEM.
UNHASHED = {"m, 32, ct, CRYPTO_CIPHERTEXTBYTES": "m, 32, ct, 0"}

WRONG = {
    "never-rejects": ({SELECT: "memcpy(ss, good, 32);"}, "not rejected.* 64 to 95 of sk"),
    "skips-a-byte": ({COMPARE: f"if (i != 41) {COMPARE}"}, "with byte 41 changed is not rejected"),
    "skips-the-last-byte": ({COMPARE: f"if (i != 63) {COMPARE}"}, "with byte 63 changed is not rejected"),
    "skips-a-bit": ({COMPARE: "differ |= (ct[i] ^ again[i]) & 0xdf;"}, NOT_REJECTED),
    "xors": ({COMPARE: "differ ^= ct[i] ^ again[i];"}, NOT_REJECTED),
    "accepts-garbage": ({SELECT: "memcpy(ss, differ && differ != 0x3f ? bad : good, 32);"}, NOT_REJECTED),
    "constant-z": ({DRAW_Z: "memset(sk + Z, 0, 32);"}, "rejection depends on nothing secret"),
    "public-z": ({DRAW_Z: "memcpy(sk + Z, pk, 32);"}, "rejection depends on nothing secret"),
    "hashed-pk-z": ({DRAW_Z: "kb_sha3_256(sk + Z, pk, 32);"}, "rejection depends on nothing secret"),
    "half-z": ({DRAW_Z: f"{DRAW_Z} memset(sk + Z, 0, 16);"}, "same in every key: bytes 64 to"),
    "short-z": ({"sk + Z, 32, ct": "sk + Z, 4, ct"}, "fewer than 16 secret bytes: only on bytes 64 to 67"),
    "zeros": ({REJECT: "memset(bad, 0, 32);"}, "rejection depends on nothing secret"),
    "gives-z-away": ({REJECT: "memcpy(bad, sk + Z, 32);"}, "one fixed ss for every changed ciphertext"),
    "unwritten": ({SELECT: "if (!differ) memcpy(ss, good, 32);"}, "dec returns 0 and writes no ss"),
    "partly-written": (
        {SELECT: "memcpy(ss, differ ? bad : good, differ ? 24 : 32);"},
        r"bytes 24\.\.31 of ss",
    ),
    "moves-one-bit": (
        UNHASHED
        | {SELECT: "for (int i = 0; i < 32; i++) ss[i] = good[i] ^ (!!differ & (good[i] ^ bad[i]));"},
        "bits, not in about half",
    ),
}
RIGHT = {
    "implicit": ({}, "in all 64 bytes; rejection depends on a secret from byte 64 of sk on"),
    "explicit": ({SELECT: "if (differ) return -1; memcpy(ss, good, 32);"}, "dec returns an error"),
    "both": ({SELECT: f"{SELECT} if (differ) return -1;"}, "rejection depends on a secret"),
    "recognisable": ({"sk + Z, 32, ct, CRYPTO_CIPHERTEXTBYTES": "sk + Z, 32, ct, 56"}, "in effect explicit"),
    "at-random": ({REJECT: "randombytes(bad, 32);"}, "dec gives a random secret"),
    "from-the-seed": (
        {DRAW_Z: "memset(sk + Z, 0, 32);", "sk + Z, 32, ct": "sk + S, 32, ct"},
        "no bytes of sk serve rejection alone",
    ),
    # As in LAC: no 8 bytes of the secret matter, all of them together do, and rejection hashes them.
    "corrects-its-key": (
        {
            DRAW_Z: "memset(sk + Z, 0, 32); for (int i = 0; i < 32; i += 8) sk[Z + i] = sk[i] | 1;",
            SELECT: "int off = 0; for (int i = 0; i < 32; i++) off += sk[Z + i] != (i % 8 ? 0 : sk[i] | 1);"
            f"hash(bad, 32, bad, 32, sk, 32); differ |= off > 16; {SELECT}",
        },
        "rejection depends on the secret that decrypts",
    ),
    "trusts-its-key": (
        {
            DRAW_Z: f"{DRAW_Z} sk[20] = 0; pk[20] = sk[PK + 20] = 255;",
            SELECT: f"if (sk[20]) __builtin_trap(); {SELECT}",
        },
        "rejection depends on a secret from byte 64",
    ),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rejection")
    for name, (edits, _) in (WRONG | RIGHT).items():
        transformed_toy(folder, name, edits)
    transformed_toy(folder, "hybrid", HYBRID, sk=128, ct=96)
    transformed_toy(folder, "hybrid-gap", HYBRID | {COMPARE: f"if (i / 24 != 1) {COMPARE}"}, sk=128, ct=96)
    return checked(paths=(folder,))


@pytest.mark.xdist_group("rejection")
class TestRejection:
    @pytest.mark.parametrize("name", WRONG)
    def test_a_fault_is_refused_for_its_cause(self, outcomes, name):
        refused_for(outcomes[f"{name}/ref"], f"^tampered ciphertext: .*{WRONG[name][1]}")

    @pytest.mark.parametrize("name", RIGHT)
    def test_a_sound_way_passes(self, outcomes, name):
        outcome = outcomes[f"{name}/ref"]
        assert outcome.status == "ok", outcome.reason
        check = check_of(outcome.build, "tampered ciphertext")
        assert RIGHT[name][1] in " ".join([check.detail, *check.exemptions])

    def test_a_hybrid_may_have_a_part_without_rejection_but_no_gap(self, outcomes):
        hybrid = outcomes["hybrid/ref"]
        assert hybrid.status == "ok", hybrid.reason
        assert check_of(hybrid.build, "tampered ciphertext").exemptions == ("a part of ct without rejection",)
        refused_for(outcomes["hybrid-gap/ref"], NOT_REJECTED)
