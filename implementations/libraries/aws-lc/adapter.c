/* AWS-LC's ML-KEM, by the functions that its EVP interface calls. ML_KEM_SIZE is 512, 768 or 1024. */
#include <stddef.h>
#include <stdint.h>

#include "crypto_kem.h"
#include "randombytes.h"

#define PASTE(size, name)  ml_kem_##size##_##name
#define EXPAND(size, name) PASTE(size, name)
#define THEIRS(name)       EXPAND(ML_KEM_SIZE, name)

int THEIRS(keypair_deterministic)(uint8_t *pk, size_t *pk_len, uint8_t *sk, size_t *sk_len,
                                  const uint8_t *seed);
int THEIRS(encapsulate_deterministic)(uint8_t *ct, size_t *ct_len, uint8_t *ss, size_t *ss_len,
                                      const uint8_t *pk, const uint8_t *message);
int THEIRS(decapsulate)(uint8_t *ss, size_t *ss_len, const uint8_t *ct, const uint8_t *sk);

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    uint8_t seed[64];
    size_t pk_len = CRYPTO_PUBLICKEYBYTES, sk_len = CRYPTO_SECRETKEYBYTES;
    randombytes(seed, sizeof seed);
    return THEIRS(keypair_deterministic)(pk, &pk_len, sk, &sk_len, seed);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t message[32];
    size_t ct_len = CRYPTO_CIPHERTEXTBYTES, ss_len = CRYPTO_BYTES;
    randombytes(message, sizeof message);
    return THEIRS(encapsulate_deterministic)(ct, &ct_len, ss, &ss_len, pk, message);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    size_t ss_len = CRYPTO_BYTES;
    return THEIRS(decapsulate)(ss, &ss_len, ct, sk);
}
