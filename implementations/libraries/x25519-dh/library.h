/* What a library gives for x25519-dh. Scalars are not clamped yet, and 0 means success. */
#ifndef X25519_LIBRARY_H
#define X25519_LIBRARY_H

#include <stdint.h>

#include "classical/x25519/status.h"

int library_public_point(uint8_t *point, const uint8_t *scalar);
int library_multiply(uint8_t *z, const uint8_t *scalar, const uint8_t *point);

#endif
