/* Forró on several sets of FORRO_LANES states. Vector w of a set holds word w of each. Before including this,
 * define forro_word and rotate as rounds.h needs them, and:
 *
 *     load_quarters(in, lane, count)       four words of state `lane` and, in wider vectors, of every fourth
 *     store_quarters(out, lane, count, v)  its inverse
 *     transpose(v)                         transposes the 4 x 4 words in each 128 bits of four vectors */
#ifndef FORRO_SETS_H
#define FORRO_SETS_H

#include "rounds.h"

enum { MOST_SETS = FORRO_WIDTH / FORRO_LANES };

static void gather(forro_word set[16], const uint8_t *in, size_t first, size_t count)
{
    UNROLLED
    for (size_t w = 0; w < 16; w += 4) {
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            set[w + i] = load_quarters(in + 4 * w, first + i, count);
        transpose(set + w);
    }
}

/* Writes set + addend as the states from number `first` on. */
static void scatter(uint8_t *out, const forro_word set[16], const forro_word addend[16], size_t first,
                    size_t count)
{
    UNROLLED
    for (size_t w = 0; w < 16; w += 4) {
        forro_word v[4];
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            v[i] = set[w + i] + addend[w + i];
        transpose(v);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            store_quarters(out + 4 * w, first + i, count, v[i]);
    }
}

SPECIALISED void process(uint8_t *out, const forro_state *in, size_t count, unsigned sets, int keystream)
{
    static const forro_word zero[16];
    forro_word start[MOST_SETS][16], mixed[MOST_SETS][16];
    for (size_t n = 0; n < sets; n++) {
        gather(start[n], (const uint8_t *)in, FORRO_LANES * n, count);
        UNROLLED
        for (size_t w = 0; w < 16; w++)
            mixed[n][w] = start[n][w];
    }
    rounds(mixed, sets, FORRO_XOTE && !keystream);
    for (size_t n = 0; n < sets; n++)
        scatter(out, mixed[n], keystream ? start[n] : zero, FORRO_LANES * n, count);
}

/* Fewer sets than half would save nothing: the rounds then wait on their own results. */
SPECIALISED void process_any(uint8_t *out, const forro_state *in, size_t count, int keystream)
{
    if (count <= FORRO_WIDTH / 2)
        process(out, in, count, MOST_SETS / 2, keystream);
    else
        process(out, in, count, MOST_SETS, keystream);
}

void forro_blocks_in_lanes(uint8_t *out, const forro_state *planned, size_t count)
{
    process_any(out, planned, count, 1);
}

void forro_permute_in_lanes(forro_state *states, size_t count)
{
    process_any((uint8_t *)states, states, count, 0);
}

#endif
