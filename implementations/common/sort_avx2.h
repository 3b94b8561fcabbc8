/* The rows of sort.c as AVX2 registers. */
#ifndef KB_SORT_AVX2_H
#define KB_SORT_AVX2_H

#include "common/avx2.h"

typedef __m256i row32, row64;
enum { LANES32 = 8, LANES64 = 4 };

static inline void order32(row32 *a, row32 *b)
{
    const row32 low = _mm256_min_epi32(*a, *b);
    *b = _mm256_max_epi32(*a, *b);
    *a = low;
}

static inline row32 mirror32(row32 x)
{
    return _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
}

/* One layer inside a row: y is x with its lanes swapped in pairs, and `upper` marks the larger index of each.
 */
#define LAYER32(x, y, upper) _mm256_blend_epi32(_mm256_min_epi32(x, y), _mm256_max_epi32(x, y), upper)

static inline row32 merge_pairs32(row32 x)
{
    return LAYER32(x, _mm256_shuffle_epi32(x, 0xb1), 0xaa);
}

static inline row32 merge_fours32(row32 x)
{
    return merge_pairs32(LAYER32(x, _mm256_shuffle_epi32(x, 0x4e), 0xcc));
}

static inline row32 merge_row32(row32 x)
{
    return merge_fours32(LAYER32(x, _mm256_permute4x64_epi64(x, 0x4e), 0xf0));
}

static inline row32 sort_row32(row32 x, size_t run)
{
    if (run >= 2)
        x = merge_pairs32(x);
    if (run >= 4)
        x = merge_pairs32(LAYER32(x, _mm256_shuffle_epi32(x, 0x1b), 0xcc));
    if (run >= 8)
        x = merge_fours32(LAYER32(x, mirror32(x), 0xf0));
    return x;
}

static inline void order64(row64 *a, row64 *b)
{
    const row64 swap = (*a ^ *b) & _mm256_cmpgt_epi64(*a, *b);
    *a ^= swap;
    *b ^= swap;
}

static inline row64 mirror64(row64 x)
{
    return _mm256_permute4x64_epi64(x, 0x1b);
}

static inline row64 inner_layer64(row64 x, row64 y, row64 upper)
{
    return x ^ ((x ^ y) & (_mm256_cmpgt_epi64(x, y) ^ upper));
}

static inline row64 merge_pairs64(row64 x)
{
    return inner_layer64(x, _mm256_shuffle_epi32(x, 0x4e), _mm256_setr_epi64x(0, -1, 0, -1));
}

static inline row64 merge_row64(row64 x)
{
    return merge_pairs64(
        inner_layer64(x, _mm256_permute4x64_epi64(x, 0x4e), _mm256_setr_epi64x(0, 0, -1, -1)));
}

static inline row64 sort_row64(row64 x, size_t run)
{
    if (run >= 2)
        x = merge_pairs64(x);
    if (run >= 4)
        x = merge_pairs64(inner_layer64(x, mirror64(x), _mm256_setr_epi64x(0, 0, -1, -1)));
    return x;
}

#endif
