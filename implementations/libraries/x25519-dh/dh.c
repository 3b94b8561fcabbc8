/* x25519-dh on a library's scalar multiplications. */
#include "common/ct.h"
#include "crypto_declassify.h"
#include "crypto_kem.h"
#include "library.h"
#include "randombytes.h"

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    randombytes(sk, X25519_BYTES);
    return library_public_point(pk, sk);
}

int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    uint8_t scalar[X25519_BYTES];
    return crypto_kem_keypair(ct, scalar) ? -1 : crypto_kem_dec(ss, pk, scalar);
}

int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    static const uint8_t zeros[X25519_BYTES];
    if (library_multiply(ss, sk, ct))
        return -1;
    unsigned nonzero = kb_ct_differ(ss, zeros, X25519_BYTES);
    crypto_declassify(&nonzero, sizeof nonzero); /* only the point decides whether ss is zero */
    return nonzero ? 0 : X25519_ZERO;
}
