/* Builds the tables of tile_tables.h with AVX2, for vectors of either width. */
#ifndef MCELIECE_TILE_X86_H
#define MCELIECE_TILE_X86_H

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
                    const __m256i columns = _mm256_set1_epi64x((long long)a->row[8 * g + 4 * h + j]);
                    sums ^= _mm256_shuffle_epi8(columns, fetch[j] | _mm256_set1_epi8((char)c));
                }
                _mm256_store_si256((__m256i *)out->at[g][h][c], sums);
            }
}

#endif
