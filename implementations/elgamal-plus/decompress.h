#ifndef ELGAMAL_PLUS_DECOMPRESS_H
#define ELGAMAL_PLUS_DECOMPRESS_H

#include <stdint.h>

enum { P256_UNCOMPRESSED_BYTES = 65 };

/* From SEC 1's compressed form of a public point to its uncompressed one. It checks nothing: an x that is out
 * of range stays as it is, and one that belongs to no point gets a y that is off the curve. */
void p256_decompress(uint8_t out[P256_UNCOMPRESSED_BYTES], const uint8_t in[33]);

#endif
