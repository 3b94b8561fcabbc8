/* The method of four Russians, with the tables in registers so that no address depends on a secret.
 *
 * Packing transposes each 8 x 8 square of bits: byte c of row 8g + j then holds rows 8g .. 8g + 7 of
 * column 8c + j. One byte shuffle multiplies half a byte by an 8 x 4 matrix in a whole vector of columns,
 * which is four times the work of a masked addition.
 *
 * Before including this, define TILE_SHARING, the number of sets of eight sums that fit the registers.
 * Afterwards, define the two functions that are only declared here. */
#ifndef MCELIECE_TILE_TABLES_H
#define MCELIECE_TILE_TABLES_H

#include "tile.h"

/* at[g][h][c][v] is what rows 8c + 4h .. 8c + 4h + 3 of the input add to rows 8g .. 8g + 7 of the
 * output, in a column where they read v. */
typedef struct {
    _Alignas(32) uint8_t at[8][2][8][16];
} tables;

static void build_tables(tables *out, const block *a);

/* The entry for the low (h = 0) or the high (h = 1) half of each byte of x. */
static inline vec look_up(const uint8_t table[16], vec x, unsigned h);

void block_repack(block *a)
{
    word_transpose(a->row, 3);
}

void tile_repack(tile *a)
{
    vec_transpose(a->row, 64, 3);
}

void tiles_add_product(tile *out, const block *a, const tile *in, size_t count)
{
    enum { SUMS = 8 * TILE_SHARING };
    tables t;
    build_tables(&t, a);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < 8; j += TILE_SHARING) {
            vec sum[SUMS];
            UNROLLED
            for (size_t s = 0; s < SUMS; s++)
                sum[s] = out[i].row[s / TILE_SHARING * 8 + j + s % TILE_SHARING];
#pragma GCC unroll 1
            for (size_t c = 0; c < 8; c++) {
                UNROLLED
                for (size_t s = 0; s < SUMS; s++) {
                    const size_t g = s / TILE_SHARING;
                    const vec x = in[i].row[8 * c + j + s % TILE_SHARING];
                    sum[s] = vec_settle(sum[s] ^ look_up(t.at[g][0][c], x, 0) ^ look_up(t.at[g][1][c], x, 1));
                }
            }
            UNROLLED
            for (size_t s = 0; s < SUMS; s++)
                out[i].row[s / TILE_SHARING * 8 + j + s % TILE_SHARING] = sum[s];
        }
}

#endif
