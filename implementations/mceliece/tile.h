/* Secret binary matrices, in bands of 64 rows. A block is 64 columns of a band, and a tile is LANES.
 *
 * Products take and give them in a packed form that suits the back end. Packing is its own inverse,
 * and a block is packed just as one word of a tile is. */
#ifndef MCELIECE_TILE_H
#define MCELIECE_TILE_H

#include "vec.h"

typedef struct {
    uint64_t row[64];
} block;

typedef union {
    vec row[64];
    uint64_t word[64][VEC_WORDS];
} tile;

void block_repack(block *a);
void tile_repack(tile *a);

/* out += a in, for `count` tiles side by side. out and in do not overlap. */
void tiles_add_product(tile *out, const block *a, const tile *in, size_t count);

#endif
