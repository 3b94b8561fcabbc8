#include "kpke.h"

#include "common/keccak.h"
#include "crypto_declassify.h"
#include "suite.h"

enum { T_BYTES = 32 * DT, U_BYTES = 32 * DU, PK_IS_COMPRESSED = (int)DT < (int)Q_BITS };

/* Writes t = product + e, given the product in the NTT domain and e outside it. */
static void write_public(uint8_t out[T_BYTES], poly *product, poly *e)
{
    if (PK_IS_COMPRESSED) {
        poly_intt(product);
        poly_add(product, e);
        poly_compress(out, product, DT);
    } else {
        poly_ntt(e);
        poly_add(product, e);
        poly_encode(out, product);
    }
}

static void read_public(poly *t, const uint8_t in[T_BYTES])
{
    if (PK_IS_COMPRESSED) {
        poly_decompress(t, in, DT);
        poly_ntt(t);
    } else {
        poly_decode(t, in);
    }
}

/* The rows are finished one by one, so that H(pk) can start while the later ones are being sampled. */
void kpke_keypair(uint8_t pk[KPKE_PK_BYTES], uint8_t sk[SK_BYTES], const uint8_t *seed, size_t seed_len,
                  const uint8_t z[32])
{
    uint8_t rho_sigma[2 * SEED_BYTES];
    kb_sha3_512(rho_sigma, seed, seed_len);
    crypto_declassify(rho_sigma, SEED_BYTES); /* rho is part of the public key */
    memcpy(pk + K * T_BYTES, rho_sigma, SEED_BYTES);

    batch hashes;
    poly matrix[MATRIX_ENTRIES], noise[KEYGEN_NOISE];
    poly *const s = noise, *const e = noise + K;
    batch_init(&hashes);
    suite_matrix(&hashes, matrix, rho_sigma, 0);
    suite_noise(&hashes, noise, KEYGEN_NOISE, KEYGEN_NOISE, rho_sigma + SEED_BYTES);
    batch_task *pk_hash = batch_hash_gradually(&hashes, SHA3_256, sk + SK_PK_HASH, pk, KPKE_PK_BYTES);

    poly_factor secret[K];
    batch_need(&hashes, s, K * sizeof *s);
    for (unsigned row = 0; row < K; row++) {
        batch_need(&hashes, &e[row], sizeof *e);
        batch_wait(&hashes, &matrix[K * row], K * sizeof *matrix);
        for (unsigned i = 0; row == 0 && i < K; i++) {
            poly_ntt(&s[i]);
            poly_encode(sk + i * POLY_BYTES, &s[i]);
            poly_prepare(&secret[i], &s[i]);
        }
        poly product;
        poly_dot(&product, &matrix[K * row], secret, K);
        write_public(pk + row * T_BYTES, &product, &e[row]);
        batch_supply(&hashes, pk_hash, row + 1 < K ? (row + 1) * T_BYTES : KPKE_PK_BYTES);
    }
    batch_wait_all(&hashes);
    memcpy(sk + SK_PK, pk, KPKE_PK_BYTES);
    memcpy(sk + SK_Z, z, 32);
}

void kpke_keypair_fips203(uint8_t pk[KPKE_PK_BYTES], uint8_t sk[SK_BYTES], const uint8_t d_z[64])
{
    uint8_t seed[SEED_BYTES + 1];
    memcpy(seed, d_z, SEED_BYTES);
    seed[SEED_BYTES] = K;
    kpke_keypair(pk, sk, seed, sizeof seed, d_z + SEED_BYTES);
}

void kpke_begin(kpke_encryption *e, const uint8_t pk[KPKE_PK_BYTES])
{
    uint8_t rho[SEED_BYTES];
    memcpy(rho, pk + K * T_BYTES, SEED_BYTES);
    crypto_declassify(rho, SEED_BYTES); /* public, even when read from the copy of pk in a secret key */
    e->pk = pk;
    batch_init(&e->hashes);
    suite_matrix(&e->hashes, e->matrix, rho, 1);
}

void kpke_encrypt(kpke_encryption *e, uint8_t ct[KPKE_CT_BYTES], const uint8_t m[32], const uint8_t coins[32])
{
    poly noise[ENCRYPT_NOISE];
    poly *const y = noise, *const e1 = y + K, *const e2 = e1 + K;
    suite_noise(&e->hashes, noise, ENCRYPT_NOISE, K, coins);
    batch_wait_all(&e->hashes);

    poly_factor secret[K];
    poly t[K], sum, message;
    for (unsigned i = 0; i < K; i++) {
        poly_ntt(&y[i]);
        poly_prepare(&secret[i], &y[i]);
        read_public(&t[i], e->pk + i * T_BYTES);
    }
    for (unsigned i = 0; i < K; i++) {
        poly_dot(&sum, &e->matrix[K * i], secret, K);
        poly_intt(&sum);
        poly_add(&sum, &e1[i]);
        poly_compress(ct + i * U_BYTES, &sum, DU);
    }
    poly_decompress(&message, m, 1);
    poly_dot(&sum, t, secret, K);
    poly_intt(&sum);
    poly_add(&sum, e2);
    poly_add(&sum, &message);
    poly_compress(ct + K * U_BYTES, &sum, DV);
}

void kpke_decrypt(uint8_t m[32], const uint8_t ct[KPKE_CT_BYTES], const uint8_t sk[KPKE_SK_BYTES])
{
    poly_factor u[K];
    poly s[K], v, product;
    for (unsigned i = 0; i < K; i++) {
        poly_decompress(&product, ct + i * U_BYTES, DU);
        poly_ntt(&product);
        poly_prepare(&u[i], &product);
        poly_decode(&s[i], sk + i * POLY_BYTES);
    }
    poly_decompress(&v, ct + K * U_BYTES, DV);
    poly_dot(&product, s, u, K);
    poly_intt(&product);
    poly_subtract(&v, &product);
    poly_compress(m, &v, 1);
}
