/* AWS-LC's X25519, by the functions that its public ones call on x86-64. */
#include "libraries/x25519-dh/library.h"

void x25519_public_from_private_s2n_bignum(uint8_t *point, const uint8_t *scalar);
void x25519_scalar_mult_generic_s2n_bignum(uint8_t *z, const uint8_t *scalar, const uint8_t *point);

int library_public_point(uint8_t *point, const uint8_t *scalar)
{
    x25519_public_from_private_s2n_bignum(point, scalar);
    return 0;
}

int library_multiply(uint8_t *z, const uint8_t *scalar, const uint8_t *point)
{
    x25519_scalar_mult_generic_s2n_bignum(z, scalar, point);
    return 0;
}
