/* The tables of tile_tables.h on AVX2. */
#define TILE_SHARING 1
#include "tile_tables.h"

static void build_tables(tables *out, const block *a)
{
    /* Entry v of these shuffles fetches byte 0 (byte 1 in the upper half) if v has bit j, else zero. */
    const __m256i entries =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    const __m256i bytes = _mm256_setr_m128i(_mm_set1_epi8(0), _mm_set1_epi8(1));
    __m256i fetch[4];
    for (int j = 0; j < 4; j++)
        fetch[j] =
            bytes | _mm256_cmpeq_epi8(entries & _mm256_set1_epi8((char)(1 << j)), _mm256_setzero_si256());

    for (size_t g = 0; g < 8; g++)
        for (size_t h = 0; h < 2; h++)
            for (size_t c = 0; c < 8; c += 2) {
                __m256i sums = _mm256_setzero_si256();
                for (size_t j = 0; j < 4; j++) {
                    const __m256i columns = (__m256i)vec_splat(a->row[8 * g + 4 * h + j]);
                    sums ^= _mm256_shuffle_epi8(columns, fetch[j] | _mm256_set1_epi8((char)c));
                }
                vec_store(out->at[g][h][c], (vec)sums);
            }
}

static inline vec look_up(const uint8_t table[16], vec x, unsigned h)
{
    const vec halves = x >> 4 * h & vec_splat(word_lanes_without(2));
    return (vec)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_load_si128((const __m128i *)table)),
                                    (__m256i)halves);
}
