/* The steps of modular.h on 16 coefficients at a time. */
#ifndef LATTICE_AVX2_VECTOR_H
#define LATTICE_AVX2_VECTOR_H

#include "common/avx2.h"
#include "common/unroll.h"
#include "lattice/modular.h"

#define UNROLLED KB_UNROLL(16)

enum { VECTORS = N / 16 };

typedef __m256i vec;

static inline vec splat(int x)
{
    return _mm256_set1_epi16((int16_t)x);
}

/* Hides how a value came about. Otherwise GCC rebuilds constants at each use, turns a product by one into
 * several shifts and adds, and regroups a butterfly's sums into more of them. */
static inline vec opaque(vec v)
{
    __asm__("" : "+x"(v));
    return v;
}

static inline vec splat_opaque(int x)
{
    return opaque(splat(x));
}

static inline vec load(const int16_t *c, size_t index)
{
    return _mm256_load_si256((const vec *)c + index);
}

static inline void store(int16_t *c, size_t index, vec v)
{
    _mm256_store_si256((vec *)c + index, v);
}

static inline vec vec_barrett_reduce(vec x)
{
    return _mm256_sub_epi16(x, _mm256_mullo_epi16(_mm256_mulhrs_epi16(x, splat(BARRETT)), splat_opaque(Q)));
}

#endif
