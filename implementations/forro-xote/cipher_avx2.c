/* The steps of sets.h on AVX2, for sets of eight states. */
#include "cipher.h"
#include "common/avx2.h"

typedef uint32_t forro_word __attribute__((vector_size(32)));

static inline __attribute__((always_inline)) forro_word rotate(forro_word x, unsigned n)
{
    const __m128i by_8 = _mm_setr_epi8(3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14);
    if (n == 8)
        return (forro_word)_mm256_shuffle_epi8((__m256i)x, _mm256_set_m128i(by_8, by_8));
    return x << n | x >> (32 - n);
}

static inline void transpose(forro_word v[4])
{
    const __m256i a = (__m256i)v[0], b = (__m256i)v[1], c = (__m256i)v[2], d = (__m256i)v[3];
    const __m256i ab_low = _mm256_unpacklo_epi32(a, b), ab_high = _mm256_unpackhi_epi32(a, b);
    const __m256i cd_low = _mm256_unpacklo_epi32(c, d), cd_high = _mm256_unpackhi_epi32(c, d);
    v[0] = (forro_word)_mm256_unpacklo_epi64(ab_low, cd_low);
    v[1] = (forro_word)_mm256_unpackhi_epi64(ab_low, cd_low);
    v[2] = (forro_word)_mm256_unpacklo_epi64(ab_high, cd_high);
    v[3] = (forro_word)_mm256_unpackhi_epi64(ab_high, cd_high);
}

static inline forro_word repeat(uint32_t low, uint32_t high)
{
    (void)high;
    return (forro_word)_mm256_set1_epi32((int)low);
}

static inline forro_word load(const uint32_t *low, const uint32_t *high)
{
    (void)high;
    return (forro_word)_mm256_loadu_si256((const __m256i *)low);
}

static inline void store_quarters(uint8_t *out, forro_word v)
{
    _mm256_storeu2_m128i((__m128i *)(out + 4 * FORRO_BLOCK), (__m128i *)out, (__m256i)v);
}

#include "sets.h"
