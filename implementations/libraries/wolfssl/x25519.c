/* wolfSSL's X25519. Its functions on bytes leave the masking of RFC 7748 to their caller. */
#define WOLFSSL_USER_SETTINGS
#include <wolfssl/wolfcrypt/settings.h>

#include <string.h>
#include <wolfssl/wolfcrypt/curve25519.h>

#include "libraries/x25519-dh/library.h"

static void clamp(uint8_t clamped[X25519_BYTES], const uint8_t *scalar)
{
    memcpy(clamped, scalar, X25519_BYTES);
    clamped[0] &= 248;
    clamped[X25519_BYTES - 1] = (clamped[X25519_BYTES - 1] & 127) | 64;
}

int library_public_point(uint8_t *point, const uint8_t *scalar)
{
    uint8_t clamped[X25519_BYTES];
    clamp(clamped, scalar);
    return wc_curve25519_make_pub(X25519_BYTES, point, X25519_BYTES, clamped);
}

int library_multiply(uint8_t *z, const uint8_t *scalar, const uint8_t *point)
{
    uint8_t clamped[X25519_BYTES], masked[X25519_BYTES];
    clamp(clamped, scalar);
    memcpy(masked, point, X25519_BYTES);
    masked[X25519_BYTES - 1] &= 127;
    return wc_curve25519_generic(X25519_BYTES, z, X25519_BYTES, clamped, X25519_BYTES, masked);
}
