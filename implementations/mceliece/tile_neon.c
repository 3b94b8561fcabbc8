/* The tables of tile_tables.h on NEON. With 32 registers, two columns share each load of a table. */
#define TILE_SHARING 2
#include "tile_tables.h"

static void build_tables(tables *out, const block *a)
{
    const uint8x16_t entries = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t g = 0; g < 8; g++)
        for (size_t h = 0; h < 2; h++) {
            /* Entry v sums byte c of the rows j for which v has bit j. */
            const uint8_t *const rows = (const uint8_t *)&a->row[8 * g + 4 * h];
            UNROLLED
            for (size_t c = 0; c < 8; c++) {
                uint8x16_t sums = vdupq_n_u8(0);
                UNROLLED
                for (size_t j = 0; j < 4; j++)
                    sums ^= vld1q_dup_u8(rows + 8 * j + c) & vtstq_u8(entries, vdupq_n_u8((uint8_t)(1 << j)));
                vst1q_u8(out->at[g][h][c], sums);
            }
        }
}

static inline vec look_up(const uint8_t table[16], vec x, unsigned h)
{
    const uint8x16_t bytes = (uint8x16_t)x;
    return (vec)vqtbl1q_u8(vld1q_u8(table), h ? bytes >> 4 : bytes & 15);
}
