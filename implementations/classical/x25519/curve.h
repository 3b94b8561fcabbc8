/* X25519 of RFC 7748. With X25519_X86 it is all our own. Otherwise multiples of any point but the base point
 * are OpenSSL's, whose assembly portable C cannot beat, and with X25519_BY_OPENSSL all are. */
#ifndef X25519_CURVE_H
#define X25519_CURVE_H

#include "base_point.h"
#include "common/keccak.h"
#include "crypto_declassify.h"
#include "randombytes.h"
#include "status.h"

#ifndef X25519_X86
#include "openssl.h"
#elif defined(__AVX512IFMA__)
#include "x86/ladder_ifma.h"
#else
#include "x86/ladder_avx2.h"
#endif

/* Draws a scalar, and computes its public point. */
static inline int x25519_generate(uint8_t scalar[X25519_BYTES], uint8_t point[X25519_BYTES])
{
    randombytes(scalar, X25519_BYTES);
#ifdef X25519_BY_OPENSSL
    const int status = x25519_openssl_public_point(point, scalar);
#else
    const int status = 0;
    x25519_of_base_point(point, scalar);
#endif
    crypto_declassify(point, X25519_BYTES); /* it is sent as pk or ct */
    return status;
}

/* z = X25519(scalar, point). Returns 0; or, with z all zeros, X25519_ZERO or -1. */
static inline int x25519_multiply(uint8_t z[X25519_BYTES], const uint8_t *scalar, const uint8_t *point)
{
#ifdef X25519_X86
    static const uint8_t zeros[X25519_BYTES];
    x25519_ladder(z, scalar, point);
    unsigned nonzero = kb_ct_differ(z, zeros, X25519_BYTES);
    crypto_declassify(&nonzero, sizeof nonzero); /* only the point decides whether z is zero */
    return nonzero ? 0 : X25519_ZERO;
#else
    return x25519_openssl_multiply(z, scalar, point);
#endif
}

/* The secret of x25519-kem, SHA3-256(z || ct || pk), where `point` is ct or pk. Zeros on an error. */
static inline int x25519_hashed(uint8_t ss[32], const uint8_t *scalar, const uint8_t *point,
                                const uint8_t *ct, const uint8_t *pk)
{
    uint8_t hashed[3 * X25519_BYTES];
    if (x25519_multiply(hashed, scalar, point) != 0) {
        memset(ss, 0, 32);
        return -1;
    }
    memcpy(hashed + X25519_BYTES, ct, X25519_BYTES);
    memcpy(hashed + 2 * X25519_BYTES, pk, X25519_BYTES);
    kb_sha3_256(ss, hashed, sizeof hashed);
    return 0;
}

#endif
