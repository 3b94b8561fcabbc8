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

SPECIALISED void read_member(uint32_t state[16], const forro_state *base, uint32_t block, uint32_t iv)
{
    UNROLLED
    for (unsigned i = 0; i < 16; i++)
        state[i] = base->w[i];
    offset_state(state, block, iv);
}

SPECIALISED void interleaved_blocks(uint8_t *out, const forro_state *base, const uint32_t *block,
                                    const uint32_t *iv, unsigned count)
{
    uint32_t mixed[FORRO_UNIT_BLOCKS][16], start[16];
    UNROLLED
    for (unsigned n = 0; n < count; n++)
        read_member(mixed[n], base, block[n], iv[n]);
    rounds(mixed, count, 0);
    UNROLLED
    for (unsigned n = 0; n < count; n++) {
        read_member(start, base, block[n], iv[n]);
        UNROLLED
        for (unsigned i = 0; i < 16; i++)
            kb_store32(out + FORRO_BLOCK * n + 4 * i, mixed[n][i] + start[i]);
    }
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
        const forro_group *const group = &groups[i / FORRO_GROUP];
        const uint32_t *const block = group->block + i % FORRO_GROUP, *const iv = group->iv + i % FORRO_GROUP;
        if (smaller(count - i, FORRO_UNIT_BLOCKS) == 1)
            interleaved_blocks(out + FORRO_BLOCK * i, &group->base, block, iv, 1);
        else
            interleaved_blocks(out + FORRO_BLOCK * i, &group->base, block, iv, FORRO_UNIT_BLOCKS);
    }
}

void forro_permute_one(forro_state *state)
{
    rounds(&state->w, 1, FORRO_XOTE);
}

void forro_permute(forro_state *out, const forro_group *groups, size_t count)
{
    size_t i = 0;
#if FORRO_LANES > 1
    for (; i + SCALAR_PASSES < count; i += FORRO_PERMUTE_WIDTH)
        forro_permute_in_lanes(out + i, groups + i / FORRO_GROUP, smaller(count - i, FORRO_PERMUTE_WIDTH));
#endif
    for (; i < count; i++) {
        const forro_group *const group = &groups[i / FORRO_GROUP];
        read_member(out[i].w, &group->base, group->block[i % FORRO_GROUP], group->iv[i % FORRO_GROUP]);
        forro_permute_one(&out[i]);
    }
}

/* Up to FORRO_WIDTH blocks of a stream. */
static void next_blocks(forro_state *state, uint8_t *out, size_t count)
{
    if (FORRO_LANES == 1 || count <= SCALAR_PASSES * FORRO_UNIT_BLOCKS) {
        static const uint32_t block[2] = {0, 1}, iv[2];
        for (size_t i = 0; i < count; i += FORRO_UNIT_BLOCKS) {
            interleaved_blocks(out + FORRO_BLOCK * i, state, block, iv, FORRO_UNIT_BLOCKS);
            forro_skip(state, FORRO_UNIT_BLOCKS);
        }
        return;
    }
    forro_group groups[FORRO_GROUPS(FORRO_WIDTH)];
    for (size_t i = 0; i < count; i += FORRO_GROUP) {
        groups[i / FORRO_GROUP] = forro_next_blocks(state);
        forro_skip(state, smaller(count - i, FORRO_GROUP));
    }
    forro_blocks(out, groups, count);
}

void forro_generate(forro_state *state, uint8_t *out, size_t len)
{
    uint8_t last[FORRO_WIDTH * FORRO_BLOCK];
    for (size_t done; len > 0; len -= done, out += done) {
        done = smaller(len, sizeof last);
        const size_t count = (done + FORRO_UNIT - 1) / FORRO_UNIT * FORRO_UNIT_BLOCKS;
        const int fits = done == FORRO_ROOM(count) * FORRO_BLOCK;
        next_blocks(state, fits ? out : last, count);
        if (!fits)
            memcpy(out, last, done);
    }
}
