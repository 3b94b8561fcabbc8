/* The method of four Russians, with the tables in registers so that no address depends on a secret.
 *
 * Packing transposes each 8 x 8 square of bits: byte c of row 8g + j then holds rows 8g .. 8g + 7 of
 * column 8c + j. One byte shuffle multiplies half a byte by an 8 x 4 matrix in 32 columns at once,
 * which is four times the work of a masked addition. */
#include "tile.h"

#include <immintrin.h>

void block_repack(block *a)
{
    word_transpose(a->row, 3);
}

void tile_repack(tile *a)
{
    vec_transpose(a->row, 64, 3);
}

/* at[g][h][c][v] is what rows 8c + 4h .. 8c + 4h + 3 of the input add to rows 8g .. 8g + 7 of the
 * output, in a column where they read v. */
typedef struct {
    _Alignas(32) uint8_t at[8][2][8][16];
} tables;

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

static inline vec look_up(const uint8_t table[16], vec halves)
{
    return (vec)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_load_si128((const __m128i *)table)),
                                    (__m256i)halves);
}

void tiles_add_product(tile *out, const block *a, const tile *in, size_t count)
{
    const vec low_halves = vec_splat(word_lanes_without(2));
    tables t;
    build_tables(&t, a);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < 8; j++) {
            vec sum[8];
            UNROLLED
            for (size_t g = 0; g < 8; g++)
                sum[g] = out[i].row[8 * g + j];
#pragma GCC unroll 1
            for (size_t c = 0; c < 8; c++) {
                const vec x = in[i].row[8 * c + j], low = x & low_halves, high = x >> 4 & low_halves;
                UNROLLED
                for (size_t g = 0; g < 8; g++)
                    sum[g] = vec_settle(sum[g] ^ look_up(t.at[g][0][c], low) ^ look_up(t.at[g][1][c], high));
            }
            UNROLLED
            for (size_t g = 0; g < 8; g++)
                out[i].row[8 * g + j] = sum[g];
        }
}
