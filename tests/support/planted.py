"""KEMs with faults to plant for the gates: ML-KEM and Kyber as `kembench new` copied them, and a fast toy."""

import re
import shutil
from pathlib import Path

from kembench_harness import pipeline
from kembench_harness.job import Job, Selection

FIXTURES = Path(__file__).parents[2] / "harness/tests/fixtures"
SHARED = ("lattice/kpke.c", "lattice/batch.c", "lattice/operations.c", "common/keccak.c")
PORTABLE = ("lattice/ref/ntt.c", "lattice/ref/coding.c")
TRANSFORMS = {"ml-kem": "my-ml-kem/ml_kem.c", "kyber": "my-xote/kyber.c"}
NEW_VARIANT = 'sizes = { pk = 1184, sk = 2400, ct = 1088, ss = 32 }\nsecurity = "IND-CCA2"'

# The Fujisaki-Okamoto transform over an insecure encryption that corrects errors, as a lattice's does.
# sk is s, pk and z. Each of ct's 64 bytes has two bits of the message on top, and noise below.
TOY = r"""
#include "common/keccak.h"
#include "crypto_kem.h"
#include "randombytes.h"
#include <string.h>

enum { S = 0, PK = 32, Z = 64, CT = 64 };

static void hash(uint8_t *out, size_t len, const uint8_t *a, size_t a_len, const uint8_t *b, size_t b_len)
{
    uint8_t both[200];
    memcpy(both, a, a_len);
    memcpy(both + a_len, b, b_len);
    kb_shake256(out, len, both, a_len + b_len);
}

static void encrypt(uint8_t *ct, const uint8_t m[16], const uint8_t *pk)
{
    hash(ct, CT, m, 16, pk, 32);
    for (int i = 0; i < CT; i++)
        ct[i] = (ct[i] & 0x3f) | ((m[i / 4] ^ pk[i / 4]) >> i % 4 * 2 & 3) << 6;
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    randombytes(sk + S, 32);
    for (int i = 0; i < 32; i++)
        pk[i] = sk[PK + i] = ~sk[S + i];
    randombytes(sk + Z, 32);
    return 0;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t m[32] = {0};
    randombytes(m, 16);
    encrypt(ct, m, pk);
    hash(ss, 32, m, 32, ct, CRYPTO_CIPHERTEXTBYTES);
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    uint8_t m[32] = {0}, again[CT], pk[32], good[32], bad[32], differ = 0;
    for (int i = 0; i < 32; i++)
        pk[i] = ~sk[S + i];
    for (int i = 0; i < CT; i++)
        m[i / 4] |= ((ct[i] >> 6) ^ (pk[i / 4] >> i % 4 * 2 & 3)) << i % 4 * 2;
    encrypt(again, m, pk);
    for (int i = 0; i < CT; i++)
        differ |= ct[i] ^ again[i];
    hash(good, 32, m, 32, ct, CRYPTO_CIPHERTEXTBYTES);
    hash(bad, 32, sk + Z, 32, ct, CRYPTO_CIPHERTEXTBYTES);
    memcpy(ss, differ ? bad : good, 32);
    return 0;
}
"""


def edited(source, edits):
    for old, new in (edits or {}).items():
        assert old in source, old
        source = source.replace(old, new)
    return source


def transformed_toy(folder, name, edits=None, manifest="", sk=96, ct=64):
    home = folder / name
    home.mkdir(parents=True)
    (home / "toy.c").write_text(edited(TOY, edits))
    (home / "manifest.toml").write_text(
        f'name = "{name}"\nsources = ["toy.c", "common/keccak.c"]\nsecurity = "IND-CCA2"\n'
        f"sizes = {{ pk = 32, sk = {sk}, ct = {ct}, ss = 32 }}\n{manifest}\n[backend.ref]\n"
    )
    return home


def lattice(folder, name, edits=None, transform="ml-kem", manifest="", suite="lattice/suite_shake.c"):
    """A new variant of rank 3, or a back end of ml-kem-768 if the name is `ml-kem-768/BACKEND`."""
    variant, _, backend = name.partition("/")
    home = folder / (backend or variant)
    home.mkdir(parents=True)
    shutil.copy(FIXTURES / "scaffolded-0.1/my-ml-kem/ml_kem.h", home)
    source = (FIXTURES / "scaffolded-0.1" / TRANSFORMS[transform]).read_text()
    source = re.sub(r".*LATTICE_FACTS.*\n", "", source)  # the upgrade step from 0.1
    (home / "kem.c").write_text(edited(source, edits))
    sources = [*SHARED, *PORTABLE, "kem.c", str(suite)]
    (home / "manifest.toml").write_text(
        f'name = "{variant}"\n{"adds_backends = true" if backend else NEW_VARIANT}\nsources = {sources}\n'
        f'include_dirs = ["lattice"]\ndefines = {{ LATTICE_Q = 3329, LATTICE_RANK = 3 }}\n{manifest}\n'
        f"[backend.{backend or 'ref'}]\n"
    )
    return home


def checked(*selectors, **fields):
    """The outcomes, by build."""
    outcomes = pipeline.check(Job(selections=(Selection(selectors=selectors),), **fields)).outcomes
    return {f"{one.build.variant}/{one.build.backend}": one for one in outcomes}


def check_of(build, name):
    return next(check for check in build.checks if check.name == name)


def refused_for(outcome, pattern):
    assert outcome.status == "failed" and re.search(pattern, outcome.reason), outcome.reason or "it passed"
