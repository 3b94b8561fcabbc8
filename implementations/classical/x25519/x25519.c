/* Diffie-Hellman on X25519 as a KEM: ss = SHA3-256(z || ct || pk). */
#include "curve.h"
#include "crypto_kem.h"

_Static_assert(CRYPTO_PUBLICKEYBYTES == X25519_BYTES && CRYPTO_CIPHERTEXTBYTES == X25519_BYTES, "one point");
_Static_assert(CRYPTO_SECRETKEYBYTES == 2 * X25519_BYTES && CRYPTO_BYTES == 32, "sk is the scalar, then pk");

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    const int status = x25519_generate(sk, pk);
    memcpy(sk + X25519_BYTES, pk, X25519_BYTES);
    return status;
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t scalar[X25519_BYTES];
    return x25519_generate(scalar, ct) ? -1 : x25519_hashed(ss, scalar, pk, ct, pk);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return x25519_hashed(ss, sk, ct, ct, sk + X25519_BYTES);
}
