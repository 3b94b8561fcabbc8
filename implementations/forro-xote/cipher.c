#include "cipher.h"

#include "common/bytes.h"

typedef uint32_t forro_word;

static inline uint32_t rotate(uint32_t x, unsigned n)
{
    return x << n | x >> (32 - n);
}

#include "rounds.h"

/* A pass of the vector code takes longer than this many scalar ones. The cores that have narrow vectors take
 * two cycles for each of their steps. */
enum { SCALAR_PASSES = FORRO_LANES < 8 ? 2 : 1 };

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

void forro_init(forro_state *state, const uint8_t key[32], uint64_t iv)
{
    uint8_t *const bytes = (uint8_t *)state->w;
    const uint8_t *const constant = (const uint8_t *)"voltadaasabranca";
    memcpy(bytes, key, 16);
    kb_store64(bytes + 16, 0);
    kb_store64(bytes + 24, kb_load64(constant));
    memcpy(bytes + 32, key + 16, 16);
    kb_store64(bytes + 48, iv);
    kb_store64(bytes + 56, kb_load64(constant + 8));
}

void forro_skip(forro_state *state, size_t blocks)
{
    uint8_t *const counter = (uint8_t *)&state->w[FORRO_COUNTER];
    kb_store64(counter, kb_load64(counter) + blocks);
}

SPECIALISED void read_member(uint32_t state[16], const forro_group *groups, size_t i)
{
    const forro_group *const group = &groups[i / FORRO_GROUP];
    memcpy(state, &group->base, sizeof group->base);
    offset_state(state, group->block[i % FORRO_GROUP], group->iv[i % FORRO_GROUP]);
}

SPECIALISED void interleaved_blocks(uint8_t *out, const forro_group *groups, size_t first, unsigned count)
{
    uint32_t start[FORRO_UNIT_BLOCKS][16], mixed[FORRO_UNIT_BLOCKS][16];
    for (unsigned n = 0; n < count; n++) {
        read_member(start[n], groups, first + n);
        read_member(mixed[n], groups, first + n);
    }
    rounds(mixed, count, 0);
    for (unsigned n = 0; n < count; n++)
        for (unsigned i = 0; i < 16; i++)
            kb_store32(out + FORRO_BLOCK * (first + n) + 4 * i, mixed[n][i] + start[n][i]);
}

void forro_blocks(uint8_t *out, const forro_group *groups, size_t count)
{
    size_t i = 0;
#if FORRO_LANES > 1
    for (; i + SCALAR_PASSES * FORRO_UNIT_BLOCKS < count; i += FORRO_WIDTH)
        forro_blocks_in_lanes(out + FORRO_BLOCK * i, groups + i / FORRO_GROUP,
                              smaller(count - i, FORRO_WIDTH));
#endif
    for (; i < count; i += FORRO_UNIT_BLOCKS) {
        if (smaller(count - i, FORRO_UNIT_BLOCKS) == 1)
            interleaved_blocks(out, groups, i, 1);
        else
            interleaved_blocks(out, groups, i, FORRO_UNIT_BLOCKS);
    }
}

void forro_permute(forro_state *out, const forro_group *groups, size_t count)
{
    size_t i = 0;
#if FORRO_LANES > 1
    for (; i + SCALAR_PASSES < count; i += FORRO_PERMUTE_WIDTH)
        forro_permute_in_lanes(out + i, groups + i / FORRO_GROUP, smaller(count - i, FORRO_PERMUTE_WIDTH));
#endif
    for (; i < count; i++) {
        read_member(out[i].w, groups, i);
        rounds(&out[i].w, 1, FORRO_XOTE);
    }
}

void forro_generate(forro_state *state, uint8_t *out, size_t len)
{
    forro_group groups[FORRO_GROUPS(FORRO_WIDTH)];
    uint8_t last[FORRO_WIDTH * FORRO_BLOCK];
    for (size_t done; len > 0; len -= done, out += done) {
        done = smaller(len, sizeof last);
        const size_t count = (done + FORRO_UNIT - 1) / FORRO_UNIT * FORRO_UNIT_BLOCKS;
        const int fits = done == FORRO_ROOM(count) * FORRO_BLOCK;
        for (size_t i = 0; i < count; i += FORRO_GROUP) {
            groups[i / FORRO_GROUP] = forro_next_blocks(state);
            forro_skip(state, smaller(count - i, FORRO_GROUP));
        }
        forro_blocks(fits ? out : last, groups, count);
        if (!fits)
            memcpy(out, last, done);
    }
}
