/* libsodium's ML-KEM-768. It checks public keys and not secret ones, so decaps-checked adds that. */
#include <string.h>

#include <sodium/crypto_hash_sha3.h>
#include <sodium/crypto_kem_mlkem768.h>

#include "crypto_kem.h"
#include "kembench.h"
#include "randombytes.h"

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    unsigned char seed[crypto_kem_mlkem768_SEEDBYTES];
    randombytes(seed, sizeof seed);
    return crypto_kem_mlkem768_seed_keypair(pk, sk, seed);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    unsigned char message[32];
    randombytes(message, sizeof message);
    return crypto_kem_mlkem768_enc_deterministic(ct, ss, pk, message);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return crypto_kem_mlkem768_dec(ss, ct, sk);
}

int kb_enc_checked(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    return crypto_kem_enc(ct, ss, pk);
}

/* A secret key ends with pk, the hash of pk, and 32 more bytes. */
int kb_dec_checked(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    uint8_t hash[32];
    const uint8_t *stored = sk + CRYPTO_SECRETKEYBYTES - 64;
    crypto_hash_sha3256(hash, stored - CRYPTO_PUBLICKEYBYTES, CRYPTO_PUBLICKEYBYTES);
    return memcmp(hash, stored, sizeof hash) ? -1 : crypto_kem_dec(ss, ct, sk);
}
