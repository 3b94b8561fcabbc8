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

/* How many blocks a back end with vectors computes at once, and how many states it permutes. With fewer than
 * five vectors of states, an x86 core waits on the rounds' own results. */
enum { FORRO_WIDTH = FORRO_LANES >= 8 ? 5 * FORRO_LANES : 16, FORRO_PERMUTE_WIDTH = 16 };

enum { FORRO_COUNTER = 4, FORRO_IV = 12 }; /* each is two words */

typedef struct {
    uint32_t w[16];
} forro_state;

void forro_init(forro_state *state, const uint8_t key[32], uint64_t iv);

/* len bytes of keystream. The rest of the last unit is thrown away. */
void forro_generate(forro_state *state, uint8_t *out, size_t len);

/* Moves the counter past a whole number of units. */
void forro_skip(forro_state *state, size_t blocks);

/* States are computed together in groups that share all but a few words, which vector code can then
 * broadcast. Member i is `base`, block[i] blocks further on and with iv[i] added to the IV's first word. */
enum { FORRO_GROUP = 8 };
typedef struct {
    forro_state base;
    uint32_t block[FORRO_GROUP], iv[FORRO_GROUP];
} forro_group;

#define FORRO_GROUPS(members) (((members) + FORRO_GROUP - 1) / FORRO_GROUP)

/* The group of a stream's next blocks. */
static inline forro_group forro_next_blocks(const forro_state *state)
{
    return (forro_group){.base = *state, .block = {0, 1, 2, 3, 4, 5, 6, 7}};
}

/* These two take the first `count` members of the groups, and may write FORRO_ROOM(count) outputs. */
#define FORRO_ROOM(count) (((count) + FORRO_LANES - 1) / FORRO_LANES * FORRO_LANES)

void forro_blocks(uint8_t *out, const forro_group *groups, size_t count);

/* The rounds without the final sum, as XOF-absorb uses them. Xote does each quarter round twice. */
void forro_permute(forro_state *out, const forro_group *groups, size_t count);
void forro_permute_one(forro_state *state);

/* From a back end with FORRO_LANES above 1, for at least one member and at most the width above. */
void forro_blocks_in_lanes(uint8_t *out, const forro_group *groups, size_t count);
void forro_permute_in_lanes(forro_state *out, const forro_group *groups, size_t count);

#endif
