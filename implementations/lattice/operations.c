#include "operations.h"

#include <stdio.h>

#include "common/keccak.h"
#include "crypto_declassify.h"
#include "crypto_kem.h"
#include "kpke.h"
#include "randombytes.h"
#include "suite.h"

uint8_t lattice_input[64];

static _Alignas(32) uint8_t output[XOF_SQUEEZE_ROOM];
static _Alignas(32) xof_state xof;
static poly polys[MATRIX_ENTRIES];
static poly_factor factors[K];
static _Alignas(64) uint8_t timed_pk[KPKE_PK_BYTES], timed_sk[SK_BYTES], timed_ct[KPKE_CT_BYTES];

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

/* A ciphertext, its vector in the first K polynomials, and that vector as factors. */
int lattice_draw_vector(size_t arg, uint64_t n)
{
    (void)n;
    randombytes(timed_ct, sizeof timed_ct);
    lattice_decompress_vector(arg);
    for (unsigned i = 0; i < K; i++)
        poly_prepare(&factors[i], &polys[i]);
    return 0;
}

int lattice_draw_keys(size_t arg, uint64_t n)
{
    return lattice_draw(arg, n) | lattice_indcpa_keygen(arg) | lattice_draw(arg, n);
}

int lattice_draw_ciphertext(size_t arg, uint64_t n)
{
    return lattice_draw_keys(arg, n) | lattice_indcpa_encrypt(arg);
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

int lattice_basemul(size_t arg)
{
    (void)arg;
    poly_prepare(factors, polys);
    poly_dot(&polys[K], polys, factors, 1);
    return 0;
}

int lattice_basemul_vector(size_t arg)
{
    (void)arg;
    poly_dot(&polys[K], polys, factors, K);
    return 0;
}

int lattice_noise(size_t arg)
{
    (void)arg;
    batch hashes;
    batch_init(&hashes);
    suite_noise(&hashes, polys, 1, 1, lattice_input);
    batch_wait_all(&hashes);
    return 0;
}

int lattice_compress(size_t arg)
{
    (void)arg;
    kpke_write_part(timed_ct, polys, DV);
    return 0;
}

int lattice_decompress(size_t arg)
{
    (void)arg;
    kpke_read_part(polys, timed_ct, DV);
    return 0;
}

int lattice_compress_vector(size_t arg)
{
    (void)arg;
    for (size_t i = 0; i < K; i++)
        kpke_write_part(timed_ct + i * 32 * DU, &polys[i], DU);
    return 0;
}

int lattice_decompress_vector(size_t arg)
{
    (void)arg;
    for (size_t i = 0; i < K; i++)
        kpke_read_part(&polys[i], timed_ct + i * 32 * DU, DU);
    return 0;
}

/* K-PKE.KeyGen alone. kpke_keypair cannot stand for it, since that weaves H(pk) into the sampling. */
int lattice_indcpa_keygen(size_t arg)
{
    (void)arg;
    uint8_t rho_sigma[2 * SEED_BYTES];
    kb_sha3_512(rho_sigma, lattice_input, SEED_BYTES);
    crypto_declassify(rho_sigma, SEED_BYTES); /* rho is part of the public key */
    memcpy(timed_pk + KPKE_PK_BYTES - SEED_BYTES, rho_sigma, SEED_BYTES);

    batch hashes;
    poly noise[KEYGEN_NOISE], t;
    batch_init(&hashes);
    suite_matrix(&hashes, polys, rho_sigma, 0);
    suite_noise(&hashes, noise, KEYGEN_NOISE, KEYGEN_NOISE, rho_sigma + SEED_BYTES);
    batch_wait_all(&hashes);
    for (size_t i = 0; i < K; i++) {
        poly_ntt(&noise[i]);
        poly_encode(timed_sk + i * POLY_BYTES, &noise[i]);
        poly_prepare(&factors[i], &noise[i]);
    }
    for (size_t i = 0; i < K; i++) {
        poly_dot(&t, &polys[K * i], factors, K);
        if ((int)DT < (int)Q_BITS)
            poly_intt(&t);
        else
            poly_ntt(&noise[K + i]);
        poly_add(&t, &noise[K + i]);
        kpke_write_part(timed_pk + i * 32 * DT, &t, DT);
    }
    return 0;
}

int lattice_verify_keys(size_t arg)
{
    (void)arg;
    uint8_t pk[KPKE_PK_BYTES], sk[SK_BYTES];
    kpke_keypair(pk, sk, lattice_input, SEED_BYTES, lattice_input);
    return memcmp(pk, timed_pk, sizeof pk) != 0 || memcmp(sk, timed_sk, KPKE_SK_BYTES) != 0;
}

int lattice_indcpa_encrypt(size_t arg)
{
    (void)arg;
    kpke_encryption e;
    kpke_begin(&e, timed_pk);
    kpke_encrypt(&e, timed_ct, lattice_input, lattice_input + 32);
    return 0;
}

int lattice_indcpa_decrypt(size_t arg)
{
    (void)arg;
    kpke_decrypt(output, timed_ct, timed_sk);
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
