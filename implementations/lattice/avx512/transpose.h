/* The steps of a transposition, for Keccak states and for the NTT. */
#ifndef LATTICE_AVX512_TRANSPOSE_H
#define LATTICE_AVX512_TRANSPOSE_H

#include <immintrin.h>

/* From (a0 a1 a2 a3) and (b0 b1 b2 b3), in words, to (a0 b0 a2 b2) and (a1 b1 a3 b3). */
static inline void trade_words(__m512i *a, __m512i *b)
{
    const __m512i even = _mm512_unpacklo_epi64(*a, *b);
    *b = _mm512_unpackhi_epi64(*a, *b);
    *a = even;
}

/* The same in pairs of words. */
static inline void trade_pairs(__m512i *a, __m512i *b)
{
    const __m512i even = _mm512_mask_permutex_epi64(*a, 0xcc, *b, 0x4e);
    *b = _mm512_mask_permutex_epi64(*b, 0x33, *a, 0x4e);
    *a = even;
}

/* The same in halves of a vector. */
static inline void trade_halves(__m512i *a, __m512i *b)
{
    const __m512i low = _mm512_shuffle_i64x2(*a, *b, 0x44);
    *b = _mm512_shuffle_i64x2(*a, *b, 0xee);
    *a = low;
}

#endif
