/* K-PKE (FIPS 203, section 5), the encryption scheme under every lattice KEM here, and the KEM key pair that
 * all the transforms share. */
#ifndef LATTICE_KPKE_H
#define LATTICE_KPKE_H

#include "batch.h"
#include "params.h"

/* A KEM secret key is s^ || pk || H(pk) || z. */
enum {
    SK_PK = KPKE_SK_BYTES,
    SK_PK_HASH = SK_PK + KPKE_PK_BYTES,
    SK_Z = SK_PK_HASH + 32,
    SK_BYTES = SK_Z + 32,
};

/* (rho, sigma) = G(seed). */
void kpke_keypair(uint8_t pk[KPKE_PK_BYTES], uint8_t sk[SK_BYTES], const uint8_t *seed, size_t seed_len,
                  const uint8_t z[32]);

/* ML-KEM.KeyGen_internal on d || z: the seed is d || k. */
void kpke_keypair_fips203(uint8_t pk[KPKE_PK_BYTES], uint8_t sk[SK_BYTES], const uint8_t d_z[64]);

/* Encryption comes in two steps, so that a transform's hashes can share permutations with the matrix: begin,
 * derive the coins on `hashes`, then encrypt, which also finishes whatever is still queued there. */
typedef struct {
    batch hashes;
    poly matrix[MATRIX_ENTRIES];
    const uint8_t *pk;
} kpke_encryption;

void kpke_begin(kpke_encryption *e, const uint8_t pk[KPKE_PK_BYTES]);
void kpke_encrypt(kpke_encryption *e, uint8_t ct[KPKE_CT_BYTES], const uint8_t m[32],
                  const uint8_t coins[32]);

void kpke_decrypt(uint8_t m[32], const uint8_t ct[KPKE_CT_BYTES], const uint8_t sk[KPKE_SK_BYTES]);

#endif
