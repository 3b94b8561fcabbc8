/* The rows of sort.c as AVX-512 registers. */
#ifndef KB_SORT_AVX512_H
#define KB_SORT_AVX512_H

#include <immintrin.h>

typedef __m512i row32, row64;
enum { LANES32 = 16, LANES64 = 8 };

static inline void order32(row32 *a, row32 *b)
{
    const row32 low = _mm512_min_epi32(*a, *b);
    *b = _mm512_max_epi32(*a, *b);
    *a = low;
}

/* Lane i gets lane i xor `flip`. */
static inline row32 partners32(row32 x, int flip)
{
    if (flip == 1)
        return _mm512_shuffle_epi32(x, _MM_PERM_CDAB);
    if (flip == 2)
        return _mm512_shuffle_epi32(x, _MM_PERM_BADC);
    if (flip == 3)
        return _mm512_shuffle_epi32(x, _MM_PERM_ABCD);
    const row32 lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_permutexvar_epi32(lanes ^ _mm512_set1_epi32(flip), x);
}

static inline row32 mirror32(row32 x)
{
    return partners32(x, 15);
}

/* The lanes that have the larger number of their pair. */
static inline __mmask16 upper_lanes(int flip)
{
    return flip >= 8 ? 0xff00 : flip >= 4 ? 0xf0f0 : flip >= 2 ? 0xcccc : 0xaaaa;
}

static inline row32 inner_layer32(row32 x, int flip)
{
    const row32 y = partners32(x, flip);
    return _mm512_mask_max_epi32(_mm512_min_epi32(x, y), upper_lanes(flip), x, y);
}

static inline row32 merge_fours32(row32 x)
{
    return inner_layer32(inner_layer32(x, 2), 1);
}

static inline row32 merge_row32(row32 x)
{
    return merge_fours32(inner_layer32(inner_layer32(x, 8), 4));
}

static inline row32 sort_row32(row32 x, size_t run)
{
    if (run >= 2)
        x = inner_layer32(x, 1);
    if (run >= 4)
        x = inner_layer32(inner_layer32(x, 3), 1);
    if (run >= 8)
        x = merge_fours32(inner_layer32(x, 7));
    if (run >= 16)
        x = merge_fours32(inner_layer32(inner_layer32(x, 15), 4));
    return x;
}

static inline void order64(row64 *a, row64 *b)
{
    const row64 low = _mm512_min_epi64(*a, *b);
    *b = _mm512_max_epi64(*a, *b);
    *a = low;
}

static inline row64 mirror64(row64 x)
{
    return partners32(x, 2 * 7);
}

static inline row64 inner_layer64(row64 x, int flip)
{
    const row64 y = partners32(x, 2 * flip);
    return _mm512_mask_max_epi64(_mm512_min_epi64(x, y), (__mmask8)upper_lanes(flip), x, y);
}

static inline row64 merge_fours64(row64 x)
{
    return inner_layer64(inner_layer64(x, 2), 1);
}

static inline row64 merge_row64(row64 x)
{
    return merge_fours64(inner_layer64(x, 4));
}

static inline row64 sort_row64(row64 x, size_t run)
{
    if (run >= 2)
        x = inner_layer64(x, 1);
    if (run >= 4)
        x = inner_layer64(inner_layer64(x, 3), 1);
    if (run >= 8)
        x = merge_fours64(inner_layer64(x, 7));
    return x;
}

#endif
