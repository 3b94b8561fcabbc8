/* Products with GFNI, in the packed form of tile_tables.h: byte c of row 8g + j holds rows 8g .. 8g + 7 of
 * column 8c + j. One instruction multiplies a vector of such bytes by an 8 x 8 square, so there are no
 * tables. Without GFNI, that header serves. */
#include "tile.h"

#if MCELIECE_GFNI

/* Byte k of word c gets bit i from bit order[k] of byte c of word i, where byte k of `order` has only that
 * bit set. So eight rows become their eight squares, each transposed. */
static inline vec transposed_squares(vec rows, uint64_t order)
{
    return vec_map_bytes(vec_splat(order), vec_permute_bytes(rows, vec_byte_steps(56, 1, -8)));
}

void block_repack(block *a)
{
    for (size_t r = 0; r < 64; r += 8) {
        const vec squares = transposed_squares(vec_load(a->row + r), 0x8040201008040201);
        vec_store(a->row + r, vec_permute_bytes(squares, vec_byte_steps(0, 1, 8)));
    }
}

void tile_repack(tile *a)
{
    vec_transpose(a->row, 64, 3);
}

void tiles_add_product(tile *out, const block *a, const tile *in, size_t count)
{
    enum { SHARING = 2 }; /* sets of eight sums that share each load of a square */
    _Alignas(vec) uint64_t squares[8][8];
    for (size_t g = 0; g < 8; g++)
        vec_store(squares[g], transposed_squares(vec_load(a->row + 8 * g), 0x0102040810204080));

    for (size_t i = 0; i < count; i++)
#pragma GCC unroll 1
        for (size_t j = 0; j < 8; j += SHARING) {
            vec sum[8][SHARING];
            __asm__("" : "+m"(squares)); /* or all 64 are broadcast ahead of the loop, and spilled */
            UNROLLED
            for (size_t s = 0; s < 8 * SHARING; s++)
                sum[s / SHARING][s % SHARING] = out[i].row[s / SHARING * 8 + j + s % SHARING];
#pragma GCC unroll 1
            for (size_t c = 0; c < 8; c += 2) {
                const vec *const x = in[i].row + 8 * c + j;
                UNROLLED
                for (size_t s = 0; s < 8 * SHARING; s++) {
                    const size_t g = s / SHARING, k = s % SHARING;
                    sum[g][k] = vec_settle(vec_add3(sum[g][k], vec_map_bytes(x[k], vec_splat(squares[g][c])),
                                                    vec_map_bytes(x[8 + k], vec_splat(squares[g][c + 1]))));
                }
            }
            UNROLLED
            for (size_t s = 0; s < 8 * SHARING; s++)
                out[i].row[s / SHARING * 8 + j + s % SHARING] = sum[s / SHARING][s % SHARING];
        }
}

#else

#define TILE_SHARING 2
#include "tile_x86.h"

static inline vec look_up(const uint8_t table[16], vec x, unsigned h)
{
    const vec halves = x >> 4 * h & vec_splat(word_lanes_without(2));
    return (vec)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_load_si128((const __m128i *)table)),
                                    (__m512i)halves);
}

#endif
