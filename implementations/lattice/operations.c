#include "operations.h"

#include <stdio.h>

#include "crypto_kem.h"
#include "kpke.h"
#include "randombytes.h"
#include "suite.h"

uint8_t lattice_input[64];

static _Alignas(32) uint8_t output[XOF_SQUEEZE_ROOM];
static _Alignas(32) xof_state xof;
static poly polys[MATRIX_ENTRIES];

int lattice_draw(size_t arg, uint64_t n)
{
    (void)arg, (void)n;
    randombytes(lattice_input, sizeof lattice_input);
    return 0;
}

int lattice_draw_xof(size_t arg, uint64_t n)
{
    return lattice_draw(arg, n) | lattice_xof_absorb(arg);
}

int lattice_draw_poly(size_t arg, uint64_t n)
{
    (void)arg, (void)n;
    randombytes(output, 32 * 11);
    poly_decompress(polys, output, 11);
    return 0;
}

int lattice_xof_absorb(size_t arg)
{
    (void)arg;
    suite_xof_absorb(&xof, lattice_input, K - 1, 0);
    return 0;
}

int lattice_xof_squeeze(size_t arg)
{
    (void)arg;
    suite_xof_squeeze(&xof, output);
    return 0;
}

int lattice_prf(size_t arg)
{
    (void)arg;
    suite_prf(output, 64 * ETA1, lattice_input, 0);
    return 0;
}

int lattice_kdf(size_t arg)
{
    (void)arg;
    suite_kdf(output, lattice_input);
    return 0;
}

/* Repeated in a batch, the coefficients leave their range and wrap, which does not change the time. */
int lattice_ntt(size_t arg)
{
    (void)arg;
    poly_ntt(polys);
    return 0;
}

int lattice_intt(size_t arg)
{
    (void)arg;
    poly_intt(polys);
    return 0;
}

int lattice_matrix(size_t arg)
{
    (void)arg;
    batch hashes;
    batch_init(&hashes);
    suite_matrix(&hashes, polys, lattice_input, 0);
    batch_wait_all(&hashes);
    return 0;
}

/* Where the manifest gives no sizes, transform.h works them out, and this leaves room for a tag. */
#ifndef CRYPTO_CIPHERTEXTBYTES
#define CRYPTO_PUBLICKEYBYTES  KPKE_PK_BYTES
#define CRYPTO_SECRETKEYBYTES  SK_BYTES
#define CRYPTO_CIPHERTEXTBYTES (KPKE_CT_BYTES + 1024)
#define CRYPTO_BYTES           32
#endif

/* A primitive that is built from these parts has no KEM, and the linker drops this function. */
int lattice_count_calls(uint8_t *out, size_t *out_len, const uint8_t *in, size_t in_len)
{
    (void)in, (void)in_len;
    static const char *const operations[] = {"keygen", "encaps", "decaps"};
    static const char *const functions[CALL_KINDS] = {"xof-absorb", "xof-squeeze", "prf", "kdf"};
    uint8_t pk[CRYPTO_PUBLICKEYBYTES], sk[CRYPTO_SECRETKEYBYTES], ct[CRYPTO_CIPHERTEXTBYTES],
        ss[CRYPTO_BYTES];
    unsigned counts[3][CALL_KINDS] = {0};

    lattice_calls = counts[0];
    int status = crypto_kem_keypair(pk, sk);
    lattice_calls = counts[1];
    status |= crypto_kem_enc(ct, ss, pk);
    lattice_calls = counts[2];
    status |= crypto_kem_dec(ss, ct, sk);
    lattice_calls = NULL;

    const size_t room = *out_len;
    *out_len = 0;
    if (counts[0][CALL_XOF_ABSORB] == 0) /* the suite does not count, so zeros would be false */
        return status;
    for (unsigned i = 0; i < 3; i++)
        for (unsigned call = 0; call < CALL_KINDS; call++)
            *out_len += (size_t)snprintf((char *)out + *out_len, room - *out_len, "%s-%s-calls %u\n",
                                         operations[i], functions[call], counts[i][call]);
    return status;
}
