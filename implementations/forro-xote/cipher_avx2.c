/* Forró on one or two sets of eight states. Vector w of a set holds word w of each. */
#include <immintrin.h>

#include "cipher.h"

typedef uint32_t forro_word __attribute__((vector_size(32)));

static inline __attribute__((always_inline)) forro_word rotate(forro_word x, unsigned n)
{
    const __m128i by_8 = _mm_setr_epi8(3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10, 15, 12, 13, 14);
    if (n == 8)
        return (forro_word)_mm256_shuffle_epi8((__m256i)x, _mm256_set_m128i(by_8, by_8));
    return x << n | x >> (32 - n);
}

#include "rounds.h"

/* Transposes the 4 x 4 words in each half of four vectors. */
SPECIALISED void transpose(forro_word v[4])
{
    const __m256i a = (__m256i)v[0], b = (__m256i)v[1], c = (__m256i)v[2], d = (__m256i)v[3];
    const __m256i ab_low = _mm256_unpacklo_epi32(a, b), ab_high = _mm256_unpackhi_epi32(a, b);
    const __m256i cd_low = _mm256_unpacklo_epi32(c, d), cd_high = _mm256_unpackhi_epi32(c, d);
    v[0] = (forro_word)_mm256_unpacklo_epi64(ab_low, cd_low);
    v[1] = (forro_word)_mm256_unpackhi_epi64(ab_low, cd_low);
    v[2] = (forro_word)_mm256_unpacklo_epi64(ab_high, cd_high);
    v[3] = (forro_word)_mm256_unpackhi_epi64(ab_high, cd_high);
}

/* Lanes past `count` repeat the last state, and so write the same output again. */
static size_t lane_offset(size_t lane, size_t count)
{
    return FORRO_BLOCK * (lane < count ? lane : count - 1);
}

static void gather(forro_word set[16], const uint8_t *in, size_t count)
{
    UNROLLED
    for (size_t w = 0; w < 16; w += 4) {
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            set[w + i] =
                (forro_word)_mm256_loadu2_m128i((const __m128i *)(in + lane_offset(i + 4, count) + 4 * w),
                                                (const __m128i *)(in + lane_offset(i, count) + 4 * w));
        transpose(set + w);
    }
}

/* Writes set + addend. */
static void scatter(uint8_t *out, const forro_word set[16], const forro_word addend[16], size_t count)
{
    UNROLLED
    for (size_t w = 0; w < 16; w += 4) {
        forro_word v[4];
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            v[i] = set[w + i] + addend[w + i];
        transpose(v);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            _mm256_storeu2_m128i((__m128i *)(out + lane_offset(i + 4, count) + 4 * w),
                                 (__m128i *)(out + lane_offset(i, count) + 4 * w), (__m256i)v[i]);
    }
}

SPECIALISED void process(uint8_t *out, const forro_state *in, size_t count, unsigned sets, int keystream)
{
    static const forro_word zero[16];
    forro_word start[2][16], mixed[2][16];
    for (size_t n = 0; n < sets; n++) {
        gather(start[n], (const uint8_t *)(in + 8 * n), count - 8 * n);
        UNROLLED
        for (size_t w = 0; w < 16; w++)
            mixed[n][w] = start[n][w];
    }
    rounds(mixed, sets, FORRO_XOTE && !keystream);
    for (size_t n = 0; n < sets; n++)
        scatter(out + 8 * n * FORRO_BLOCK, mixed[n], keystream ? start[n] : zero, count - 8 * n);
}

void forro_blocks_avx2(uint8_t *out, const forro_state *planned, size_t count)
{
    if (count > 8)
        process(out, planned, count, 2, 1);
    else
        process(out, planned, count, 1, 1);
}

void forro_permute_avx2(forro_state *states, size_t count)
{
    if (count > 8)
        process((uint8_t *)states, states, count, 2, 0);
    else
        process((uint8_t *)states, states, count, 1, 0);
}
