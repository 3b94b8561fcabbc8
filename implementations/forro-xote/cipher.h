/* The stream cipher Forró, or Xote if FORRO_XOTE is 1. Xote makes Forró's blocks two at a time. */
#ifndef FORRO_CIPHER_H
#define FORRO_CIPHER_H

#include <stddef.h>
#include <stdint.h>

#include "common/widths.h"

enum {
    FORRO_BLOCK = 64,
    FORRO_UNIT_BLOCKS = FORRO_XOTE ? 2 : 1,
    FORRO_UNIT = FORRO_BLOCK * FORRO_UNIT_BLOCKS
};

/* How many blocks a back end with vectors computes at once. */
enum { FORRO_WIDTH = FORRO_LANES > 8 ? 2 * FORRO_LANES : 16 };

/* Words 4 and 5 are the block counter. */
typedef struct {
    uint32_t w[16];
} forro_state;

void forro_init(forro_state *state, const uint8_t key[32], uint64_t iv);

/* len bytes of keystream. The rest of the last unit is thrown away. */
void forro_generate(forro_state *state, uint8_t *out, size_t len);

/* forro_generate in two steps, so that blocks of several streams can be computed together. forro_plan writes
 * the states of the next `count` blocks, and advances past the units that hold them. */
void forro_plan(forro_state *state, forro_state *planned, size_t count);
void forro_blocks(uint8_t *out, const forro_state *planned, size_t count);

/* The rounds without the final sum, in place, as XOF-absorb uses them. Xote does each quarter round twice. */
void forro_permute(forro_state *states, size_t count);

/* From a back end with FORRO_LANES above 1, for 1 to FORRO_WIDTH states. */
void forro_blocks_in_lanes(uint8_t *out, const forro_state *planned, size_t count);
void forro_permute_in_lanes(forro_state *states, size_t count);

/* Lanes past `count` repeat the last state, and so write the same output again. */
static inline size_t forro_lane_offset(size_t lane, size_t count)
{
    return FORRO_BLOCK * (lane < count ? lane : count - 1);
}

#endif
