/* The leaves of vec.h on AVX2. */
#ifndef MCELIECE_VEC_AVX2_H
#define MCELIECE_VEC_AVX2_H

#include "common/avx2.h"

typedef uint64_t vec __attribute__((vector_size(32)));
#define VEC_REGISTER "x"

static inline vec vec_splat(uint64_t word)
{
    return (vec){word, word, word, word};
}

static inline vec vec_word_mask(vec x, unsigned bit)
{
    const vec only = vec_splat(UINT64_C(1) << bit);
    return (vec)((x & only) == only);
}

static inline vec vec_equal_fields(vec a, vec b)
{
    return (vec)_mm256_cmpeq_epi16((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE bool vec_shuffle_exchange(vec *x, vec *y, unsigned bit)
{
    const __m256i a = (__m256i)*x, b = (__m256i)*y;
    switch (bit) {
    case 7:
        *x = (vec)_mm256_permute2x128_si256(a, b, 0x20);
        *y = (vec)_mm256_permute2x128_si256(a, b, 0x31);
        return true;
    case 6:
        *x = (vec)_mm256_unpacklo_epi64(a, b);
        *y = (vec)_mm256_unpackhi_epi64(a, b);
        return true;
    case 5:
        *x = (vec)_mm256_blend_epi32(a, _mm256_slli_epi64(b, 32), 0xaa);
        *y = (vec)_mm256_blend_epi32(_mm256_srli_epi64(a, 32), b, 0xaa);
        return true;
    case 4:
        *x = (vec)_mm256_blend_epi16(a, _mm256_slli_epi32(b, 16), 0xaa);
        *y = (vec)_mm256_blend_epi16(_mm256_srli_epi32(a, 16), b, 0xaa);
        return true;
    default:
        return false;
    }
}

/* AVX2 also has these, for work on bytes. */
typedef uint8_t vec_bytes __attribute__((vector_size(32)));

static inline vec_bytes vec_byte_numbers(void)
{
    return (vec_bytes)((vec){0, 8, 16, 24} * 0x0101010101010101 + 0x0706050403020100);
}

/* Each half of `entries`, which are below 16, reads its own half of the table. */
static inline vec_bytes vec_look_up(vec_bytes table, vec_bytes entries)
{
    return (vec_bytes)_mm256_shuffle_epi8((__m256i)table, (__m256i)entries);
}

#endif
