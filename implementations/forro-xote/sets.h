/* Forró on several sets of FORRO_LANES states. Vector w of a set holds word w of each. Before including this,
 * define forro_word and rotate as rounds.h needs them, and:
 *
 *     repeat(low, high)       the word `low` in the first eight lanes, and `high` in any others
 *     load(low, high)         the same, with consecutive words from each of two arrays
 *     transpose(v)            transposes the 4 x 4 words in each 128 bits of four vectors
 *     store_quarters(out, v)  writes each 128 bits of v four blocks after the one before */
#ifndef FORRO_SETS_H
#define FORRO_SETS_H

#include "rounds.h"

/* The members from number `first` on. A vector that is wider than the groups left repeats the last. */
SPECIALISED void read_set(forro_word set[16], const forro_group *groups, size_t first, size_t count)
{
    const forro_group *const low = &groups[first / FORRO_GROUP], *const high =
                                                                     low + (first + FORRO_GROUP < count);
    const size_t member = first % FORRO_GROUP;
    UNROLLED
    for (size_t w = 0; w < 16; w++)
        set[w] = repeat(low->base.w[w], high->base.w[w]);
    offset_state(set, load(low->block + member, high->block), load(low->iv + member, high->iv));
}

SPECIALISED void write_set(uint8_t *out, const forro_word set[16], const forro_word addend[16])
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
            store_quarters(out + FORRO_BLOCK * i + 4 * w, v[i]);
    }
}

SPECIALISED void process(uint8_t *out, const forro_group *groups, size_t count, unsigned sets, int keystream)
{
    static const forro_word zero[16];
    forro_word start[MOST_INTERLEAVED][16], mixed[MOST_INTERLEAVED][16];
    for (size_t n = 0; n < sets; n++) {
        read_set(start[n], groups, FORRO_LANES * n, count);
        UNROLLED
        for (size_t w = 0; w < 16; w++)
            mixed[n][w] = start[n][w];
    }
    rounds(mixed, sets, FORRO_XOTE && !keystream);
    for (size_t n = 0; n < sets; n++)
        write_set(out + FORRO_BLOCK * FORRO_LANES * n, mixed[n], keystream ? start[n] : zero);
}

/* Each number of sets gets code of its own. */
SPECIALISED void process_any(uint8_t *out, const forro_group *groups, size_t count, size_t width,
                             int keystream)
{
    _Static_assert(FORRO_WIDTH <= MOST_INTERLEAVED * FORRO_LANES, "there is a case for each number");
    const size_t most = width / FORRO_LANES, sets = FORRO_ROOM(count) / FORRO_LANES;
    if (most >= 5 && sets == 5)
        process(out, groups, count, 5, keystream);
    else if (most >= 4 && sets == 4)
        process(out, groups, count, 4, keystream);
    else if (most >= 3 && sets == 3)
        process(out, groups, count, 3, keystream);
    else if (most >= 2 && sets == 2)
        process(out, groups, count, 2, keystream);
    else
        process(out, groups, count, 1, keystream);
}

void forro_blocks_in_lanes(uint8_t *out, const forro_group *groups, size_t count)
{
    process_any(out, groups, count, FORRO_WIDTH, 1);
}

void forro_permute_in_lanes(forro_state *out, const forro_group *groups, size_t count)
{
    process_any((uint8_t *)out, groups, count, FORRO_PERMUTE_WIDTH, 0);
}

#endif
