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

void forro_plan(forro_state *state, forro_state *planned, size_t count)
{
    const forro_state start = *state;
    uint64_t counter = start.w[4] | (uint64_t)start.w[5] << 32;
    for (size_t i = 0; i < count; counter += FORRO_UNIT_BLOCKS) {
        /* Within one of Xote's units the low word does not carry. */
        for (uint32_t j = 0; j < FORRO_UNIT_BLOCKS && i < count; j++, i++) {
            planned[i] = start;
            planned[i].w[4] = (uint32_t)counter + j;
            planned[i].w[5] = (uint32_t)(counter >> 32);
        }
    }
    state->w[4] = (uint32_t)counter;
    state->w[5] = (uint32_t)(counter >> 32);
}

SPECIALISED void interleaved_blocks(uint8_t *out, const forro_state *planned, unsigned count)
{
    uint32_t mixed[FORRO_UNIT_BLOCKS][16];
    memcpy(mixed, planned, count * sizeof *planned);
    rounds(mixed, count, 0);
    for (unsigned n = 0; n < count; n++)
        for (unsigned i = 0; i < 16; i++)
            kb_store32(out + FORRO_BLOCK * n + 4 * i, mixed[n][i] + planned[n].w[i]);
}

void forro_blocks(uint8_t *out, const forro_state *planned, size_t count)
{
    for (size_t done; count > 0; count -= done, planned += done, out += FORRO_BLOCK * done) {
#if FORRO_LANES > 1
        if (count > SCALAR_PASSES * FORRO_UNIT_BLOCKS) {
            done = smaller(count, FORRO_WIDTH);
            forro_blocks_in_lanes(out, planned, done);
            continue;
        }
#endif
        done = smaller(count, FORRO_UNIT_BLOCKS);
        if (done == 1)
            interleaved_blocks(out, planned, 1);
        else
            interleaved_blocks(out, planned, FORRO_UNIT_BLOCKS);
    }
}

void forro_permute(forro_state *states, size_t count)
{
    for (size_t done; count > 0; count -= done, states += done) {
#if FORRO_LANES > 1
        if (count > SCALAR_PASSES) {
            done = smaller(count, FORRO_WIDTH);
            forro_permute_in_lanes(states, done);
            continue;
        }
#endif
        done = 1;
        rounds(&states->w, 1, FORRO_XOTE);
    }
}

void forro_generate(forro_state *state, uint8_t *out, size_t len)
{
    forro_state planned[FORRO_WIDTH];
    uint8_t last[FORRO_WIDTH * FORRO_BLOCK];
    for (size_t done; len > 0; len -= done, out += done) {
        done = smaller(len, sizeof last);
        const size_t count = (done + FORRO_UNIT - 1) / FORRO_UNIT * FORRO_UNIT_BLOCKS;
        const int whole = done == count * FORRO_BLOCK;
        forro_plan(state, planned, count);
        forro_blocks(whole ? out : last, planned, count);
        if (!whole)
            memcpy(out, last, done);
    }
}
