/* The steps of modular.h on 32 coefficients at a time. */
#ifndef LATTICE_AVX512_VECTOR_H
#define LATTICE_AVX512_VECTOR_H

#include <immintrin.h>

#include "common/unroll.h"
#include "lattice/modular.h"

#define UNROLLED KB_UNROLL(8)

enum { VECTORS = N / 32 };

typedef __m512i vec;

/* Hides how a value came about. Otherwise GCC rebuilds constants at each use, and turns a product by one into
 * several shifts and adds. */
static inline vec opaque(vec v)
{
    __asm__("" : "+v"(v));
    return v;
}

static inline vec splat(int x)
{
    return opaque(_mm512_set1_epi16((int16_t)x));
}

static inline vec load(const int16_t *c, size_t index)
{
    return _mm512_load_si512((const vec *)c + index);
}

static inline void store(int16_t *c, size_t index, vec v)
{
    _mm512_store_si512((vec *)c + index, v);
}

static inline vec vec_barrett_reduce(vec x)
{
    return _mm512_sub_epi16(x, _mm512_mullo_epi16(_mm512_mulhrs_epi16(x, splat(BARRETT)), splat(Q)));
}

#endif
