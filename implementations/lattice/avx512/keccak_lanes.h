/* lanes.h for vectors of four or eight words. Before including this, define what common/keccak_avx512.h
 * asks for, and:
 *
 *     join(low, high)      a vector from two halves in memory
 *     halves(a, b, i)      a vector from the lower or the upper halves of two
 *     store_half(to, v, i) the lower or the upper half of a vector to memory
 *     transpose_each(v)    transposes the words in each half of WIDTH / 2 vectors
 *     add_to(v, lanes, x)  adds a word to a set of lanes
 *
 * Loads and squeezes move the halves through memory, since Intel's cores have one port for shuffles across
 * them. */
#ifndef LATTICE_AVX512_KECCAK_LANES_H
#define LATTICE_AVX512_KECCAK_LANES_H

#include "common/bytes.h"
#include "common/keccak_avx512.h"
#include "lattice/lanes.h"

enum { WIDTH = sizeof(keccak_word) / 8, HALF = WIDTH / 2 };

KECCAK_INLINE void interleave(keccak_word words[25], uint64_t *const states[WIDTH])
{
    KECCAK_UNROLLED
    for (unsigned first = 0; first < 24; first += HALF) {
        KECCAK_UNROLLED
        for (unsigned i = 0; i < HALF; i++)
            words[first + i] = join(states[i] + first, states[HALF + i] + first);
        transpose_each(words + first);
    }
    words[24] = (keccak_word){0};
    KECCAK_UNROLLED
    for (unsigned i = 0; i < WIDTH; i++)
        words[24] = add_to(words[24], 1u << i, states[i][24]);
}

/* Goes downwards, so that the first lane prevails over those that repeat its state. */
KECCAK_INLINE void take_apart(uint64_t *const states[WIDTH], keccak_word words[25])
{
    uint64_t *each[WIDTH];
    KECCAK_UNROLLED
    for (unsigned i = 0; i < WIDTH; i++)
        each[i] = states[i];
    KECCAK_UNROLLED
    for (unsigned first = 0; first < 24; first += HALF)
        transpose_each(words + first);
    KECCAK_UNROLLED
    for (int i = WIDTH - 1; i >= 0; i--) {
        KECCAK_UNROLLED
        for (unsigned first = 0; first < 24; first += WIDTH) {
            const keccak_word whole =
                halves(words[first + i % HALF], words[first + HALF + i % HALF], i / HALF);
            memcpy(each[i] + first, &whole, sizeof whole);
        }
        each[i][24] = (uint64_t)words[24][i];
    }
}

KECCAK_INLINE void squeeze(keccak_run *run, unsigned step, const keccak_word words[25])
{
    KECCAK_UNROLLED
    for (unsigned first = 0; first < KECCAK_BLOCK_WORDS; first += HALF) {
        keccak_word part[HALF];
        KECCAK_UNROLLED
        for (unsigned i = 0; i < HALF; i++)
            part[i] = words[first + i];
        transpose_each(part);
        KECCAK_UNROLLED
        for (unsigned i = 0; i < WIDTH; i++)
            store_half(&run->squeezed[i][(size_t)step * KECCAK_BLOCK_WORDS + first], part[i % HALF],
                       i / HALF);
    }
}

KECCAK_INLINE void permute(uint64_t *const states[WIDTH])
{
    keccak_word words[25];
    interleave(words, states);
    keccak_rounds(words);
    take_apart(states, words);
}

KECCAK_INLINE void run_steps(keccak_run *run)
{
    keccak_word words[25];
    interleave(words, run->states);
    for (unsigned step = 0;; step++) {
        for (unsigned lane = 0; lane < run->absorbing; lane++) {
            const uint8_t *const in = keccak_run_input(run, lane, step);
            KECCAK_UNROLLED
            for (unsigned i = 0; i < KECCAK_RUN_RATE / 8; i++)
                words[i] = add_to(words[i], 1u << lane, kb_load64(in + 8 * i));
        }
        keccak_rounds(words);
        if (step + 1 == run->steps)
            break;
        if (run->absorbing < run->count)
            squeeze(run, step, words);
    }
    take_apart(run->states, words);
}

#endif
