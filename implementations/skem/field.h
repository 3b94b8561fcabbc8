/* Constant-time arithmetic modulo p = 2^521 - 1. Outputs may be inputs. */
#ifndef SKEM_FIELD_H
#define SKEM_FIELD_H

#include <stddef.h>
#include <stdint.h>

enum { FE_WORDS = 9, FE_BYTES = 66 };

/* Little-endian words. Between functions the value is in [0, p). */
typedef struct {
    uint64_t word[FE_WORDS];
} fe;

/* From at most 64 little-endian bytes, which need no reduction. */
void fe_from_secret(fe *out, const uint8_t *in, size_t len);
/* 0 if the bytes encode a value in [1, p), else -1. Not constant time: it is for the public r. */
int fe_decode_unit(fe *out, const uint8_t in[FE_BYTES]);
void fe_encode(uint8_t out[FE_BYTES], const fe *a);

void fe_add(fe *out, const fe *a, const fe *b);
void fe_sub(fe *out, const fe *a, const fe *b);
void fe_mul(fe *out, const fe *a, const fe *b);
/* The exponent is public. */
void fe_pow(fe *out, const fe *a, size_t exponent);
/* The inverse of an a that is not zero. Not constant time: it is for the public r. */
void fe_invert(fe *out, const fe *a);

#endif
