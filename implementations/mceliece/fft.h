/* Gao and Mateer's additive FFT. Lane i, counted along an array, belongs to the field element rev(i). */
#ifndef MCELIECE_FFT_H
#define MCELIECE_FFT_H

#include "gf.h"

/* The values of x^t + poly. Lanes of poly from t on must be zero. */
void fft_evaluate(gfvec values[FIELD_VECS], const gfvec poly[POLY_VECS]);

/* Lane k of sums is the sum of weights[i] rev(i)^k for k < 2t, and zero beyond. Destroys weights. */
void fft_power_sums(gfvec sums[SEQUENCE_VECS], gfvec weights[FIELD_VECS]);

/* rev(i): the low m bits of i in reverse order. */
static inline gf fft_point(unsigned i)
{
    for (unsigned bit = 0; bit < 4; bit++) {
        const unsigned low = (gf)word_lanes_without(bit);
        i = (i & low) << (1u << bit) | (i >> (1u << bit) & low);
    }
    return (gf)(i >> (16 - M));
}

#endif
