/* The steps of modular.h on 8 coefficients at a time. */
#ifndef LATTICE_NEON_VECTOR_H
#define LATTICE_NEON_VECTOR_H

#include <arm_neon.h>

#include "common/unroll.h"
#include "lattice/modular.h"

#define UNROLLED KB_UNROLL(16)

enum { VECTORS = N / 8 };

typedef int16x8_t vec;

static inline vec splat(int x)
{
    return vdupq_n_s16((int16_t)x);
}

/* Hides how a value came about. Otherwise the compiler turns a product by q into shifts and adds, and
 * regroups a butterfly's sums so that it multiplies twice. */
static inline vec opaque(vec v)
{
    __asm__("" : "+w"(v));
    return v;
}

static inline vec load(const int16_t *c, size_t index)
{
    return vld1q_s16(c + 8 * index);
}

static inline void store(int16_t *c, size_t index, vec v)
{
    vst1q_s16(c + 8 * index, v);
}

/* These two wrap round, which only unsigned lanes may. */
static inline vec multiply_low(vec a, vec b)
{
    return (vec)vmulq_u16((uint16x8_t)a, (uint16x8_t)b);
}

static inline vec less_q_times(vec x, vec quotient)
{
    return opaque((vec)vmlsq_u16((uint16x8_t)x, (uint16x8_t)quotient, (uint16x8_t)opaque(splat(Q))));
}

static inline vec vec_barrett_reduce(vec x)
{
    return less_q_times(x, vqrdmulhq_s16(x, splat(BARRETT)));
}

#endif
