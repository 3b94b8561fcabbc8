/* The Benes network that takes q items from the order of the FFT to the order of the support. */
#ifndef MCELIECE_BENES_H
#define MCELIECE_BENES_H

#include "gf.h"

/* One bit for each element of the field. */
typedef union {
    vec vecs[FIELD_VECS];
    uint64_t words[Q / 64];
    uint8_t bytes[Q / 8];
} bitmap;

/* Forwards, bit j becomes what bit pi(j) was. Backwards undoes that. */
void benes_forwards(bitmap *bits, const uint8_t control[CONTROL_BYTES]);
void benes_backwards(bitmap *bits, const uint8_t control[CONTROL_BYTES]);

/* Bernstein's control bits for the permutation pi of 0 .. q-1. */
void benes_control_bits(uint8_t control[CONTROL_BYTES], const uint16_t pi[Q]);

#endif
