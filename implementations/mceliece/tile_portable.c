/* Products by masked additions of rows. The packed form is the plain one. */
#include "tile.h"

void block_repack(block *a)
{
    (void)a;
}

void tile_repack(tile *a)
{
    (void)a;
}

void tiles_add_product(tile *out, const block *a, const tile *in, size_t count)
{
    enum { GROUP = 4 }; /* rows of the result that share each load */
    for (size_t r = 0; r < 64; r += GROUP) {
        vec take[GROUP][64];
        for (size_t i = 0; i < GROUP; i++)
            for (unsigned k = 0; k < 64; k++)
                take[i][k] = vec_word_mask(a->row[r + i], k);
        for (size_t t = 0; t < count; t++) {
            vec sum[GROUP] = {0};
            for (size_t k = 0; k < 64; k++)
                for (size_t i = 0; i < GROUP; i++)
                    sum[i] ^= take[i][k] & in[t].row[k];
            for (size_t i = 0; i < GROUP; i++)
                out[t].row[r + i] ^= sum[i];
        }
    }
}
