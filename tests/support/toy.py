"""A tiny, insecure KEM with faults to plant, for testing the harness itself."""

import hashlib
import textwrap

SOURCE = r"""
#include "crypto_kem.h"
#include "kembench.h"
#include "randombytes.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __attribute__((unused)) void spin(unsigned long rounds)
{
    while (rounds--)
        __asm__ volatile("");
}

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    randombytes(sk, 16);
    memcpy(pk, sk, 16);
    memset(pk + 16, 7, CRYPTO_PUBLICKEYBYTES - 16);
    @keypair
    return 0;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    randombytes(ss, 16);
    for (int i = 0; i < 16; i++)
        ct[i] = ss[i] ^ pk[i];
    @enc
    return 0;
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    @before_dec
    for (int i = 0; i < 16; i++)
        ss[i] = ct[i] ^ sk[i];
    @dec
    return 0;
}
@more
"""


def toy(folder, name="toy", manifest="", pk=16, **code):
    """Writes the variant under `folder`, with `code` at the end of keypair, enc and dec, and `more` after."""
    source = SOURCE
    for place in ("keypair", "enc", "before_dec", "dec", "more"):
        source = source.replace(f"@{place}", code.get(place, ""))
    home = folder / name
    home.mkdir(parents=True, exist_ok=True)
    (home / "toy.c").write_text(source)
    head = f'name = "{name}"\nsources = ["toy.c"]\nsizes = {{ pk = {pk}, sk = 16, ct = 16, ss = 16 }}\n'
    (home / "manifest.toml").write_text(f"{head}{textwrap.dedent(manifest)}\n[backend.ref]\n")
    return home


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def rows(run):
    """A run's rows, by variant and operation."""
    return {(run.builds[row.build].variant, row.operation): row for row in run.rows}
