/* Plain Diffie-Hellman on X25519 with the interface of a KEM: the secret is the shared point, unhashed. */
#include "classical/x25519/curve.h"
#include "crypto_kem.h"

_Static_assert(CRYPTO_PUBLICKEYBYTES == X25519_BYTES && CRYPTO_CIPHERTEXTBYTES == X25519_BYTES, "one point");
_Static_assert(CRYPTO_SECRETKEYBYTES == X25519_BYTES && CRYPTO_BYTES == X25519_BYTES, "a scalar, a point");

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    return x25519_generate(sk, pk);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t scalar[X25519_BYTES];
    return x25519_generate(scalar, ct) ? -1 : x25519_multiply(ss, scalar, pk);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    return x25519_multiply(ss, sk, ct);
}
